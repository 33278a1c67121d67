// What a request may hold, against a coordinator whose memory is capped.
#include <fmt/core.h>
#include <poll.h>

#include <future>

#include "tests/limits/capped_instance.h"
#include "tests/limits/raw_connection.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;

constexpr std::uint64_t kCap = 192 * kMiB;
constexpr std::uint64_t kFlood = 64 * kGiB;
constexpr const char* kTasks = "/v1/companies/default/tasks";
constexpr const char* kRules = "/v1/companies/default/egress/rules";
constexpr const char* kAgents = "/v1/companies/default/agents";
constexpr const char* kSecrets = "/v1/companies/default/secrets";
constexpr const char* kChunked = "Transfer-Encoding: chunked\r\n";

std::string length(std::uint64_t bytes) { return fmt::format("Content-Length: {}\r\n", bytes); }

std::string head(std::string_view method_and_target, std::string_view headers) {
  return fmt::format("{} HTTP/1.1\r\nHost: 127.0.0.1\r\n{}\r\n", method_and_target, headers);
}

std::string task(std::string_view fields) {
  return fmt::format(R"({{"adapter_config": {{"command": ["true"]}}, {}}})", fields);
}

std::string numbered(std::string_view before, std::string_view after, std::size_t count) {
  std::string list;
  for (std::size_t i = 0; i < count; ++i)
    list += fmt::format(R"({}"{}{}{}")", i > 0 ? "," : "", before, i, after);
  return "[" + list + "]";
}

std::string nested(std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); }

struct Case {
  const char* path;
  std::string body;
  int status;
  const char* named = "";
};

class Requests : public CappedInstance {
 protected:
  RawConnection connect() {
    RawConnection connection(port());
    connection.start_tls();
    return connection;
  }

  std::string signed_post(std::string_view target, std::string_view headers) {
    return head(fmt::format("POST {}", target), fmt::format("Authorization: Bearer {}\r\n{}",
                                                            instance().api_options().bearer_token, headers));
  }

  RawReply exchange(std::string_view request) {
    RawConnection connection = connect();
    connection.send(request);
    return connection.await_reply();
  }

  // Each request has a connection and a thread of its own.
  std::vector<RawReply> exchange_at_once(const std::string& request, std::size_t count) {
    std::vector<std::future<RawReply>> pending(count);
    for (auto& reply : pending) reply = std::async(std::launch::async, [&] { return exchange(request); });
    std::vector<RawReply> replies;
    replies.reserve(count);
    for (auto& reply : pending) replies.push_back(reply.get());
    return replies;
  }

  void expect_each(const std::vector<Case>& cases) {
    for (const Case& c : cases) {
      SCOPED_TRACE(fmt::format("{} {} ({} bytes)", c.path, c.body.substr(0, 100), c.body.size()));
      const RawReply reply = exchange(signed_post(c.path, length(c.body.size())) + c.body);
      EXPECT_EQ(reply.status, c.status) << reply.body.substr(0, 300);
      EXPECT_THAT(reply.body.substr(0, 1000), HasSubstr(c.named));
    }
  }
};

TEST_F(Requests, AFloodIsRefusedByNameWhileItIsStillBeingSent) {
  start(kCap);
  const std::string text(64 * kKiB, 'x');
  const std::string chunk = "10000\r\n" + text + "\r\n";
  const std::string upload = "/v1/companies/default/uploads/" + std::string(64, 'a') + "?size=1000";
  const struct {
    std::string opening;
    std::string filler;
    int status;
    const char* named;
  } cases[] = {
      {"GET /", text, 431, "8 KiB for one line"},
      {"GET / HTTP/1.1\r\nA: ", text, 431, "8 KiB for one line"},
      {"GET / HTTP/1.1\r\n", repeated("A: b\r\n", 10'000), 431, "100 headers"},
      {"GET / HTTP/1.1\r\n", repeated("bare line ends\n", 5000), 431, "100 headers"},
      {"GET / HTTP/1.1\r\n", repeated("A: " + std::string(8000, 'b') + "\r\n", 8), 431, "64 KiB"},
      {head("POST /v1/join", length(kFlood)), text, 413, "limits.unauthenticated_body_size"},
      {head("GET /healthz", length(kFlood)), text, 413, "limits.unauthenticated_body_size"},
      {head("POST /v1/join", kChunked), chunk, 411, "not chunks"},
      {head("GET /healthz", kChunked), chunk, 411, "not chunks"},
      {head(fmt::format("POST {}", kTasks), length(kFlood)), text, 401, "needs a token"},
      {head("POST /nowhere", length(kFlood)), text, 404, "no route"},
      {signed_post(kTasks, length(kFlood)), text, 413, "limits.prompt_size"},
      {signed_post(kTasks, kChunked), chunk, 413, "limits.prompt_size"},
      {signed_post(kTasks, std::string(kChunked) + "Content-Encoding: gzip\r\n"), chunk, 400, "compressed"},
      {signed_post(kAgents, kChunked), chunk, 413, "limits.task_size"},
      {signed_post(kSecrets, kChunked), chunk, 413, "limits.value_size"},
      {signed_post(kRules, kChunked), chunk, 413, "limits.rules"},
      {signed_post(upload, kChunked), chunk, 413, "4 MiB"},
      {signed_post("/a2a", kChunked), chunk, 413, "32 MiB"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.opening.substr(0, 60) + c.filler.substr(0, 20));
    RawConnection connection = connect();
    connection.send(c.opening);
    // Room for the largest body that any route takes, and for the sockets' buffers.
    constexpr std::uint64_t kGivingUp = 128 * kMiB;
    std::uint64_t sent = 0;
    while (sent < kGivingUp && connection.send(c.filler)) sent += c.filler.size();
    ASSERT_LT(sent, kGivingUp);
    const RawReply reply = connection.await_reply();
    EXPECT_EQ(reply.status, c.status);
    EXPECT_THAT(reply.body, HasSubstr(c.named));
  }
}

TEST_F(Requests, WhatWouldGrowInMemoryIsRefusedByName) {
  start(kCap);
  const auto text = [](const char* key, std::string_view unit, std::size_t bytes) {
    return fmt::format(R"("{}": "{}")", key, repeated(unit, bytes / unit.size()));
  };
  const auto message = [](const std::string& part) {
    return R"({"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message":
               {"kind": "message", "messageId": "m", "role": "user", "parts": [)" +
           part + "]}}}";
  };
  expect_each({
      {kTasks, task(text("prompt", "x", 50 * kMiB)), 413, "limits.prompt_size"},
      {kTasks, task(text("tags", ",", 8 * kMiB)), 400, "limits.task_size"},
      {kTasks, task(text("tags", "=", 8 * kMiB)), 400, "limits.task_size"},
      {kTasks, task(text("secrets", "A,", 8 * kMiB)), 400, "limits.task_size"},
      {kTasks, task(text("artifacts", "a/", 8 * kMiB)), 400, "limits.task_size"},
      {kTasks, task(R"("tags": [)" + repeated("{},", 2'000'000) + "1]"), 400, "1000000 JSON values"},
      {kTasks, std::string(8 * kMiB, '['), 400, "limits.json_depth"},
      {kAgents, task(text("tags", "=", 5 * kMiB)), 413, "limits.task_size"},
      {kRules, R"({"rules": [)" + repeated(R"("a.b",)", 600'000) + R"("a.b"]})", 429, "limits.rules"},
      {"/a2a", message(R"({"kind": "file", "file": {"bytes": "", )" + text("name", "a/", 12 * kMiB) + "}}"),
       200, "too long a path"},
      {"/a2a/message:send", "[" + repeated("[],", 8'000'000) + "1]", 400, ""},
  });
}

TEST_F(Requests, EachDefaultAdmitsItsLimitAndNothingMore) {
  start(kCap);
  const auto prompt = [](std::string_view unit, std::size_t times) {
    return task(R"("prompt": ")" + repeated(unit, times) + '"');
  };
  const auto command = [](std::size_t arguments, std::size_t bytes) {
    return R"({"adapter_config": {"command": ["true")" +
           repeated(",\"" + std::string(bytes, 'x') + '"', arguments) + "]}}";
  };
  const auto rules = [](std::size_t count) { return "{\"rules\":" + numbered("h", ".example", count) + "}"; };
  expect_each({
      {kTasks, prompt("x", 8 * kMiB), 201},
      {kTasks, prompt("\\n", 8 * kMiB), 201},
      {kTasks, prompt("x", 8 * kMiB + 1), 400, "limits.prompt_size"},
      {kTasks, command(1, 64 * kKiB), 201},
      {kTasks, command(1, 64 * kKiB + 1), 400, "limits.value_size"},
      {kTasks, command(1048, 997), 201},
      {kTasks, command(1049, 997), 400, "limits.task_size"},
      {kTasks, task("\"tags\":" + numbered("t", "", 64)), 201},
      {kTasks, task("\"tags\":" + numbered("t", "", 65)), 400, "limit of 64 tags"},
      // No field is that deep, so passing the depth shows in another complaint.
      {kTasks, task("\"tags\":" + nested(63)), 400, "expected a string"},
      {kTasks, task("\"tags\":" + nested(64)), 400, "limits.json_depth"},
      {kRules, rules(10'001), 429, "limits.rules"},
      {kRules, rules(10'000), 200},
      {kRules, R"({"rules": ["one-more.example"]})", 429, "limits.rules"},
  });

  const auto health = [&](const std::string& headers, const std::string& body = {}) {
    return exchange(head("GET /healthz", headers) + body).status;
  };
  EXPECT_EQ(health(repeated("A: b\r\n", 99)), 200);
  EXPECT_EQ(health(repeated("A: b\r\n", 100)), 431);
  EXPECT_EQ(health("A: " + std::string(8187, 'b') + "\r\n"), 200);
  EXPECT_EQ(health("A: " + std::string(8188, 'b') + "\r\n"), 431);
  EXPECT_EQ(health(length(64 * kKiB), std::string(64 * kKiB, ' ')), 200);
  EXPECT_EQ(health(length(64 * kKiB + 1)), 413);
}

TEST_F(Requests, ACompanyHoldsAThousandSecretsAndAThousandAgents) {
  start(kCap);
  const auto secret = [](int i) { return fmt::format(R"({{"name": "S{}", "value": "a secret value"}})", i); };
  const auto agent = [](int i) { return task(fmt::format(R"("name": "a{}")", i)); };
  http::Client api(instance().api_options());
  for (int i = 0; i < 1000; ++i) {
    api.send("POST", kSecrets, secret(i));
    api.send("POST", kAgents, agent(i));
  }
  expect_each({
      {kSecrets, secret(1000), 429, "1000 secrets"},
      {kAgents, agent(1000), 429, "1000 agents"},
      {kSecrets, secret(0), 200},
      {kAgents, agent(0), 200},
  });
}

TEST_F(Requests, TheSettingsMoveTheLimits) {
  start(kCap, R"([limits]
                 prompt_size = "12m"
                 tags = 2
                 json_depth = 16
                 queued_tasks = 2
                 unauthenticated_body_size = "4k")");
  expect_each({
      {kTasks, task(R"("prompt": ")" + std::string(12 * kMiB, 'x') + '"'), 201},
      {kTasks, task("\"tags\":" + numbered("t", "", 3)), 400, "limits.tags"},
      {kTasks, task("\"tags\":" + numbered("t", "", 2)), 201},
      {kTasks, task("\"tags\":" + nested(15)), 400, "expected a string"},
      {kTasks, task("\"tags\":" + nested(16)), 400, "limits.json_depth"},
      {kTasks, task(R"("priority": 1)"), 429, "limits.queued_tasks"},
  });
  EXPECT_THAT(exchange(head("POST /v1/join", length(4 * kKiB + 1))).body,
              HasSubstr("limits.unauthenticated_body_size"));
  instance().add_worker();
}

TEST_F(Requests, AStrangerWhoDribblesIsToldOfTheDeadlineAndAKnownCallerHasLonger) {
  start(kCap, "limits.unauthenticated_seconds = 3");
  RawConnection known = connect();
  const std::string body = task(R"("priority": 1)");
  known.send(signed_post(kTasks, length(body.size())));

  std::vector<RawConnection> strangers;
  for (const std::string& opening :
       {std::string("GET /"), std::string("GET / HTTP/1.1\r\nA: "), head("POST /v1/join", length(60'000))}) {
    strangers.push_back(connect());
    strangers.back().send(opening);
  }
  ASSERT_TRUE(eventually([&] {
    return std::ranges::count_if(strangers, [](RawConnection& each) { return each.send("x"); }) == 0;
  }));
  for (RawConnection& stranger : strangers) {
    const RawReply reply = stranger.await_reply();
    EXPECT_EQ(reply.status, 408);
    EXPECT_THAT(reply.body, HasSubstr("limits.unauthenticated_seconds"));
  }
  known.send(body);
  EXPECT_EQ(known.await_reply().status, 201);
}

TEST_F(Requests, ManyLargeBodiesOfOneCallerTakeTurns) {
  start(kCap);
  const std::string body(40 * kMiB, 'x');
  struct Sender {
    RawConnection connection;
    std::string_view left;
  };
  std::vector<Sender> senders;
  for (int i = 0; i < 12; ++i) {
    senders.push_back({connect(), body});
    senders.back().connection.send(signed_post(kTasks, length(body.size())));
  }
  // All go at the same pace, so a server that read whatever came would hold them all at once.
  while (true) {
    std::vector<pollfd> sending;
    for (auto& [connection, left] : senders) {
      if (!left.empty()) left.remove_prefix(connection.send_some(left).value_or(left.size()));
      if (!left.empty()) sending.push_back({.fd = connection.fd(), .events = POLLOUT});
    }
    if (sending.empty()) break;
    ASSERT_GT(::poll(sending.data(), sending.size(), 60'000), 0);
  }
  for (Sender& sender : senders)
    EXPECT_THAT(sender.connection.await_reply().body, HasSubstr("limits.prompt_size"));
}

TEST_F(Requests, BodiesTakeTurnsByWhatTheyBecome) {
  start(kCap);
  const auto objects = [](std::size_t count) { return R"({"issue":[)" + repeated("{},", count) + "{}]}"; };
  const std::string large = objects(490'000);
  const std::string small = objects(20'000);  // Below what anybody may send.
  const std::pair<std::string, std::size_t> cases[] = {
      {signed_post(kTasks, length(large.size())) + large, 12},
      {signed_post("/a2a/message:send?A2A-Version=1.0", length(large.size())) + large, 12},
      {signed_post(kTasks, length(small.size())) + small, 200},
      {head("POST /v1/join", length(small.size())) + small, 200}};
  for (const auto& [request, count] : cases) {
    for (const RawReply& reply : exchange_at_once(request, count))
      EXPECT_EQ(reply.status, 400) << request.substr(0, 40) << reply.body.substr(0, 200);
  }
}

TEST_F(Requests, ReadersOfOneLargeTaskDoNotEachHoldItParsed) {
  start(2 * kCap);
  const std::string body = R"({"adapter_config": {"command": ["true")" + repeated(R"(,"")", 340'000) + "]}}";
  const Json made = parse_json(exchange(signed_post(kTasks, length(body.size())) + body).body);
  const std::string viewer = instance().json({"token", "create", "--role", "viewer"}).at("secret");
  const std::string request = head(fmt::format("GET {}/{}", kTasks, made.at("id").get<std::string>()),
                                   "Authorization: Bearer " + viewer + "\r\n");
  for (const RawReply& reply : exchange_at_once(request, 48)) EXPECT_EQ(reply.status, 200);
}

TEST_F(Requests, RetriesTakeTurnsByTheTaskThatTheyLoad) {
  start(2 * kCap);
  const std::string id = instance()
                             .must({"submit", "--prompt-file", "-", "--", "true"}, std::string(8 * kMiB, 'x'))
                             .substr(0, 32);
  instance().must({"cancel", id});
  for (const RawReply& reply :
       exchange_at_once(signed_post(fmt::format("{}/{}/retry", kTasks, id), length(0)), 24))
    EXPECT_EQ(reply.status, 201) << reply.body;
}

TEST_F(Requests, ABodyThatEndsAfterItsTokenWasRevokedChangesNothing) {
  start(kCap);
  for (const auto& [path, body] : {std::pair<std::string, std::string>(kTasks, task(R"("priority": 1)")),
                                   {"/v1/tokens", R"({"role": "admin"})"}}) {
    const Json token = instance().json({"token", "create", "--role", "admin"});
    RawConnection connection = connect();
    connection.send(
        head("POST " + path, fmt::format("Authorization: Bearer {}\r\n{}",
                                         token.at("secret").get<std::string>(), length(body.size()))));
    instance().must({"token", "revoke", token.at("id")});
    connection.send(body);
    EXPECT_EQ(connection.await_reply().status, 401) << path;
  }
  EXPECT_TRUE(instance().json({"list"}).empty());
}

}  // namespace
}  // namespace trimus::test
