#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "coordinator/client/send/credentials.h"

namespace trimus::cli {

// Whether a file holds credentials: none, likely some, or Trimus's own. It follows from the file's path, mode
// and content and from the keys that are known, and not from whether the user has chosen it.
enum class Verdict : std::uint8_t { clean, likely, own };

// The search of one file.
class CredentialSearch {
 public:
  // `own` and `path` must outlive it.
  CredentialSearch(const OwnCredentials& own, std::string_view path, std::uint64_t size, mode_t mode);

  // Its bytes, in order. A file of up to 128 KiB must come in one piece.
  void add(std::string_view piece);
  // Whether its first piece showed it to be an archive, which is then to be searched too.
  bool is_packed() const { return is_packed_; }
  // Throws std::system_error.
  void search_archive(int file);

  Verdict verdict() const { return verdict_; }

 private:
  void search(std::string_view bytes);
  void suspect();

  const OwnCredentials& own_;
  const std::string_view path_;
  const std::uint64_t size_;
  const mode_t mode_;
  Verdict verdict_ = Verdict::clean;
  bool has_begun_ = false;
  bool is_packed_ = false;
  bool is_utf16_ = false;
  std::string window_;
};

}  // namespace trimus::cli
