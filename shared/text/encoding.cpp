#include "shared/text/encoding.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sodium.h>

#include <stdexcept>

#include "shared/base/invalid_input.h"

namespace trimus {
namespace {

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* writable_bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace

std::string to_hex(std::string_view bytes) {
  std::string text(bytes.size() * 2, '\0');
  ::sodium_bin2hex(text.data(), text.size() + 1, bytes_of(bytes), bytes.size());
  return text;
}

std::string from_hex(std::string_view text) {
  std::string bytes(text.size() / 2, '\0');
  if (!text.empty() && ::sodium_hex2bin(writable_bytes_of(bytes), bytes.size(), text.data(), text.size(),
                                        nullptr, nullptr, nullptr) != 0) {
    throw InvalidInput("not hex: expected pairs of the digits 0-9 and a-f");
  }
  return bytes;
}

// Base64 carries every log, and OpenSSL's is several times faster than libsodium's constant-time one.
std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  ::EVP_EncodeBlock(writable_bytes_of(text), bytes_of(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::string from_base64(std::string_view text) {
  const std::size_t padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  std::string bytes(text.size() / 4 * 3, '\0');
  const bool well_padded =
      text.size() % 4 == 0 && text.substr(0, text.size() - padding).find('=') == text.npos;
  if (!well_padded || ::EVP_DecodeBlock(writable_bytes_of(bytes), bytes_of(text),
                                        static_cast<int>(text.size())) != static_cast<int>(bytes.size())) {
    throw InvalidInput("not base64: expected the standard alphabet, with padding");
  }
  bytes.resize(bytes.size() - padding);
  return bytes;
}

std::string random_bytes(std::size_t count) {
  static const bool ready = ::sodium_init() >= 0;
  if (!ready) throw std::runtime_error("cannot initialise libsodium");
  std::string bytes(count, '\0');
  ::randombytes_buf(bytes.data(), bytes.size());
  return bytes;
}

std::string sha256_hex(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (::SHA256(bytes_of(bytes), bytes.size(), writable_bytes_of(digest)) == nullptr)
    throw std::runtime_error("cannot compute a SHA-256");
  return to_hex(digest);
}

}  // namespace trimus
