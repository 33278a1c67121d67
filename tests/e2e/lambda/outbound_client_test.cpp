// The outbound client, against servers of the test's own on loopback.
#include <sys/socket.h>

#include <csignal>
#include <future>

#include "certs/certificate.h"
#include "coordinator/http/outbound/outbound.h"
#include "shared/os/io.h"
#include "shared/text/units.h"
#include "tests/e2e/lambda/mock_endpoint.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

using namespace std::chrono_literals;
using http::OutboundClient;
using http::OutboundRequest;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Kind = http::Unreachable::Kind;

// The kind of error, and whether the call may have started.
using Verdict = std::optional<std::pair<Kind, bool>>;
Verdict unsent(Kind kind) { return std::pair(kind, false); }
Verdict sent(Kind kind) { return std::pair(kind, true); }

Verdict verdict_of(OutboundClient& client, const OutboundRequest& request) {
  try {
    client.fetch(request);
    return std::nullopt;
  } catch (const http::Unreachable& error) {
    return std::pair(error.kind(), error.may_have_started());
  }
}

Verdict verdict_of(const http::OutboundOptions& options, const OutboundRequest& request) {
  OutboundClient client(options);
  return verdict_of(client, request);
}

OutboundRequest get(const std::string& url) { return {.url = http::Url::parse(url)}; }

http::OutboundOptions trusting(const MockEndpoint& server) {
  const std::vector loopback{ConsentedTarget::parse("127.0.0.1")};
  return {.consent = {loopback, loopback}, .trusted_pem = server.authority().certificate_pem()};
}

class Outbound : public testing::Test {
 protected:
  void SetUp() override { ::signal(SIGPIPE, SIG_IGN); }  // As every program does.

  MockEndpoint server_;
  OutboundClient client_{trusting(server_)};
};

TEST_F(Outbound, SendsTheRequestAsGivenAndReturnsAnyStatus) {
  server_.set_reply(418, "tea", "Content-Type: Text/Plain; charset=utf-8\r\n");
  const std::string target = "/reply?z=a%20b&flag&sig=x%2By==";
  const std::string body(3 * kMiB, 'b');
  const auto reply = client_.fetch(
      {.method = "PUT", .url = get(server_.url(target)).url, .headers = {{"X-One", "1"}}, .body = body});
  EXPECT_EQ(reply.head.status, 418);
  EXPECT_EQ(reply.head.media_type(), "text/plain");
  EXPECT_EQ(reply.body, "tea");
  const Json request = server_.requests().at(0);
  EXPECT_EQ(request["method"], "PUT");
  EXPECT_EQ(request["target"], target);
  EXPECT_EQ(request["headers"]["x-one"], "1");
  EXPECT_TRUE(request["body"] == body);
}

TEST_F(Outbound, ReadsEachFramingOfAReply) {
  for (const char* bytes :
       {"HTTP/1.0 200 OK\r\n\r\nhi",
        "HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\n\r\n",
        "HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"}) {
    server_.set_raw_reply(bytes);
    EXPECT_EQ(client_.fetch(get(server_.url())).body, "hi") << bytes;
  }
  server_.set_raw_reply("HTTP/1.1 204 No Content\r\n\r\n");
  EXPECT_EQ(client_.fetch(get(server_.url())).head.status, 204);
}

TEST_F(Outbound, ABrokenReplyIsAnErrorAndTheRequestIsNotRepeated) {
  const std::string chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
  const std::vector<std::string> replies{"",
                                         "SSH-2.0-OpenSSH\r\n",
                                         "HTTP/1.1 two hundred\r\n\r\n",
                                         "HTTP/1.\r\n\r\n",
                                         "HTTP/1.1 200 " + std::string(30000, 'a') + "\r\n\r\n",
                                         "HTTP/1.1 200 OK\r\nContent-Le",
                                         "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nshort",
                                         chunked + "5\r\nhello\r\n",
                                         chunked + "-5\r\nhello\r\n0\r\n\r\n",
                                         chunked + "zz\r\n"};
  for (const std::string& bytes : replies) {
    server_.set_raw_reply(bytes);
    EXPECT_EQ(verdict_of(client_, get(server_.url())), sent(Kind::broken)) << bytes.substr(0, 80);
  }
  EXPECT_THAT(server_.requests(), SizeIs(replies.size()));
}

TEST_F(Outbound, CapsTheBodyAndTheHead) {
  OutboundRequest request = get(server_.url());
  request.max_reply_bytes = 6;
  EXPECT_EQ(client_.fetch(request).body, "hello\n");
  request.max_reply_bytes = 5;
  EXPECT_EQ(verdict_of(client_, request), sent(Kind::too_large));
  EXPECT_EQ(verdict_of(client_, get(server_.url("/flood"))), sent(Kind::too_large));
  server_.set_raw_reply("HTTP/1.1 200 OK\r\n" + std::string(kMiB, '\n'));
  EXPECT_EQ(verdict_of(client_, get(server_.url())), sent(Kind::too_large));
}

TEST_F(Outbound, TheDeadlineHoldsAtEveryStage) {
  const auto within_2s = [&](const std::string& url) {
    return verdict_of(client_, {.url = get(url).url, .timeout = 2s}).value();
  };
  const MutePort mute;
  ASSERT_EQ(::listen(mute.socket.get(), 1), 0);
  EXPECT_EQ(within_2s(mute.url), unsent(Kind::timed_out));
  EXPECT_EQ(within_2s(server_.url("/hang")).first, Kind::timed_out);
  EXPECT_EQ(within_2s(server_.url("/drip")).first, Kind::timed_out);
  EXPECT_EQ(
      verdict_of(client_, {.url = get(server_.url("/begin")).url, .timeout = 1h, .idle_timeout = 1s})->first,
      Kind::timed_out);
}

TEST_F(Outbound, HandsOverPiecesAsTheyComeAndStopsWhenAsked) {
  std::string heard;
  client_.stream(get(server_.url("/begin")), {.on_body = [&](std::string_view piece) {
                   heard += piece;
                   return heard != "begun\n";
                 }});
  EXPECT_EQ(heard, "begun\n");
  EXPECT_TRUE(eventually([&] { return server_.has_ended(0); }));
}

TEST_F(Outbound, AnInterruptionEndsEveryCallAndLaterOnes) {
  const MutePort mute;
  ASSERT_EQ(::listen(mute.socket.get(), 1), 0);
  auto shaking = std::async(std::launch::async, [&] { return verdict_of(client_, get(mute.url)); });
  auto waiting =
      std::async(std::launch::async, [&] { return verdict_of(client_, get(server_.url("/hang"))); });
  EXPECT_TRUE(wait_readable({mute.socket.get()}, Clock::now() + kPatience));
  EXPECT_TRUE(eventually([&] { return !server_.requests().empty(); }));
  client_.interrupt();
  EXPECT_EQ(shaking.get(), unsent(Kind::interrupted));
  EXPECT_EQ(waiting.get(), sent(Kind::interrupted));
  EXPECT_EQ(verdict_of(client_, get(server_.url())), unsent(Kind::interrupted));
  EXPECT_THAT(server_.requests(), SizeIs(1));
}

TEST_F(Outbound, AClosedPortIsUnreachable) {
  const MutePort closed;
  EXPECT_EQ(verdict_of(client_, get(closed.url)), unsent(Kind::unreachable));
}

TEST_F(Outbound, DialsOnlyWithConsentWhateverTheName) {
  const MutePort mute;
  ASSERT_EQ(::listen(mute.socket.get(), 1), 0);
  const std::string port = mute.url.substr(mute.url.rfind(':'));
  EXPECT_EQ(verdict_of(http::OutboundOptions{}, get(mute.url)), unsent(Kind::not_allowed));
  EXPECT_EQ(verdict_of(http::OutboundOptions{}, get("https://localhost" + port)), unsent(Kind::not_allowed));
  EXPECT_FALSE(wait_readable({mute.socket.get()}, Deadline::min())) << "it was dialled";
  EXPECT_EQ(client_.fetch(get("https://localhost:" + std::to_string(server_.port()) + "/reply")).body,
            "hello\n");
}

TEST_F(Outbound, VerifiesTheAuthorityTheNameAndTheDates) {
  const MockEndpoint misnamed({.names = {"other.example"}});
  const MockEndpoint expired({.has_expired = true});
  EXPECT_EQ(verdict_of(trusting(expired), get(server_.url())), unsent(Kind::untrusted));
  EXPECT_EQ(verdict_of(trusting(expired), get(expired.url())), unsent(Kind::untrusted));
  EXPECT_EQ(verdict_of(trusting(misnamed), get(misnamed.url())), unsent(Kind::untrusted));
  EXPECT_EQ(verdict_of(trusting(misnamed), get("https://localhost:" + std::to_string(misnamed.port()))),
            unsent(Kind::untrusted));

  http::OutboundOptions system{.consent = trusting(server_).consent};
  EXPECT_EQ(verdict_of(system, get(server_.url())), unsent(Kind::untrusted));
  EXPECT_THAT(server_.requests(), IsEmpty());
  system.extra_trusted_pem = server_.authority().certificate_pem();
  EXPECT_EQ(verdict_of(system, get(server_.url())), std::nullopt);
}

TEST_F(Outbound, SpeaksTls12AndPlainHttp) {
  for (const MockEndpointOptions& options :
       {MockEndpointOptions{.only_tls_1_2 = true}, {.uses_tls = false}}) {
    const MockEndpoint server(options);
    EXPECT_EQ(OutboundClient(trusting(server)).fetch(get(server.url())).body, "hello\n");
  }
}

TEST_F(Outbound, PresentsAClientCertificate) {
  const MockEndpoint strict({.demands_certificate = true});
  http::OutboundOptions options = trusting(strict);
  EXPECT_EQ(verdict_of(options, get(strict.url())), unsent(Kind::rejected));
  const std::string key = certs::generate_key();
  options.identity = {
      strict.authority().issue_worker(certs::make_request(key), WorkerId::generate(), wall_now(), 1h), key};
  EXPECT_EQ(verdict_of(options, get(strict.url())), std::nullopt);
}

TEST_F(Outbound, RefusesAHeaderThatWouldChangeTheRequest) {
  for (const auto& header : http::HeaderFields{{"X", "a\r\nY: b"}, {"X Y", "a"}, {"Content-Length", "0"}}) {
    EXPECT_THAT(complaint_of([&] { client_.fetch({.url = get(server_.url()).url, .headers = {header}}); }),
                HasSubstr(header.first));
  }
  EXPECT_THAT(server_.requests(), IsEmpty());
}

}  // namespace
}  // namespace trimus::test
