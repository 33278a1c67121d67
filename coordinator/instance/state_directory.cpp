#include "coordinator/instance/state_directory.h"

#include <nlohmann/json.hpp>

#include "coordinator/store/accounts.h"
#include "coordinator/store/audit.h"
#include "coordinator/store/blobs.h"
#include "coordinator/store/trust.h"
#include "shared/json/document.h"
#include "shared/json/field.h"
#include "shared/log/log.h"
#include "shared/os/environment.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::string_view kAuthorityPurpose = "authority key";
constexpr const char* kPostgresNote = "store-is-in-postgresql";
// The certificate of the authority that issued at the last start follows it.
constexpr const char* kPostgresNoteHead = "trimus-postgresql 1\n";

bool is_shared(Snapshot& db) { return db.engine().is_shared; }

FoundKey parse_key(const std::string& source, std::string_view text) {
  try {
    // A key that comes back from a password manager may have been saved by any editor.
    return {EncryptionKey::parse(normalise_text(text)), source};
  } catch (const InvalidInput& error) {
    throw InvalidInput(source + ": " + error.what());
  }
}

// What its owner may have changed in client.toml, and a restart keeps.
struct KeptProfile {
  std::string token;
  CompanyId company = CompanyId::initial();
};

KeptProfile read_profile(const fs::path& file) {
  KeptProfile profile;
  if (!fs::exists(file)) return profile;
  try {
    const Json document = parse_document(read_file(file), file);
    if (const auto token = Field(document).find("token")) profile.token = token->text();
    if (const auto company = Field(document).find("company"))
      profile.company = company->parsed(CompanyId::parse);
  } catch (const InvalidInput& error) {
    throw InvalidInput(fmt::format("{}: {}; mend the file, or delete it to get a new operator's token",
                                   file.string(), error.what()));
  }
  return profile;
}

}  // namespace

Connect database_at(const std::string& url) {
  try {
    return postgres_at(url);
  } catch (const InvalidInput& error) {
    throw InvalidInput(fmt::format("{} {}", kDatabaseVariable, error.what()));
  }
}

std::optional<FoundKey> find_key(const fs::path& file, const std::optional<std::string>& given) {
  if (given) return parse_key(kKeyVariable, *given);
  if (!fs::exists(file)) return std::nullopt;
  if ((fs::status(file).permissions() & fs::perms::others_all) != fs::perms::none) {
    log::warn("every user of this host can read {}; run chmod 600 on it", file.string());
  }
  return parse_key(file, read_file(file));
}

bool is_sealed_with(Snapshot& db, const EncryptionKey& key) {
  const auto stored = find_authority(db);
  return stored && key.unseal(stored->sealed_key, kAuthorityPurpose);
}

StateDirectory::StateDirectory(fs::path path) : path_(std::move(path)) {
  make_private_directory(path_);
  auto lock = try_lock_file(path_ / "coordinator.lock");
  if (!lock) {
    throw InvalidInput("another coordinator is already running in " + path_.string() +
                       "; stop it first. Each coordinator needs a --dir of its own");
  }
  lock_ = std::move(*lock);
}

Connect StateDirectory::locate_store(const std::optional<std::string>& database_url) const {
  const bool has_file = fs::exists(store_file());
  if (database_url && has_file) {
    throw InvalidInput(
        fmt::format("{0} is set, but the instance in {1} is on SQLite; move it with `trimus-coordinator "
                    "migrate`, or unset {0}",
                    kDatabaseVariable, path_.string()));
  }
  if (database_url) return database_at(*database_url);
  if (!has_file && has_postgres_note()) {
    throw InvalidInput(
        fmt::format("the instance in {} is on PostgreSQL; set {}, or delete {} to start a new one",
                    path_.string(), kDatabaseVariable, (path_ / kPostgresNote).string()));
  }
  // A new store would take them for stray, and delete them.
  if (const fs::path blobs = blob_directory_of(store_file()); !has_file && fs::exists(blobs)) {
    throw InvalidInput(fmt::format(
        "{} holds the files of a store that is not here; put {} back, restore a backup, or delete that "
        "directory to start a new instance",
        blobs.string(), kStoreFile));
  }
  return [file = store_file()](Connection::Mode mode) { return open_sqlite(file, mode); };
}

void StateDirectory::note_store_is_in_postgres(Snapshot& db) const {
  replace_file(path_ / kPostgresNote, kPostgresNoteHead + find_authority(db).value().certificate_pem, 0644);
}

bool StateDirectory::has_postgres_note() const { return fs::exists(path_ / kPostgresNote); }

void StateDirectory::require_noted_instance(Snapshot& db) const {
  if (!is_shared(db) || !has_postgres_note()) return;
  const bool is_empty = !find_authority(db);
  const std::string note = read_file(path_ / kPostgresNote);
  const std::size_t certificate = note.find("-----BEGIN");
  if (certificate != note.npos && load_trust_bundle(db).find(note.substr(certificate)) != note.npos) return;
  throw InvalidInput(
      fmt::format("the database {}, but {} belongs to an instance that it does not hold; check {}, or delete "
                  "{} to use it anyway",
                  is_empty ? "is empty" : "is in use", path_.string(), kDatabaseVariable,
                  (path_ / kPostgresNote).string()));
}

InvalidInput StateDirectory::wrong_key(Store& store, std::string_view source) const {
  if (store.read(is_shared)) {
    return InvalidInput(fmt::format(
        "{} is not the key that the database was sealed with; give every coordinator the key of the first",
        source));
  }
  return InvalidInput(
      fmt::format("{} is not the key that {} was sealed with; supply the key of its first start", source,
                  store_file().string()));
}

EncryptionKey StateDirectory::open_key(Store& store, const std::optional<std::string>& given_key) const {
  store.read([&](Snapshot& db) { require_noted_instance(db); });
  const fs::path key_file = path_ / kKeyFile;
  const auto found = find_key(key_file, given_key);
  if (!found && store.read(is_shared)) {
    throw InvalidInput(
        fmt::format("coordinators on PostgreSQL share one key; set {} to the same on each. For a new "
                    "instance, `openssl rand "
                    "-hex 32` makes one",
                    kKeyVariable));
  }
  if (!store.read(find_authority)) {
    if (found) return found->key;
    EncryptionKey key = EncryptionKey::generate();
    replace_file(key_file, key.hex() + "\n");
    return key;
  }
  if (!found) {
    throw InvalidInput(fmt::format("the store is sealed with a key that is not here; set {}, or restore {}",
                                   kKeyVariable, key_file.string()));
  }
  if (!store.read([&](Snapshot& db) { return is_sealed_with(db, found->key); }))
    throw wrong_key(store, found->source);
  return found->key;
}

certs::Authority StateDirectory::open_authority(Store& store, const EncryptionKey& key) const {
  if (!store.read(find_authority)) {
    const Timestamp now = wall_now();
    const certs::Authority authority = certs::Authority::create(now);
    const bool is_first = store.write([&](Transaction& db) {
      if (find_authority(db)) return false;  // Another coordinator is starting too.
      insert_authority(db, {authority.certificate_pem(), key.seal(authority.key_pem(), kAuthorityPurpose)},
                       now);
      insert_company(db, CompanyId::initial(), now);
      return true;
    });
    if (is_first)
      log::info("made a new instance in {}",
                store.read(is_shared) ? "PostgreSQL" : path_.string() + ", on SQLite");
  }
  const auto stored = store.read(find_authority).value();
  const auto key_pem = key.unseal(stored.sealed_key, kAuthorityPurpose);
  if (!key_pem) throw wrong_key(store, kKeyVariable);
  if (store.read(is_shared)) store.read([&](Snapshot& db) { note_store_is_in_postgres(db); });
  return {stored.certificate_pem, *key_pem};
}

void StateDirectory::publish(Store& store, std::string_view trust_bundle, const http::Url& url) const {
  const fs::path ca_file = path_ / "ca.pem";
  const fs::path profile_file = path_ / "client.toml";
  replace_file(ca_file, trust_bundle, 0644);

  KeptProfile profile = read_profile(profile_file);
  const auto known = store.read([&](Snapshot& db) { return find_token(db, profile.token); });
  if (!known) {
    const Token token{.id = TokenId::generate(),
                      .name = store.read(is_shared) ? "client.toml on " + host_name() : "client.toml",
                      .role = Role::instance_operator,
                      .created_at = wall_now()};
    profile = {store.write([&](Transaction& db) {
      insert_audit_record(db, host_actor(),
                          {"token.create", token.id.str(), {}, "operator " + quote(token.name)},
                          token.created_at);
      return insert_token(db, token);
    })};
    log::info("wrote a new operator's token to {}", profile_file.string());
  } else if (!known->is_valid(wall_now())) {
    log::warn("the token in {} is no longer valid; for a new one, delete that file and restart",
              profile_file.string());
  }
  replace_file(profile_file, fmt::format("url = {}\nca_file = {}\ntoken = {}\ncompany = {}\n",
                                         toml_string(url.str()), toml_string(ca_file.native()),
                                         toml_string(profile.token), toml_string(profile.company.str())));
}

}  // namespace trimus::coordinator
