#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace trimus::coordinator {

// Seals what the store must not hold in the clear, with XChaCha20-Poly1305. Any thread may use it.
class EncryptionKey {
 public:
  static EncryptionKey generate();
  // 32 bytes in hex or base64. Throws InvalidInput, which does not repeat the text.
  static EncryptionKey parse(std::string_view text);
  std::string hex() const;

  // `purpose` is authenticated, so that one sealed value cannot stand in for another.
  std::string seal(std::string_view plain, std::string_view purpose) const;
  // Nothing if the key or the purpose is another, or the bytes are damaged.
  std::optional<std::string> unseal(std::string_view sealed, std::string_view purpose) const;
  // A key for that purpose alone, in hex. It tells nothing of this one.
  std::string derive(std::string_view purpose) const;

 private:
  explicit EncryptionKey(std::string bytes);
  std::string bytes_;
};

}  // namespace trimus::coordinator
