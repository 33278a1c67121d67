#include "shared/crypto/openssl.h"

#include <fmt/core.h>
#include <openssl/err.h>

#include <array>
#include <ctime>
#include <stdexcept>

#include "shared/base/invalid_input.h"
#include "shared/text/encoding.h"

namespace trimus::openssl {
namespace {

// OpenSSL would otherwise ask on the terminal for the passphrase of an encrypted block.
int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

template <class Object>
std::vector<Owned<Object>> read_each(std::string_view pem,
                                     Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
                                     std::string_view what) {
  std::vector<Owned<Object>> objects;
  if (!pem.empty()) {
    const auto input = own(::BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), "read PEM");
    while (Object* object = read(input.get(), nullptr, no_passphrase, nullptr)) objects.emplace_back(object);
    ::ERR_clear_error();
  }
  if (objects.empty()) throw InvalidInput(fmt::format("expected {} in PEM form", what));
  return objects;
}

template <class Write>
std::string written_by(Write&& write) {
  const auto output = own(::BIO_new(::BIO_s_mem()), "write PEM");
  require(write(output.get()), "write PEM");
  std::string text(::BIO_ctrl_pending(output.get()), '\0');
  require(::BIO_read(output.get(), text.data(), static_cast<int>(text.size())), "write PEM");
  return text;
}

}  // namespace

void require(long result, std::string_view action) {
  if (result > 0) return;
  const char* reason = ::ERR_reason_error_string(::ERR_peek_last_error());
  ::ERR_clear_error();
  throw std::runtime_error(
      fmt::format("cannot {}: {}", action, reason != nullptr ? reason : "OpenSSL failed"));
}

std::vector<Owned<X509>> read_certificates(std::string_view pem) {
  return read_each(pem, ::PEM_read_bio_X509, "a certificate");
}

Owned<EVP_PKEY> read_key(std::string_view pem) {
  return std::move(read_each(pem, ::PEM_read_bio_PrivateKey, "a private key").front());
}

Owned<X509_REQ> read_request(std::string_view pem) {
  return std::move(read_each(pem, ::PEM_read_bio_X509_REQ, "a certificate request").front());
}

std::string to_pem(const X509* certificate) {
  return written_by([&](BIO* output) { return ::PEM_write_bio_X509(output, certificate); });
}

std::string to_pem(const EVP_PKEY* key) {
  return written_by([&](BIO* output) {
    return ::PEM_write_bio_PrivateKey(output, key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string to_pem(const X509_REQ* request) {
  return written_by([&](BIO* output) { return ::PEM_write_bio_X509_REQ(output, request); });
}

std::string fingerprint(const X509* certificate) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  require(::X509_digest(certificate, ::EVP_sha256(), digest.data(), &length), "hash a certificate");
  return to_hex({reinterpret_cast<const char*>(digest.data()), length});
}

std::string fingerprint(const X509_PUBKEY* key) {
  const int length = ::i2d_X509_PUBKEY(key, nullptr);
  require(length, "encode a public key");
  std::string encoded(static_cast<std::size_t>(length), '\0');
  auto* cursor = reinterpret_cast<unsigned char*>(encoded.data());
  require(::i2d_X509_PUBKEY(key, &cursor), "encode a public key");
  return sha256_hex(encoded);
}

Timestamp expiry(const X509* certificate) {
  std::tm fields{};
  require(::ASN1_TIME_to_tm(::X509_get0_notAfter(certificate), &fields), "read an expiry");
  return Timestamp(std::chrono::seconds(::timegm(&fields)));
}

std::string subject_uri(const X509* certificate) {
  const Owned<GENERAL_NAMES> names(
      static_cast<GENERAL_NAMES*>(::X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type != GEN_URI) continue;
    const ASN1_STRING* uri = name->d.uniformResourceIdentifier;
    return {reinterpret_cast<const char*>(::ASN1_STRING_get0_data(uri)),
            static_cast<std::size_t>(::ASN1_STRING_length(uri))};
  }
  return {};
}

Owned<SSL_CTX> client_context() {
  auto context = own(::SSL_CTX_new(::TLS_client_method()), "set up TLS");
  require(SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION), "require TLS 1.2");
  ::SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  // Many servers close without a close_notify. A reply that states its length is still checked against it.
  ::SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  return context;
}

bool is_name_mismatch(long verify_result) {
  return verify_result == X509_V_ERR_HOSTNAME_MISMATCH || verify_result == X509_V_ERR_IP_ADDRESS_MISMATCH;
}

void add_authorities(SSL_CTX* context, std::string_view pem) {
  for (const auto& authority : read_certificates(pem))
    require(::X509_STORE_add_cert(::SSL_CTX_get_cert_store(context), authority.get()), "trust an authority");
}

void restrict_trust(SSL_CTX* context, std::string_view trusted_pem) {
  require(SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION), "require TLS 1.3");
  add_authorities(context, trusted_pem);
}

void use_identity(SSL_CTX* context, std::string_view chain_pem, std::string_view key_pem) {
  const auto chain = read_certificates(chain_pem);
  require(::SSL_CTX_use_certificate(context, chain.front().get()), "use the certificate");
  for (std::size_t i = 1; i < chain.size(); ++i) {
    require(SSL_CTX_add1_chain_cert(context, chain[i].get()), "use the certificate's issuer");
  }
  require(::SSL_CTX_use_PrivateKey(context, read_key(key_pem).get()), "use the private key");
  SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
}

}  // namespace trimus::openssl
