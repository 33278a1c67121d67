#include "certs/authority.h"

#include "certs/certificate.h"
#include "certs/trust.h"
#include "coordinator/http/server/server.h"
#include "shared/os/child_process.h"
#include "shared/os/files.h"
#include "shared/os/signals.h"
#include "shared/text/strings.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Certificates : public testing::Test {
 protected:
  // Asks the openssl program, so that the judge is not our own code.
  bool verifies(const std::string& certificate, const std::vector<std::string>& demands) const {
    const TemporaryDirectory directory;
    replace_file(directory.path() / "ca.pem", authority_.certificate_pem());
    std::vector<std::string> argv{"openssl", "verify", "-x509_strict", "-CAfile",
                                  directory.path() / "ca.pem"};
    argv.insert(argv.end(), demands.begin(), demands.end());
    return run_command({.argv = argv}, Clock::now() + kPatience, certificate).status == 0;
  }

  std::string issue_worker(const std::string& request) const {
    return authority_.issue_worker(request, WorkerId::generate(), now_, 24h);
  }

  const Timestamp now_ = std::chrono::floor<std::chrono::seconds>(wall_now());
  const certs::Authority authority_ = certs::Authority::create(now_);
};

TEST_F(Certificates, OfAServerAreGoodOnlyForItsNames) {
  const std::string chain =
      authority_.issue_server({"trimus.example", "10.0.0.1", "::1"}, now_, 24h).certificate_pem;
  EXPECT_TRUE(verifies(chain, {"-purpose", "sslserver", "-verify_hostname", "trimus.example"}));
  EXPECT_TRUE(verifies(chain, {"-verify_ip", "10.0.0.1"}));
  EXPECT_TRUE(verifies(chain, {"-verify_ip", "::1"}));
  EXPECT_FALSE(verifies(chain, {"-verify_hostname", "other.example"}));
  EXPECT_FALSE(verifies(chain, {"-purpose", "sslclient"}));
}

TEST_F(Certificates, OfAWorkerCannotServeAndExpire) {
  const std::string certificate = issue_worker(certs::make_request(certs::generate_key()));
  EXPECT_TRUE(verifies(certificate, {"-purpose", "sslclient"}));
  EXPECT_FALSE(verifies(certificate, {"-purpose", "sslserver"}));
  EXPECT_EQ(certs::expiry(certificate), now_ + 24h);
}

TEST_F(Certificates, TakeNothingFromARequestButItsKey) {
  const auto request_with = [](const char* curve) {
    return must_run({"openssl", "req", "-new", "-newkey", "ec", "-pkeyopt",
                     std::string("ec_paramgen_curve:") + curve, "-nodes", "-keyout", "/dev/null", "-subj",
                     "/CN=chosen", "-addext", "basicConstraints=CA:TRUE", "-addext",
                     "subjectAltName=DNS:chosen.example"});
  };
  const std::string text =
      must_run({"openssl", "x509", "-noout", "-text"}, issue_worker(request_with("P-256")));
  EXPECT_THAT(text, HasSubstr("CA:FALSE"));
  EXPECT_THAT(text, testing::Not(HasSubstr("chosen")));
  EXPECT_THAT(complaint_of([&] { issue_worker(request_with("P-224")); }), HasSubstr("P-256"));
  EXPECT_NE(complaint_of([&] { issue_worker("not a request"); }), "(accepted)");
}

TEST_F(Certificates, AnAuthorityIsFoundByItsFingerprintAlone) {
  prepare_process();
  http::Server server({.listen = {"127.0.0.1", 0},
                       .identity = authority_.issue_server({"127.0.0.1"}, now_, 24h),
                       .client_authorities_pem = authority_.certificate_pem()});
  server.start();
  const http::Url url{{"127.0.0.1", server.port()}};
  const std::string fingerprint = certs::fingerprint(authority_.certificate_pem());
  EXPECT_EQ(certs::fetch_authority(url, fingerprint), authority_.certificate_pem());
  EXPECT_THROW(certs::fetch_authority(url, std::string(64, '0')), http::Untrusted);

  const std::string printed =
      must_run({"openssl", "x509", "-noout", "-fingerprint", "-sha256"}, authority_.certificate_pem());
  EXPECT_EQ(certs::parse_fingerprint(split(printed, '=').at(1)), fingerprint);
  EXPECT_NE(complaint_of([&] { certs::parse_fingerprint(fingerprint.substr(1)); }), "(accepted)");
}

}  // namespace
}  // namespace trimus::test
