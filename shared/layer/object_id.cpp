#include "shared/layer/object_id.h"

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/crypto/openssl.h"
#include "shared/text/encoding.h"

namespace trimus::layer {
namespace {

// Looking one up takes longer than hashing a small file.
const EVP_MD* algorithm_of(Hash hash) {
  static const EVP_MD* const kSha1 = ::EVP_MD_fetch(nullptr, "SHA1", nullptr);
  static const EVP_MD* const kSha256 = ::EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return hash == Hash::sha1 ? kSha1 : kSha256;
}

}  // namespace

ObjectId ObjectId::from_raw(std::string_view bytes) {
  if (bytes.size() != 20 && bytes.size() != 32) throw InvalidInput("an object's id has the wrong length");
  ObjectId id;
  std::ranges::copy(bytes, id.bytes_.begin());
  id.size_ = static_cast<std::uint8_t>(bytes.size());
  return id;
}

ObjectId ObjectId::from_hex(std::string_view text) { return from_raw(trimus::from_hex(text)); }

std::string ObjectId::hex() const { return to_hex(raw()); }

Digest::Digest(Hash hash) : context_(::EVP_MD_CTX_new(), ::EVP_MD_CTX_free) {
  openssl::require(context_ ? ::EVP_DigestInit_ex(context_.get(), algorithm_of(hash), nullptr) : 0,
                   "start a hash");
}

Digest::Digest(Hash hash, std::string_view type, std::uint64_t size) : Digest(hash) {
  add(std::string(type) + ' ' + std::to_string(size) + '\0');
}

void Digest::add(std::string_view bytes) {
  openssl::require(::EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()), "hash");
}

ObjectId Digest::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  openssl::require(::EVP_DigestFinal_ex(context_.get(), digest.data(), &size), "finish a hash");
  return ObjectId::from_raw({reinterpret_cast<const char*>(digest.data()), size});
}

ObjectId id_of(Hash hash, std::string_view content, std::string_view type) {
  Digest digest(hash, type, content.size());
  digest.add(content);
  return digest.finish();
}

}  // namespace trimus::layer
