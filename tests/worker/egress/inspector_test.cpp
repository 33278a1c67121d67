#include "worker/egress/inspector.h"

#include <random>

#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/worker/egress/test_network.h"

namespace trimus::worker::test {
namespace {

using namespace std::string_literals;

const std::string kGood = get_request("ok.test");
const std::string kOther = get_request("other.test");
const std::string kPost = "POST / HTTP/1.1\r\nHost: ok.test\r\n";
const std::string kChunked = kPost + "Transfer-Encoding: chunked\r\n\r\n";
const std::string kUpgrade = "GET / HTTP/1.1\r\nHost: ok.test\r\nUpgrade: websocket\r\n\r\n";
const std::string kGoodHello = tls_records(client_hello({"ok.test"}));
const std::string kChangeCipher = tls_records("\1", 1, 20);

struct Outcome {
  std::string passed;
  std::string objection;  // "name reason"
};

Outcome inspect(std::string_view bytes, std::size_t piece, std::uint16_t port) {
  Inspector inspector("ok.test", port);
  Outcome outcome;
  while (!bytes.empty()) {
    if (const auto objection = inspector.feed(take_front(bytes, piece), outcome.passed))
      outcome.objection = objection->denial.name + " " + objection->denial.reason;
  }
  return outcome;
}

// The verdict must not depend on how the bytes arrive, nor on the port.
void in_every_way(const std::string& bytes, const std::function<void(const Outcome&)>& expect) {
  for (const std::size_t piece : {1U, 2U, 7U, 1U << 20U}) {
    for (const int port : {443, 8443}) {
      SCOPED_TRACE(quote(bytes) + " in pieces of " + std::to_string(piece) + " to port " +
                   std::to_string(port));
      expect(inspect(bytes, piece, static_cast<std::uint16_t>(port)));
    }
  }
}

TEST(Inspector, PassesWhatNamesNoOtherHostUnchanged) {
  const std::string cases[] = {
      kGood + kGood,
      "\r\n" + kGood,
      get_request("OK.Test.:8443"),
      "GET / HTTP/1.0\r\n\r\n",
      "GET http://ok.test:80/a?b=http://other.test HTTP/1.1\r\nHost: ok.test\r\n\r\n",
      kPost + "Content-Length: " + std::to_string(kOther.size()) + "\r\n\r\n" + kOther + kGood,
      kChunked + "24;note\r\n" + kOther + "\r\n0\r\nDigest: x\r\n\r\n" + kGood,
      kUpgrade + "\x81\x85mask" + kOther,
      kGoodHello + kChangeCipher + tls_records(kOther, 9, 23),
      kGoodHello + kChangeCipher + tls_records("\1\xff encrypted Finished") + "anything",
      kGoodHello + kChangeCipher + kGoodHello,
      tls_records(client_hello({"ok.test"}), 1),
      tls_records(client_hello({})),
      "SSH-2.0-OpenSSH_9.2\r\n\0\0\1"s,
      "PING with no line feed",
  };
  for (const std::string& bytes : cases) {
    in_every_way(bytes, [&](const Outcome& outcome) {
      EXPECT_EQ(outcome.objection, "");
      EXPECT_EQ(outcome.passed, bytes);
    });
  }
}

TEST(Inspector, RefusesAnotherHostWhereverItIsNamed) {
  const std::string other_hello = client_hello({"other.test"});
  const std::string cases[] = {
      kOther,
      "\r\n\r\n" + kOther,
      kGood + kOther,
      kGood + "\r\n" + kOther,
      "get / HTTP/1.1\nhOsT:\tother.test:80 \n\n",
      kPost + "Host: other.test\r\n\r\n",
      "GET http://other.test/ HTTP/1.1\r\nHost: ok.test\r\n\r\n",
      "CONNECT other.test:443 HTTP/1.1\r\nHost: ok.test\r\n\r\n",
      kPost + "Content-Length: 2\r\n\r\nhi" + kOther,
      kChunked + "2\r\nhi\r\n0\r\n\r\n" + kOther,
      kUpgrade + kOther,
      tls_records(other_hello),
      tls_records(other_hello, 1),
      tls_records(other_hello, 50),
      tls_records(client_hello({"ok.test", "other.test"})),
      kGoodHello + kChangeCipher + tls_records(other_hello, 3),
  };
  for (const std::string& bytes : cases) {
    in_every_way(bytes, [](const Outcome& outcome) {
      EXPECT_EQ(outcome.objection, "other.test host_mismatch");
      // At most an unfinished first line.
      const std::size_t leak = outcome.passed.find("other.test");
      EXPECT_TRUE(leak == std::string::npos || outcome.passed.find('\n') == std::string::npos);
    });
  }
}

TEST(Inspector, StopsFollowingTlsOnlyOnceTheServerHasAcceptedAHello) {
  const auto server_hello = [](const std::string& random) { return "\2\0\0\x26\3\3"s + random + "rest"; };
  const std::string accepting = server_hello(std::string(32, 'r'));
  const std::string retry = server_hello(from_hex(sha256_hex("HelloRetryRequest")));
  const std::string data = kChangeCipher + tls_records("data", 4, 23);
  const auto objects = [](const std::vector<std::string>& answers, const std::string& before) {
    Inspector inspector("ok.test", 443);
    std::string passed;
    inspector.feed(kGoodHello, passed);
    for (const std::string& answer : answers) inspector.note_server_bytes(answer);
    inspector.feed(before, passed);
    EXPECT_EQ(passed, kGoodHello + before);
    const bool was_done = inspector.is_done();
    const bool objected = inspector.feed(tls_records(client_hello({"other.test"})), passed).has_value();
    EXPECT_NE(was_done, objected);
    return objected;
  };
  EXPECT_FALSE(objects({tls_records(accepting)}, data));
  EXPECT_TRUE(objects({tls_records(accepting)}, kChangeCipher));
  EXPECT_TRUE(objects({}, data));
  EXPECT_TRUE(objects({tls_records(retry)}, data));
  EXPECT_TRUE(objects({tls_records(retry), tls_records(accepting)}, data));
  EXPECT_TRUE(objects({tls_records(retry, 10)}, data)) << "split over records";
  EXPECT_TRUE(objects({tls_records(retry).substr(0, 20)}, data)) << "split over packets";
  EXPECT_TRUE(objects({tls_records(accepting, 100, 21)}, data)) << "an alert";
}

TEST(Inspector, RefusesWhatAServerCouldReadDifferently) {
  const std::string hello = client_hello({"ok.test"});
  std::string overlong_field = hello;
  overlong_field[4 + 34] = '\xff';
  const std::string cases[] = {
      "GET  / HTTP/1.1\r\n\r\n",
      "GET\t/\tHTTP/1.1\r\n\r\n",
      "GET / http/1.1\r\n\r\n",
      "GET http://other.test/\r\n",
      "GET other.test HTTP/1.1\r\n\r\n",
      kPost + "Host : other.test\r\n\r\n",
      kPost + " other.test\r\n\r\n",
      kPost + "A: b\rHost: other.test\r\n\r\n",
      kPost + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
      kPost + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
      kPost + "Content-Length: +1\r\n\r\n",
      kPost + "Content-Length: 99999999999999999999\r\n\r\n",
      kPost + "Transfer-Encoding: identity\r\n\r\n",
      "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
      kChunked + "-1\r\n",
      kChunked + "1\nx\r\n",
      kChunked + "1\r\nxx\r\n",
      kChunked + "0\r\nHost: other.test\r\n\r\n",
      kGood + "not a request\r\n",
      tls_records("\1\0"s, 2, 21) + kGoodHello,
      tls_records(hello.substr(0, 20)) + kChangeCipher,
      tls_records(hello + hello),
      tls_records(overlong_field),
  };
  for (const std::string& bytes : cases)
    in_every_way(bytes,
                 [](const Outcome& outcome) { EXPECT_EQ(outcome.objection, "ok.test unreadable_request"); });
}

TEST(Inspector, PassesUnknownProtocolsOnlyOffTheWebPorts) {
  const std::string cases[] = {"EHLO other.test\r\n" + kOther, "\0\0\0\10\4\xd2\x16\x2f"s,
                               "\x81\x85mask" + kOther, tls_records("\2 is no hello")};
  for (const std::string& bytes : cases) {
    for (const std::size_t piece : {1U, 7U, 999U}) {
      EXPECT_EQ(inspect(bytes, piece, 8080).passed, bytes);
      const Outcome refused = inspect(bytes, piece, 80);
      EXPECT_EQ(refused.objection, "ok.test unreadable_request") << quote(bytes);
      EXPECT_EQ(refused.passed.find("Host: other.test"), std::string::npos) << quote(bytes);
    }
  }
}

TEST(Inspector, RefusesOnAnyPortWhatALenientServerTakesForAnotherHostsRequest) {
  const std::string host = "\r\nHost: other.test\r\n\r\n";
  const std::string cases[] = {"GET\xa0/ HTTP/1.1" + host, "GET /\xa0HTTP/1.1" + host, "GET /" + host,
                               kUpgrade + "\xa0GET / HTTP/1.1" + host};
  for (const std::string& bytes : cases) {
    in_every_way(bytes, [](const Outcome& outcome) {
      EXPECT_NE(outcome.objection, "");
      EXPECT_EQ(outcome.passed.find("Host: other.test\r\n"), std::string::npos);
    });
  }
}

TEST(Inspector, OffTheWebPortsPassesWhatOnlyResemblesHttpOrTls) {
  const std::string cases[] = {"get page:https://other.test/a\r\n", "web1 - - \"GET /a HTTP/1.1\" 200 5\n",
                               std::string(200'000, 'a'), "\x16\3\0\0"s + std::string(786, '\0')};
  for (const std::string& bytes : cases) {
    for (const std::size_t piece : {1U, 7U, 1U << 20U}) {
      const Outcome outcome = inspect(bytes, piece, 7000);
      EXPECT_EQ(outcome.objection, "") << quote(bytes);
      EXPECT_TRUE(outcome.passed == bytes) << quote(bytes);
    }
  }
}

TEST(Inspector, AWebServersAnswerToAnotherProtocolIsKeptFromTheRun) {
  for (const auto& [answer, is_kept] : {std::pair{"HTTP/1.1 200 OK\r\n", true}, {"+PONG\r\n", false}}) {
    Inspector inspector("ok.test", 7000);
    std::string passed;
    EXPECT_FALSE(inspector.feed("PING\r\n", passed));
    EXPECT_EQ(inspector.note_server_bytes(answer).has_value(), is_kept);
  }
}

TEST(Inspector, HoldsBackOnlySoMuch) {
  const std::string filler(kMaxHeldBytes, 'x');
  const std::string cases[] = {"GET /" + filler, kPost + "A: " + filler, tls_records("\1\2\0\0\3"s + filler)};
  for (const std::string& bytes : cases)
    EXPECT_EQ(inspect(bytes, 4096, 80).objection, "ok.test unreadable_request") << quote(bytes);
}

TEST(Inspector, EscapesTheNameThatItRefuses) {
  EXPECT_EQ(inspect(tls_records(client_hello({"ok.test\0\r\n"s})), 99, 443).objection,
            "ok.test\\x00\\x0d\\x0a host_mismatch");
  EXPECT_EQ(inspect(get_request("ok.test:80@other.test"), 99, 80).objection,
            "ok.test:80@other.test host_mismatch");
}

TEST(Inspector, EndsEveryLineOfAHeadAlike) {
  in_every_way("GET / HTTP/1.1\nHost: ok.test\n\n",
               [](const Outcome& outcome) { EXPECT_EQ(outcome.passed, kGood); });
}

TEST(Inspector, KeepsCleartextHttp2OffTheWebPorts) {
  const std::string preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
  EXPECT_EQ(inspect(preface, 99, 80).objection, "ok.test unreadable_request");
  EXPECT_EQ(inspect(preface, 99, 50051).passed, preface);
  EXPECT_EQ(inspect("GET / HTTP/1.1\r\nHost: ok.test\r\nUpgrade: h2c\r\n\r\n", 99, 80).passed, kGood);
}

TEST(Inspector, PassesABinaryProtocolThatStartsLikeATlsRecord) {
  const std::string packet = "\x16\0\0\1 a length"s;
  EXPECT_EQ(inspect(packet, 1, 3306).passed, packet);
}

TEST(Inspector, GivesDamagedInputTheSameVerdictHoweverItIsSplit) {
  const std::string seeds[] = {kChunked + "2\r\nhi\r\n0\r\n\r\n" + kGood, kUpgrade + kGood,
                               kGoodHello + kGoodHello};
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure has to be repeatable.
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = seeds[random() % std::size(seeds)];
    for (int change = 0; change < 2; ++change) bytes[random() % bytes.size()] = static_cast<char>(random());
    ASSERT_EQ(inspect(bytes, 1 + random() % 9, 80).objection, inspect(bytes, bytes.size(), 80).objection)
        << printable(bytes);
  }
}

}  // namespace
}  // namespace trimus::worker::test
