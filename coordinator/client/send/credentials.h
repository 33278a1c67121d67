#pragma once

#include <string>
#include <string_view>
#include <vector>

// Tells credentials by a file's name or by its bytes.
namespace trimus::cli {

// Whether files of this name commonly hold credentials, as `.env` does and `.env.example` does not.
bool is_named_like_credentials(std::string_view path);

// Whether a small file holds a private key in PEM, or is a package manager's settings with a token in them.
bool holds_credentials(std::string_view path, std::string_view content);

// Whether the text is 32 bytes in hex or base64 and nothing else, as a coordinator's encryption key is.
bool looks_like_encryption_key(std::string_view text);

// The path of the coordinator's store that this file is, or of the store's blobs that it is among. Otherwise
// empty.
std::string_view store_holding(std::string_view path);

// Finds Trimus's own tokens, invitations, worker identities and encryption keys.
class OwnCredentials {
 public:
  // No match is longer, so the pieces of a large file need overlap by no more.
  static constexpr std::size_t kLongestMatch = 256;

  // An encryption key has no mark of its own, so a bare copy is found only if the key is known. Text that is
  // no key is ignored.
  void add_encryption_key(std::string_view text);

  // Differs whenever occur_in() could give another answer. It gives no key away.
  std::string fingerprint() const;

  // Any thread may call it.
  bool occur_in(std::string_view bytes) const;

 private:
  std::vector<std::string> keys_;
};

}  // namespace trimus::cli
