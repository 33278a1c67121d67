#include "certs/authority.h"

#include <cstring>

#include "certs/certificate.h"
#include "shared/crypto/openssl.h"
#include "shared/net/endpoint.h"
#include "shared/net/ip_address.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::certs {
namespace {

using openssl::own;
using openssl::Owned;
using openssl::require;

constexpr std::chrono::days kAuthorityLifetime{20 * 365};
// A host whose clock is behind must still accept a certificate that was made just now.
constexpr std::chrono::hours kBackdating{24};
constexpr std::string_view kWorkerUri = "urn:trimus:worker:";

struct Subject {
  std::string common_name;
  EVP_PKEY* key = nullptr;
  Timestamp now;
  std::chrono::seconds lifetime;
  std::vector<std::pair<int, std::string>> extensions;
};

void set_time(ASN1_TIME* field, Timestamp time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  require(::ASN1_TIME_set(field, seconds) != nullptr, "date a certificate");
}

// With no issuer, the certificate is its own.
std::string sign(const Subject& subject, X509* issuer, EVP_PKEY* issuer_key) {
  const auto certificate = own(::X509_new(), "make a certificate");
  X509* made = certificate.get();
  if (issuer == nullptr) issuer = made;

  std::uint64_t serial = 0;
  std::memcpy(&serial, random_bytes(sizeof serial).data(), sizeof serial);
  require(::X509_set_version(made, X509_VERSION_3), "make a certificate");
  require(::ASN1_INTEGER_set_uint64(::X509_get_serialNumber(made), serial | 1U), "number a certificate");
  set_time(::X509_getm_notBefore(made), subject.now - kBackdating);
  set_time(::X509_getm_notAfter(made), subject.now + subject.lifetime);
  require(::X509_NAME_add_entry_by_NID(::X509_get_subject_name(made), NID_commonName, MBSTRING_UTF8,
                                       reinterpret_cast<const unsigned char*>(subject.common_name.c_str()),
                                       -1, -1, 0),
          "name a certificate");
  require(::X509_set_issuer_name(made, ::X509_get_subject_name(issuer)), "name a certificate's issuer");
  require(::X509_set_pubkey(made, subject.key), "put a key in a certificate");

  X509V3_CTX context{};
  ::X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
  auto extensions = subject.extensions;
  extensions.emplace_back(NID_subject_key_identifier, "hash");
  extensions.emplace_back(NID_authority_key_identifier, "keyid:always");
  for (const auto& [nid, value] : extensions) {
    const auto extension =
        own(::X509V3_EXT_conf_nid(nullptr, &context, nid, value.c_str()), "make an extension");
    require(::X509_add_ext(made, extension.get(), -1), "add an extension");
  }
  require(::X509_sign(made, issuer_key, ::EVP_sha256()), "sign a certificate");
  return openssl::to_pem(made);
}

std::string sign_leaf(Subject subject, const Authority& authority) {
  subject.extensions.emplace_back(NID_basic_constraints, "critical,CA:FALSE");
  subject.extensions.emplace_back(NID_key_usage, "critical,digitalSignature");
  return sign(subject, openssl::read_certificates(authority.certificate_pem()).front().get(),
              openssl::read_key(authority.key_pem()).get());
}

std::string alternative_name(const std::string& name) {
  // Parsing keeps a comma in a name from becoming a second entry.
  const std::string host = Endpoint::parse(name, 0).host;
  return (IpAddress::try_parse(host) ? "IP:" : "DNS:") + host;
}

}  // namespace

Authority Authority::create(Timestamp now) {
  std::string key_pem = generate_key();
  const auto key = openssl::read_key(key_pem);
  // A name of its own keeps two instances' authorities apart in one trust bundle.
  const Subject subject{"Trimus CA " + to_hex(random_bytes(6)),
                        key.get(),
                        now,
                        kAuthorityLifetime,
                        {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                         {NID_key_usage, "critical,keyCertSign,cRLSign"}}};
  return {sign(subject, nullptr, key.get()), std::move(key_pem)};
}

Authority::Authority(std::string certificate_pem, std::string key_pem)
    : certificate_pem_(std::move(certificate_pem)), key_pem_(std::move(key_pem)) {
  require(::X509_check_private_key(openssl::read_certificates(certificate_pem_).front().get(),
                                   openssl::read_key(key_pem_).get()),
          "pair the authority's certificate with its key");
}

http::TlsIdentity Authority::issue_server(const std::vector<std::string>& names, Timestamp now,
                                          std::chrono::seconds lifetime) const {
  std::vector<std::string> entries;
  entries.reserve(names.size());
  for (const std::string& name : names) entries.push_back(alternative_name(name));
  std::string key_pem = generate_key();
  const std::string leaf =
      sign_leaf({"Trimus coordinator",
                 openssl::read_key(key_pem).get(),
                 now,
                 lifetime,
                 {{NID_ext_key_usage, "serverAuth"}, {NID_subject_alt_name, join(entries, ",")}}},
                *this);
  return {leaf + certificate_pem_, std::move(key_pem)};
}

std::string Authority::issue_worker(std::string_view request_pem, const WorkerId& worker, Timestamp now,
                                    std::chrono::seconds lifetime) const {
  request_key_fingerprint(request_pem);  // For its checks.
  const Owned<X509_REQ> request = openssl::read_request(request_pem);
  return sign_leaf({"Trimus worker " + worker.str(),
                    ::X509_REQ_get0_pubkey(request.get()),
                    now,
                    lifetime,
                    {{NID_ext_key_usage, "clientAuth"},
                     {NID_subject_alt_name, "URI:" + std::string(kWorkerUri) + worker.str()}}},
                   *this);
}

std::optional<WorkerId> worker_named_by(std::string_view uri) {
  if (!uri.starts_with(kWorkerUri)) return std::nullopt;
  return WorkerId::parse(uri.substr(kWorkerUri.size()));
}

}  // namespace trimus::certs
