#include <arpa/inet.h>
#include <httplib.h>

#include <atomic>
#include <future>
#include <list>
#include <nlohmann/json.hpp>

#include "certs/authority.h"
#include "certs/certificate.h"
#include "coordinator/http/server/server.h"
#include "shared/base/invalid_input.h"
#include "shared/http/acceptor.h"
#include "shared/http/socket.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/signals.h"
#include "shared/os/system_error.h"
#include "tests/support/expectations.h"
#include "tests/support/loopback.h"

namespace trimus::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr std::size_t kStrangers = 8;
constexpr std::size_t kShare = 3;

class Https : public testing::Test {
 protected:
  Https() {
    prepare_process();
    server_.route("GET", "/things/:name", [](http::Request& request) {
      const auto certificate = request.client_certificate().value_or(http::ClientCertificate{});
      return http::json_response({{"name", request.parameter("name")},
                                  {"query", request.query()},
                                  {"certificate", certificate.key_fingerprint},
                                  {"expired", certificate.expires_at < wall_now()}});
    });
    server_.route("POST", "/echo", [](http::Request& request) {
      const std::string token = request.bearer_token().value_or("");
      if (token.starts_with("known")) request.mark_authenticated(token);
      return http::json_response({{"size", request.read_body(1'000'000).size()}});
    });
    server_.route("DELETE", "/fail/:how", [](http::Request& request) -> http::Response {
      if (request.parameter("how") == "input") throw InvalidInput("field: wrong");
      throw std::runtime_error("a detail for the log alone");
    });
    server_.route("GET", "/poll", [this](http::Request& request) {
      parked_ = true;
      saw_client_leave_ = eventually([&] { return request.client_is_gone(); });
      return http::Response{};
    });
    server_.route("POST", "/linger", [this](http::Request& request) {
      request.mark_authenticated("known");
      const std::string body = request.read_body(100'000'000);
      ++lingering_;
      EXPECT_TRUE(eventually([&] { return lingering_ == kShare; }));
      return http::Response{.body =
                                std::to_string(body.size()) + " beside " + std::to_string(lingering_ - 1)};
    });
    server_.start();
  }

  http::ClientOptions options(const std::string& token = "") const {
    return {.url = {{"127.0.0.1", server_.port()}},
            .trusted_pem = authority_.certificate_pem(),
            .bearer_token = token};
  }

  // "STATUS code: message", or the reply.
  static std::string answer(http::Client& client, const char* method, const char* path,
                            std::string body = "") {
    try {
      return to_text(client.send(method, path, std::move(body)));
    } catch (const http::Error& error) {
      return std::to_string(error.status()) + " " + error.code() + ": " + error.what();
    }
  }

  UniqueFd connect_silently() const { return test::connect_to_loopback(server_.port()); }

  std::atomic<std::size_t> lingering_ = 0;
  std::atomic<bool> parked_ = false;
  std::atomic<bool> saw_client_leave_ = false;
  const certs::Authority authority_ = certs::Authority::create(wall_now());
  http::Server server_{{.listen = {"127.0.0.1", 0},
                        .identity = authority_.issue_server({"127.0.0.1"}, wall_now(), 1h),
                        .client_authorities_pem = authority_.certificate_pem(),
                        .max_connections_per_caller = kShare,
                        .max_unauthenticated_connections = kStrangers}};
};

TEST_F(Https, CarriesAwkwardTextInPathsAndQueries) {
  const std::string text = "a b&c=d+%41?#é";
  const Json reply = http::Client(options()).get("/things/" + http::percent_encode(text), {{"q", text}});
  EXPECT_EQ(reply["name"], text);
  EXPECT_EQ(reply["query"]["q"], text);
}

TEST_F(Https, TurnsFailuresIntoRefusalsAndGoesOnServing) {
  http::Client client(options());
  EXPECT_EQ(answer(client, "DELETE", "/fail/input"), "400 invalid_request: field: wrong");
  EXPECT_THAT(answer(client, "DELETE", "/fail/other"),
              testing::AllOf(StartsWith("500 internal"), Not(HasSubstr("detail"))));
  EXPECT_THAT(answer(client, "GET", "/nothing"), StartsWith("404 not_found"));
  EXPECT_THAT(answer(client, "POST", "/things/x", "{}"), StartsWith("405 "));
  EXPECT_EQ(answer(client, "POST", "/echo", "abc"), R"({"size":3})");
}

TEST_F(Https, AChunkedBodyHoldsOnlyItsOwnSizeWhileItsHandlerWaits) {
  const auto send = [this](std::size_t size) {
    httplib::SSLClient client("127.0.0.1", server_.port());
    client.enable_server_certificate_verification(false);
    const auto write = [size](std::size_t, httplib::DataSink& sink) {
      sink.write(std::string(size, 'x').data(), size);
      sink.done();
      return true;
    };
    const httplib::Result result = client.Post("/linger", write, "text/plain");
    return result ? result->body : to_string(result.error());
  };
  auto small = std::async(std::launch::async, send, 10);
  auto large = std::async(std::launch::async, send, 100'000);
  EXPECT_EQ(send(200'000), "200000 beside 2");
  EXPECT_EQ(large.get(), "100000 beside 2");
  EXPECT_EQ(small.get(), "10 beside 2");
}

TEST_F(Https, GivesStrangersASmallerBodyLimit) {
  http::Client stranger(options());
  http::Client known(options("known"));
  EXPECT_EQ(answer(stranger, "POST", "/echo", std::string(65'536, 'x')), R"({"size":65536})");
  EXPECT_THAT(answer(stranger, "POST", "/echo", std::string(65'537, 'x')), StartsWith("413 too_large"));
  EXPECT_EQ(answer(known, "POST", "/echo", std::string(1'000'000, 'x')), R"({"size":1000000})");
  EXPECT_THAT(answer(known, "POST", "/echo", std::string(20'000'000, 'x')), StartsWith("413 too_large"));
}

TEST_F(Https, TakesChunksOnlyFromAKnownCallerAndWithinTheLimit) {
  const TemporaryDirectory directory;
  replace_file(directory.path() / "ca.pem", authority_.certificate_pem());
  const auto status = [&](const char* token, std::size_t size) {
    httplib::SSLClient client("127.0.0.1", server_.port());
    client.set_ca_cert_path(directory.path() / "ca.pem");
    client.set_bearer_token_auth(token);
    const auto provide = [&](std::size_t, httplib::DataSink& sink) {
      sink.os << std::string(size, 'x');
      sink.done();
      return true;
    };
    const auto reply = client.Post("/echo", provide, "application/json");
    return reply ? reply->status : 0;
  };
  EXPECT_EQ(status("known", 100), 200);
  EXPECT_EQ(status("unknown", 100), 411);
  EXPECT_EQ(status("known", 1'000'001), 413);
}

TEST_F(Https, ReportsOnlyAClientCertificateOfItsOwnAuthorityThatIsStillValid) {
  const std::string key = certs::generate_key();
  const auto presenting = [&](const certs::Authority& issuer, Timestamp issued) {
    http::ClientOptions with = options();
    with.identity = {issuer.issue_worker(certs::make_request(key), WorkerId::generate(), issued, 1h), key};
    return with;
  };
  EXPECT_EQ(http::Client(options()).get("/things/x")["certificate"], "");
  const http::ClientOptions good = presenting(authority_, wall_now());
  EXPECT_EQ(http::Client(good).get("/things/x")["certificate"],
            certs::request_key_fingerprint(certs::make_request(good.identity.value().key_pem)));
  http::Client foreign(presenting(certs::Authority::create(wall_now()), wall_now()));
  EXPECT_THAT(answer(foreign, "GET", "/things/x"), HasSubstr("refused our certificate: unknown CA"));
  http::Client foreign_and_expired(presenting(certs::Authority::create(wall_now()), wall_now() - 2h));
  EXPECT_THAT(answer(foreign_and_expired, "GET", "/things/x"), HasSubstr("unknown CA"));
  EXPECT_EQ(http::Client(good).get("/things/x")["expired"], false);
  EXPECT_EQ(http::Client(presenting(authority_, wall_now() - 2h)).get("/things/x")["expired"], true);
}

TEST_F(Https, AClientTrustsOnlyItsAuthorityAndTheRightName) {
  http::ClientOptions other_authority = options();
  other_authority.trusted_pem = certs::Authority::create(wall_now()).certificate_pem();
  EXPECT_THROW(http::Client(other_authority).get("/things/x"), http::Untrusted);
  http::ClientOptions other_name = options();
  other_name.url.endpoint.host = "localhost";
  EXPECT_THROW(http::Client(other_name).get("/things/x"), http::Untrusted);
}

TEST_F(Https, OnlyAServerThatHasProvedItselfCanRefuseOurCertificate) {
  using namespace std::string_view_literals;
  constexpr auto kBadCertificateAlert = "\x15\3\3\0\2\2\x2A"sv;
  http::Acceptor middlebox({"127.0.0.1", 0}, {.connections = 4, .unauthenticated = 4});
  middlebox.start([&](int socket, const std::function<void()>& /*admit*/) {
    wait_readable({socket}, Clock::now() + kPatience);
    write_all(socket, kBadCertificateAlert);
    http::Socket(socket).close_gently();
  });
  http::ClientOptions through = options();
  through.url.endpoint.port = middlebox.port();
  EXPECT_THROW(http::Client(through).get("/things/x"), http::Unreachable);
}

TEST(Connection, IsKeptAliveAndMadeAgainOnceTheServerHasClosedIt) {
  std::atomic<int> connections = 0;
  const EventFd closed;
  http::Acceptor server({"127.0.0.1", 0}, {.connections = 4, .unauthenticated = 4});
  server.start([&](int fd, const std::function<void()>& /*admit*/) {
    const std::string reply = "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n" + std::to_string(++connections);
    const Deadline deadline = Clock::now() + kPatience;
    http::Socket socket(fd);
    std::array<char, 1024> request{};
    for (int i = 0; i < 2 && socket.receive(request, deadline) > 0; ++i) socket.send_all(reply, deadline);
    ::shutdown(fd, SHUT_WR);
    closed.set();
  });
  http::Connection connection({.keeps_alive = true});
  const auto fetch = [&] {
    http::OutboundReply reply;
    connection.stream({.url = {{"127.0.0.1", server.port()}, false, "/"}}, http::keep_whole(reply));
    return reply.body;
  };
  EXPECT_EQ(fetch(), "1");
  EXPECT_EQ(fetch(), "1");
  ASSERT_TRUE(closed.wait_until(Clock::now() + kPatience));
  EXPECT_EQ(fetch(), "2");
}

TEST_F(Https, IdleStrangersAreDroppedToMakeRoom) {
  http::Client known(options("known"));
  EXPECT_EQ(answer(known, "POST", "/echo", "a"), R"({"size":1})");
  std::vector<UniqueFd> idle(5 * kStrangers);
  for (UniqueFd& socket : idle) socket = connect_silently();

  http::Client newcomer(options("known"));
  EXPECT_EQ(answer(newcomer, "POST", "/echo", "ab"), R"({"size":2})");
  EXPECT_EQ(answer(known, "POST", "/echo", "abc"), R"({"size":3})");
  EXPECT_TRUE(wait_readable({idle.front().get()}, Clock::now())) << "the oldest is closed";
}

TEST_F(Https, OneCallerCannotTakeMoreThanItsShareOfConnections) {
  const auto is_served = [](http::Client& client) {
    return answer(client, "POST", "/echo", "a") == R"({"size":1})";
  };
  std::list<http::Client> held;
  for (std::size_t i = 0; i < kShare; ++i) EXPECT_TRUE(is_served(held.emplace_back(options("known"))));
  http::Client one_more(options("known"));
  EXPECT_THAT(answer(one_more, "POST", "/echo", "a"), StartsWith("429 limit_reached"));
  http::Client another(options("known too"));
  EXPECT_TRUE(is_served(another));
  held.pop_back();
  EXPECT_TRUE(eventually([&] { return is_served(one_more); }));
}

TEST_F(Https, ALongPollCanBeInterruptedAndTheServerNotices) {
  http::Client client(options());
  auto call = std::async(std::launch::async, [&] { return client.get("/poll"); });
  ASSERT_TRUE(eventually([&] { return parked_.load(); }));
  EXPECT_FALSE(saw_client_leave_);
  client.interrupt();
  EXPECT_THROW(call.get(), http::Unreachable);
  EXPECT_TRUE(eventually([&] { return saw_client_leave_.load(); }));
}

TEST_F(Https, ASecondServerCannotTakeThePort) {
  const http::ServerOptions same{.listen = {"127.0.0.1", server_.port()},
                                 .identity = authority_.issue_server({"127.0.0.1"}, wall_now(), 1h),
                                 .client_authorities_pem = authority_.certificate_pem()};
  EXPECT_THAT([&] { http::Server{same}; }, testing::ThrowsMessage<std::exception>(HasSubstr("in use")));
}

}  // namespace
}  // namespace trimus::test
