#include "coordinator/a2a/client/peer_http.h"

#include <nlohmann/json.hpp>

#include "certs/authority.h"
#include "certs/certificate.h"
#include "coordinator/http/server/server.h"
#include "tests/support/expectations.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;

// It says which credentials it was shown.
class Witness {
 public:
  explicit Witness(const certs::Authority& authority)
      : server_({.listen = Endpoint::parse("127.0.0.1:0"),
                 .identity = authority.issue_server({"127.0.0.1"}, wall_now(), 1h),
                 .client_authorities_pem = authority.certificate_pem()}) {
    server_.route("GET", "/shown", [](http::Request& request) {
      return http::json_response({{"certificate", request.client_certificate().has_value()},
                                  {"token", request.bearer_token().value_or("")}});
    });
    server_.start();
  }

  http::Url url() const {
    return http::Url::parse("https://127.0.0.1:" + std::to_string(server_.port()) + "/shown");
  }

 private:
  http::Server server_;
};

TEST(PeerHttp, ShowsTheCertificateAndTokenOnlyToThePeersOrigin) {
  const auto authority = certs::Authority::create(wall_now());
  const Witness peer(authority);
  const Witness other(authority);
  const std::string key = certs::generate_key();
  PeerAccess access{.url = peer.url(), .bearer_token = "secret"};
  access.outbound.consent.private_targets = {ConsentedTarget::parse("127.0.0.1")};
  access.outbound.extra_trusted_pem = authority.certificate_pem();
  access.outbound.identity = {
      authority.issue_worker(certs::make_request(key), WorkerId::generate(), wall_now(), 1h), key};
  const auto shown_to = [&](const Witness& server) {
    return call_peer_for_json([&] { return access; }, {.url = server.url()}, {});
  };
  EXPECT_EQ(shown_to(peer), Json({{"certificate", true}, {"token", "secret"}}));
  EXPECT_EQ(shown_to(other), Json({{"certificate", false}, {"token", ""}}));

  const auto reason_of_call = [&]() -> std::string {
    try {
      return to_text(shown_to(peer));
    } catch (const PeerError& error) {
      return error.reason();
    }
  };
  access.outbound.extra_trusted_pem.clear();
  EXPECT_EQ(reason_of_call(), "peer_certificate");
  access.outbound.consent = {};
  EXPECT_EQ(reason_of_call(), "peer_not_allowed");
}

}  // namespace
}  // namespace trimus::coordinator
