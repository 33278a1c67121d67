#include "coordinator/store/encryption_key.h"

#include <sodium.h>

#include "shared/base/invalid_input.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// A sealed value is this byte, the nonce, and the ciphertext with its tag.
constexpr char kFormat = 1;
constexpr std::size_t kKeyBytes = crypto_aead_xchacha20poly1305_ietf_KEYBYTES;
constexpr std::size_t kNonceBytes = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
constexpr std::size_t kTagBytes = crypto_aead_xchacha20poly1305_ietf_ABYTES;

const unsigned char* in(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

}  // namespace

EncryptionKey::EncryptionKey(std::string bytes) : bytes_(std::move(bytes)) {
  if (::sodium_init() < 0) throw std::runtime_error("cannot initialise libsodium");
}

EncryptionKey EncryptionKey::generate() { return EncryptionKey(random_bytes(kKeyBytes)); }

EncryptionKey EncryptionKey::parse(std::string_view text) {
  text = trim(text);
  try {
    std::string bytes = text.size() == 2 * kKeyBytes ? from_hex(text) : from_base64(text);
    if (bytes.size() == kKeyBytes) return EncryptionKey(std::move(bytes));
  } catch (const InvalidInput&) {
    // Ignored: the message below covers both encodings.
  }
  throw InvalidInput("must be 32 bytes in hex or base64, as `openssl rand -hex 32` prints");
}

std::string EncryptionKey::hex() const { return to_hex(bytes_); }

std::string EncryptionKey::seal(std::string_view plain, std::string_view purpose) const {
  const std::string nonce = random_bytes(kNonceBytes);
  std::string cipher(plain.size() + kTagBytes, '\0');
  ::crypto_aead_xchacha20poly1305_ietf_encrypt(out(cipher), nullptr, in(plain), plain.size(), in(purpose),
                                               purpose.size(), nullptr, in(nonce), in(bytes_));
  return kFormat + nonce + cipher;
}

std::optional<std::string> EncryptionKey::unseal(std::string_view sealed, std::string_view purpose) const {
  if (sealed.size() < 1 + kNonceBytes + kTagBytes || sealed.front() != kFormat) return std::nullopt;
  const std::string_view nonce = sealed.substr(1, kNonceBytes);
  const std::string_view cipher = sealed.substr(1 + kNonceBytes);
  std::string plain(cipher.size() - kTagBytes, '\0');
  if (::crypto_aead_xchacha20poly1305_ietf_decrypt(out(plain), nullptr, nullptr, in(cipher), cipher.size(),
                                                   in(purpose), purpose.size(), in(nonce), in(bytes_)) != 0) {
    return std::nullopt;
  }
  return plain;
}

std::string EncryptionKey::derive(std::string_view purpose) const {
  const std::string parent = hex();
  std::string derived(crypto_secretbox_KEYBYTES, '\0');
  ::crypto_generichash(out(derived), derived.size(), in(purpose), purpose.size(), in(parent), parent.size());
  return to_hex(derived);
}

}  // namespace trimus::coordinator
