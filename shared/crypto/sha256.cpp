#include "shared/crypto/sha256.h"

#include "shared/crypto/openssl.h"
#include "shared/text/encoding.h"

namespace trimus {

Sha256::Sha256() : context_(::EVP_MD_CTX_new(), ::EVP_MD_CTX_free) {
  openssl::require(context_ ? ::EVP_DigestInit_ex(context_.get(), ::EVP_sha256(), nullptr) : 0,
                   "start a hash");
}

void Sha256::add(std::string_view bytes) {
  openssl::require(::EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()), "hash");
}

std::string Sha256::finish_hex() {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  openssl::require(
      ::EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr),
      "finish a hash");
  return to_hex(digest);
}

}  // namespace trimus
