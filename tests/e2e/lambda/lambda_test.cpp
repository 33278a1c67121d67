// The lambda adapter, through the real client and coordinator, against an HTTPS server on loopback.
#include <fmt/core.h>

#include <csignal>

#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "tests/e2e/lambda/mock_endpoint.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

const std::string kToken = "tk_4f9a1c2d3e5b7a90";

class Lambda : public testing::Test {
 protected:
  // Each setting is KEY=VALUE of adapter_config.
  void make_agent(const std::string& name, const std::string& url, const Arguments& settings = {}) const {
    Arguments arguments{"agent", "create", name, "--adapter", "lambda"};
    for (const std::string& setting : Arguments{"endpoint_url=" + url} + settings)
      arguments = arguments + Arguments{"--set", "adapter_config." + setting};
    instance_.must(arguments);
  }
  void make_authorised_agent(const std::string& secret) const {
    instance_.must({"secret", "set", "FN_AUTH"}, secret + "\n");
    make_agent("fn", server_.url(), {"auth_header=FN_AUTH"});
  }

  std::string submit(const std::string& agent, const Arguments& flags = {}) const {
    return std::string(trim(instance_.must(Arguments{"submit", "--agent", agent, "--prompt", "go"} + flags)));
  }
  Json call(const std::string& agent, const Arguments& flags = {}) const {
    return instance_.await_end(submit(agent, flags));
  }
  // "reason: message".
  static std::string failure_of(const Json& task) {
    const Json& failure = task.at("failure");
    if (failure.is_null()) return "none";
    return failure.at("reason").get<std::string>() + ": " + failure.at("message").get<std::string>();
  }
  static auto fails_as(const std::string& reason, const std::string& words) {
    return testing::AllOf(testing::StartsWith(reason + ": "), HasSubstr(words));
  }
  bool await_requests(std::size_t count) const {
    return eventually([&] { return server_.requests().size() == count; });
  }

  MockEndpoint server_;
  Instance instance_{
      {.serve_flags = {"--allow-private", "127.0.0.1", "--outbound-ca", server_.authority_file()}}};
};

TEST_F(Lambda, SendsTheDocumentedRequestAndReadsTheDocumentedReply) {
  make_agent("fn", server_.url("/reply?a=b%20c"),
             {"method=put", "headers.X-Team=red", "timeout_seconds=300"});
  server_.set_reply(200, R"({"trimus_reply": 1, "text": "Grüße", "data": {"n": [1]},
                             "usage": {"model": "m", "input_tokens": 7, "cost_usd": 0.5}})");
  const CommandResult run = instance_.trimus({"run", "--agent", "fn", "--prompt", "say \"hi\"\n"});
  EXPECT_EQ(run.out, "Grüße\n") << run.err;
  EXPECT_EQ(run.status, 0);

  const Json request = server_.requests().at(0);
  const Json payload = parse_json(request["body"].get<std::string>());
  EXPECT_EQ(request["method"], "PUT");
  EXPECT_EQ(request["target"], "/reply?a=b%20c");
  EXPECT_EQ(request["headers"]["x-team"], "red");
  EXPECT_EQ(request["headers"]["content-type"], "application/json");
  EXPECT_FALSE(request["headers"].contains("authorization"));
  EXPECT_EQ(payload, Json({{"trimus_request", 1},
                           {"company", "default"},
                           {"agent", "fn"},
                           {"task_id", request["headers"]["trimus-task-id"]},
                           {"run_id", request["headers"]["idempotency-key"]},
                           {"attempt", 1},
                           {"timeout_seconds", 300},
                           {"prompt", "say \"hi\"\n"},
                           {"issue", Json::object()}}));

  const Json task = instance_.await_end(payload["task_id"].get<std::string>());
  EXPECT_THAT(to_text(task), HasSubstr(payload["run_id"].get<std::string>()));
  EXPECT_EQ(task["result"]["text"], "Grüße");
  EXPECT_EQ(task["result"]["data"], Json::parse(R"({"n": [1]})"));
  EXPECT_EQ(task["result"]["input_tokens"], 7);
  EXPECT_EQ(task["result"]["cost_usd"], 0.5);
  EXPECT_THAT(instance_.must({"show", task["id"]}),
              testing::AllOf(HasSubstr("7 in, 0 out"), HasSubstr("$0.5")));
}

TEST_F(Lambda, CallsAServiceThatKnowsNothingOfTrimus) {
  make_agent("bare", server_.url(), {"payload=prompt"});
  server_.set_reply(200, R"({"choices": ["a"]})");
  const Json task = call("bare");
  EXPECT_EQ(server_.requests().at(0)["body"], "go");
  EXPECT_EQ(task["result"]["text"], R"({"choices": ["a"]})");
  EXPECT_EQ(task["result"]["data"]["choices"][0], "a");

  const std::string bytes("\xff\0\x01", 3);
  server_.set_reply(200, bytes, "Content-Type: image/png\r\n");
  EXPECT_EQ(instance_.must({"run", "--agent", "bare"}), bytes);

  make_agent("ping", server_.url(), {"method=GET"});
  server_.set_raw_reply("HTTP/1.1 204 No Content\r\n\r\n");
  const CommandResult ping = instance_.trimus({"run", "--agent", "ping", "--prompt", "unheard"});
  EXPECT_EQ(ping.status, 0);
  EXPECT_THAT(ping.err, HasSubstr("the prompt is not sent"));
  EXPECT_EQ(server_.requests().at(2)["body"], "");
}

TEST_F(Lambda, ARefusalIsTypedAndQuoted) {
  make_agent("fn", server_.url());
  server_.set_reply(422, "no \x1b[2Jsuch model");
  EXPECT_THAT(failure_of(call("fn")), fails_as("endpoint_rejected", R"(answered 422: no \x1b[2Jsuch model)"));
  server_.set_reply(503, "overloaded");
  EXPECT_THAT(failure_of(call("fn")), fails_as("endpoint_error", "answered 503: overloaded"));
  server_.set_reply(200, R"({"trimus_reply": 1, "error": "out of paper"})");
  EXPECT_THAT(failure_of(call("fn")), fails_as("endpoint_error", "reported: out of paper"));
  const CommandResult run = instance_.trimus({"run", "--agent", "fn"});
  EXPECT_NE(run.status, 0);
  EXPECT_THAT(run.err, HasSubstr("out of paper"));
}

TEST_F(Lambda, ARedirectIsNotFollowed) {
  make_agent("fn", server_.url());
  const std::pair<std::string, std::string> cases[] = {
      {server_.url("/hush?key=hush"), "another path at " + server_.url("")},
      {"/reply/?key=hush", "the same path with a final slash"},
      {"hush", "another path"}};
  for (const auto& [location, words] : cases) {
    server_.set_reply(307, "", "Location: " + location + "\r\n");
    const std::string failure = failure_of(call("fn"));
    EXPECT_THAT(failure, fails_as("endpoint_redirect", words));
    EXPECT_THAT(failure, testing::AllOf(Not(HasSubstr("hush")), Not(HasSubstr("/reply"))));
  }
  EXPECT_THAT(server_.requests(), SizeIs(3));
}

TEST_F(Lambda, ItsPathQueryAndHeadersAreNotShownEvenIfTheyAreEchoed) {
  const std::string target = "/reply/hush-0123456789abcdef?code=hush%2Bquery";
  make_agent("fn", server_.url(target), {"headers.X-Team=hush-header"});
  const std::string pieces = "hush-0123456789abcdef, hush+query and hush-header";
  const std::pair<int, std::string> echoes[] = {{404, "Cannot POST " + target},
                                                {500, "bad " + pieces},
                                                {200, R"({"trimus_reply": 1, "error": ")" + pieces + "\"}"},
                                                {200, "not JSON: " + pieces},
                                                {200, R"({"path": "/reply/hush-0123456789abcdef"})"}};
  for (const auto& [status, body] : echoes) {
    server_.set_reply(status, body);
    const Json task = call("fn");
    const CommandResult log = instance_.trimus({"logs", task["id"]});
    EXPECT_THAT(failure_of(task) + to_text(task["result"]) + log.out + log.err,
                testing::AllOf(HasSubstr("[redacted URL_"), Not(HasSubstr("hush"))));
  }

  server_.set_reply(502, "no route to " + server_.url(""));
  EXPECT_THAT(instance_.trimus({"logs", call("fn")["id"]}).err, HasSubstr("https://[redacted URL_HOST]:"));

  make_agent("plain", server_.url("/reply/v1/chat/completions"));
  server_.set_reply(200, "call /reply/v1/chat/completions\n", "");
  EXPECT_EQ(instance_.must({"run", "--agent", "plain"}), "call /reply/v1/chat/completions\n");
}

TEST_F(Lambda, WhatIsLeftOutOfAReplyIsListed) {
  make_agent("fn", server_.url());
  EXPECT_EQ(call("fn")["result"]["incomplete"], Json::array());
  server_.set_reply(200, '"' + std::string(200 * kKiB, 'x') + '"');
  EXPECT_EQ(call("fn")["result"]["incomplete"][0]["part"], "result");
  server_.set_reply(500, std::string(200 * kKiB, 'x'));
  EXPECT_EQ(call("fn")["result"]["incomplete"][0]["part"], "log");
}

TEST_F(Lambda, AMalformedReplyIsTyped) {
  make_agent("fn", server_.url());
  for (const auto& [body, words] : {std::pair(R"({"text": "cut)", "malformed reply"),
                                    std::pair(R"({"trimus_reply": 2})", "only version 1"),
                                    std::pair(R"({"trimus_reply": 1, "txt": "a"})", "did you mean \"text\""),
                                    std::pair(R"({"trimus_reply": 1, "usage": 3})", "usage")}) {
    server_.set_reply(200, body);
    EXPECT_THAT(failure_of(call("fn")), fails_as("endpoint_bad_reply", words));
  }
  for (const auto& [bytes, words] :
       {std::pair("220 mail ready\r\n", "not HTTP"), std::pair("", "without a reply"),
        std::pair("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", "broke off"),
        std::pair("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nzz", "compressed")}) {
    server_.set_raw_reply(bytes);
    EXPECT_THAT(failure_of(call("fn")), fails_as("endpoint_bad_reply", words));
  }
}

TEST_F(Lambda, AnEndlessReplyIsCut) {
  make_agent("flood", server_.url("/flood"));
  EXPECT_THAT(failure_of(call("flood")), fails_as("endpoint_reply_size", "more than 8 MiB"));
}

TEST_F(Lambda, ASilentOrDrippingEndpointTimesOut) {
  for (const std::string name : {"hang", "drip"}) {
    make_agent(name, server_.url("/" + name), {"timeout_seconds=2"});
    const Json task = call(name);
    EXPECT_EQ(task["state"], "timed_out");
    EXPECT_THAT(failure_of(task), fails_as("endpoint_timeout", "within 2s"));
  }
  make_agent("patient", server_.url("/hang"));
  EXPECT_EQ(call("patient", {"--timeout", "1"})["failure"]["reason"], "timeout");
}

TEST_F(Lambda, ADeadEndpointIsUnreachable) {
  const MutePort closed;
  make_agent("fn", closed.url);
  EXPECT_THAT(failure_of(call("fn")),
              fails_as("endpoint_unreachable", "connection refused. Nothing was sent"));
}

TEST_F(Lambda, ABadCertificateGetsNothing) {
  const MockEndpoint stranger;
  make_agent("fn", stranger.url());
  EXPECT_THAT(failure_of(call("fn")), fails_as("endpoint_certificate", "Nothing was sent"));
  EXPECT_THAT(stranger.requests(), IsEmpty());
}

TEST_F(Lambda, PlainHttpAndPrivateTargetsNeedTheOperatorsConsent) {
  const MockEndpoint plain({.uses_tls = false});
  const std::string target = "127.0.0.1:" + std::to_string(plain.port());
  const auto run_at = [](const Instance& instance, const std::string& url) {
    instance.must(
        {"agent", "create", "fn", "--adapter", "lambda", "--set", "adapter_config.endpoint_url=" + url});
    return instance.trimus({"run", "--agent", "fn"});
  };
  EXPECT_THAT(run_at(instance_, plain.url()).err, HasSubstr("`--allow-http " + target + "`"));
  const Instance closed({.serve_flags = {"--outbound-ca", server_.authority_file()}});
  EXPECT_THAT(run_at(closed, server_.url()).err,
              testing::AllOf(HasSubstr("endpoint_not_allowed"), HasSubstr("--allow-private")));
  EXPECT_THAT(plain.requests(), IsEmpty());
  EXPECT_THAT(server_.requests(), IsEmpty());

  const Instance open({.environment = {{"TRIMUS_ALLOW_PRIVATE", target}, {"TRIMUS_ALLOW_HTTP", target}}});
  EXPECT_EQ(run_at(open, plain.url()).out, "hello\n");
}

TEST_F(Lambda, NoTaskOverridesTheAgentAndNoMemberMakesOne) {
  make_authorised_agent("Bearer " + kToken);
  const std::string url = "adapter_config.endpoint_url=" + server_.url("/reply?other");
  for (const std::string& setting : Arguments{
           url, "adapter_config.method=PUT", "adapter_config.headers.x=y", "adapter_config.payload=prompt",
           "adapter_config.auth_header=FN_AUTH", "adapter_config.timeout_seconds=9"}) {
    const CommandResult refused = instance_.trimus({"submit", "--agent", "fn", "--set", setting});
    EXPECT_NE(refused.status, 0) << setting;
    EXPECT_THAT(refused.err, HasSubstr("agent")) << setting;
  }
  EXPECT_NE(instance_.trimus({"submit", "--adapter", "lambda", "--set", url}).status, 0);

  const std::string token(trim(instance_.must({"token", "create", "--role", "member"})));
  const auto as_member = [&](const Arguments& arguments) {
    Command client = instance_.trimus_command(arguments);
    client.environment["TRIMUS_TOKEN"] = token;
    return run_command(client, Clock::now() + kPatience);
  };
  EXPECT_NE(as_member({"agent", "update", "fn", "--set", url}).status, 0);
  EXPECT_THAT(server_.requests(), IsEmpty());
  EXPECT_EQ(as_member({"run", "--agent", "fn"}).out, "hello\n");
}

TEST_F(Lambda, TheCredentialIsSentAndKeptNowhereEvenIfItIsEchoed) {
  make_authorised_agent("Bearer " + kToken);
  const std::string padding(290, '-');  // The excerpt in a message is cut inside the token.
  const std::vector<std::pair<int, std::string>> echoes{
      {200, R"({"you_sent": "Bearer )" + kToken + "\"}"},
      {200, R"({"trimus_reply": 1, "text": ")" + kToken + R"(", "data": [")" + kToken + "\"]}"},
      {200, R"({")" + kToken},
      {401, padding + kToken}};
  for (const auto& [status, body] : echoes) {
    server_.set_reply(status, body);
    const CommandResult run = instance_.trimus({"run", "--agent", "fn"});
    EXPECT_THAT(run.out + run.err, HasSubstr("[redacted FN_AUTH]")) << body;
    EXPECT_EQ(server_.requests().back()["headers"]["authorization"], "Bearer " + kToken);
  }
  for (const auto& entry : fs::recursive_directory_iterator(instance_.directory())) {
    if (!entry.is_regular_file()) continue;
    EXPECT_EQ(read_file(entry.path(), kGiB).find(kToken.substr(0, 7)), std::string::npos) << entry.path();
  }
}

TEST_F(Lambda, AReplyThatBreaksOffWithinTheCredentialShowsNoneOfIt) {
  make_authorised_agent("Bearer " + kToken);
  for (const std::string status : {"200 OK", "401 Unauthorized"}) {
    server_.set_raw_reply(
        fmt::format("HTTP/1.1 {}\r\nContent-Length: 99\r\n\r\nyou sent {}", status, kToken.substr(0, 15)));
    const CommandResult run = instance_.trimus({"run", "--agent", "fn"});
    EXPECT_THAT(run.out + run.err,
                testing::AllOf(HasSubstr("you sent"), Not(HasSubstr(kToken.substr(0, 7)))));
  }
}

TEST_F(Lambda, ACredentialOfSeveralWordsIsRedactedWhole) {
  const std::string cookies = "session=" + kToken + "; lang=en";
  make_authorised_agent("Cookie: " + cookies);
  server_.set_reply(200, "got " + cookies + "\n", "");
  EXPECT_EQ(instance_.must({"run", "--agent", "fn"}), "got [redacted FN_AUTH]\n");
}

TEST_F(Lambda, ATaskFromBeforeItsAgentMovedDoesNotTakeTheSecretToTheOldOrigin) {
  const fs::path settings = server_.authority_file().parent_path() / "one-call.toml";
  replace_file(settings, "[limits]\nlambda_calls = 1\n");
  const Instance narrow({.serve_flags = {"--config", settings, "--allow-private", "127.0.0.1",
                                         "--outbound-ca", server_.authority_file()}});
  const std::string url = "adapter_config.endpoint_url=";
  const auto queue = [&] { return std::string(trim(narrow.must({"submit", "--agent", "fn"}))); };
  narrow.must({"secret", "set", "FN_AUTH"}, "Bearer " + kToken);
  narrow.must({"agent", "create", "fn", "--adapter", "lambda", "--set", url + server_.url("/hang"), "--set",
               "adapter_config.auth_header=FN_AUTH"});
  const std::string first = queue();
  ASSERT_TRUE(await_requests(1));
  const std::string second = queue();
  EXPECT_THAT(narrow.must({"show", second}), HasSubstr("limits.lambda_calls"));

  narrow.must({"agent", "update", "fn", "--set", url + MutePort().url});
  narrow.must({"cancel", first});
  EXPECT_THAT(failure_of(narrow.await_end(second)), fails_as("secret_unavailable", "no longer sends it"));
  EXPECT_THAT(server_.requests(), SizeIs(1));
}

TEST_F(Lambda, AnAgentAtItsLimitDelaysNoOtherOfItsCompany) {
  const fs::path settings = server_.authority_file().parent_path() / "one-call.toml";
  replace_file(settings, "[limits]\nlambda_calls = 1\n");
  const Instance narrow({.serve_flags = {"--config", settings, "--allow-private", "127.0.0.1",
                                         "--outbound-ca", server_.authority_file()}});
  const std::string url = "adapter_config.endpoint_url=";
  narrow.must({"agent", "create", "stuck", "--adapter", "lambda", "--set", url + server_.url("/hang")});
  narrow.must({"agent", "create", "quick", "--adapter", "lambda", "--set", url + server_.url()});
  for (int i = 0; i < 10; ++i) narrow.must({"submit", "--agent", "stuck"});
  ASSERT_TRUE(await_requests(1));

  server_.set_reply(200, "answered\n", "");
  EXPECT_EQ(narrow.must({"run", "--agent", "quick"}), "answered\n");
  EXPECT_THAT(server_.requests(), SizeIs(2));
}

TEST_F(Lambda, AnAgentIsNotShownAsTakingWorkspaces) {
  make_agent("fn", server_.url());
  EXPECT_THAT(instance_.must({"agent", "show", "fn"}), Not(HasSubstr("accepts_workspaces")));
  EXPECT_EQ(instance_.json({"agent", "show", "fn"})["effective"]["accepts_workspaces"], false);
}

TEST_F(Lambda, ASecretMayNameItsHeaderAndMustBeOneLine) {
  make_authorised_agent("X-Api-Key: " + kToken);
  EXPECT_EQ(failure_of(call("fn")), "none");
  EXPECT_EQ(server_.requests().at(0)["headers"]["x-api-key"], kToken);
  EXPECT_FALSE(server_.requests().at(0)["headers"].contains("authorization"));

  instance_.must({"secret", "set", "FN_AUTH"}, "Bearer a\r\nX-Other: b");
  EXPECT_THAT(failure_of(call("fn")), fails_as("secret_unavailable", "one line"));
  EXPECT_THAT(server_.requests(), SizeIs(1));
}

TEST_F(Lambda, ACallIsRepeatedOnlyWithinMaxAttempts) {
  make_agent("fn", server_.url());
  server_.set_raw_reply("");
  EXPECT_THAT(failure_of(call("fn")), HasSubstr("may have had effects"));
  EXPECT_THAT(server_.requests(), SizeIs(1));
  EXPECT_EQ(call("fn", {"--max-attempts", "2"})["state"], "failed");
  const std::vector<Json> requests = server_.requests();
  ASSERT_THAT(requests, SizeIs(3));
  EXPECT_EQ(requests[1]["headers"]["trimus-task-id"], requests[2]["headers"]["trimus-task-id"]);
  EXPECT_NE(requests[1]["headers"]["idempotency-key"], requests[2]["headers"]["idempotency-key"]);
}

TEST_F(Lambda, ARestartRepeatsACallOnlyWithinMaxAttempts) {
  make_agent("fn", server_.url("/hang"));
  const std::string once = submit("fn");
  const std::string twice = submit("fn", {"--max-attempts", "2"});
  ASSERT_TRUE(await_requests(2));

  instance_.coordinator().kill_and_wait();
  instance_.start_coordinator();
  EXPECT_THAT(failure_of(instance_.await_end(once)),
              fails_as("endpoint_interrupted", "may have had effects"));
  ASSERT_TRUE(await_requests(3));
  EXPECT_EQ(server_.requests()[2]["headers"]["trimus-task-id"], twice);

  instance_.coordinator().signal(SIGTERM);
  EXPECT_EQ(instance_.coordinator().wait(), 0);
  instance_.start_coordinator();
  EXPECT_EQ(instance_.await_end(twice)["failure"]["reason"], "endpoint_interrupted");
  EXPECT_THAT(server_.requests(), SizeIs(3));
}

TEST_F(Lambda, OutputStreamsAndCancelAbortsTheCall) {
  make_agent("fn", server_.url("/begin"));
  const std::string task = submit("fn", {"--max-attempts", "3"});
  ASSERT_TRUE(instance_.await_output(task, "begun\n"));
  EXPECT_FALSE(server_.has_ended(0));
  instance_.must({"cancel", task});
  EXPECT_EQ(instance_.await_end(task)["state"], "cancelled");
  EXPECT_TRUE(eventually([&] { return server_.has_ended(0); }));
  EXPECT_THAT(server_.requests(), SizeIs(1));
}

TEST_F(Lambda, ASlowEndpointDelaysNobodyElse) {
  constexpr std::size_t kStuck = 20;
  make_agent("slow", server_.url("/hang"));
  make_agent("quick", server_.url());
  for (std::size_t i = 0; i < kStuck; ++i) submit("slow");
  ASSERT_TRUE(await_requests(kStuck));
  EXPECT_EQ(instance_.must({"run", "--agent", "quick"}), "hello\n");
  for (std::size_t i = 0; i < kStuck; ++i) EXPECT_FALSE(server_.has_ended(i));
}

}  // namespace
}  // namespace trimus::test
