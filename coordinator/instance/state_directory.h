#pragma once

#include "certs/authority.h"
#include "coordinator/store/encryption_key.h"
#include "coordinator/store/store.h"
#include "shared/base/invalid_input.h"
#include "shared/os/files.h"

namespace trimus::coordinator {

inline constexpr const char* kStoreFile = "trimus.db";
inline constexpr const char* kKeyFile = "encryption.key";
inline constexpr const char* kKeyVariable = "TRIMUS_ENCRYPTION_KEY";
inline constexpr const char* kDatabaseVariable = "DATABASE_URL";

// Throws InvalidInput.
Connect database_at(const std::string& url);

struct FoundKey {
  EncryptionKey key;
  std::string source;  // The variable's name, or the file's.
};

// The variable's value if it is given, else the file's content if it exists. Throws InvalidInput.
std::optional<FoundKey> find_key(const fs::path& file, const std::optional<std::string>& given);
// False too for a store that has sealed nothing yet.
bool is_sealed_with(Snapshot& db, const EncryptionKey& key);

// The files of one instance, locked for as long as this lives. Each step can be repeated, so a first start
// that was cut short is finished by the next. Errors are InvalidInput, std::system_error or StoreError.
class StateDirectory {
 public:
  // Makes the directory if need be. Refuses one that another coordinator holds.
  explicit StateDirectory(fs::path path);

  fs::path store_file() const { return path_ / kStoreFile; }
  // PostgreSQL if a URL is given, and else that file. It refuses where that would hide the directory's
  // instance behind another.
  Connect locate_store(const std::optional<std::string>& database_url) const;
  // Leaves a note, by which a start with another database or none knows that it is not the right one.
  void note_store_is_in_postgres(Snapshot& db) const;

  // The key that the store is sealed with. At first start on SQLite it makes a key file, if no key is given.
  EncryptionKey open_key(Store& store, const std::optional<std::string>& given_key) const;
  // Unseals the authority with that key. At first start it makes one, with the company `default`.
  certs::Authority open_authority(Store& store, const EncryptionKey& key) const;

  // Brings ca.pem and client.toml up to date. The profile gets a new operator's token unless it holds one
  // that the store knows.
  void publish(Store& store, std::string_view trust_bundle, const http::Url& url) const;

 private:
  bool has_postgres_note() const;
  void require_noted_instance(Snapshot& db) const;
  InvalidInput wrong_key(Store& store, std::string_view source) const;

  fs::path path_;
  UniqueFd lock_;
};

}  // namespace trimus::coordinator
