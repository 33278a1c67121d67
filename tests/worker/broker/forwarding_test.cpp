// What passes through a broker in each direction, and what does not.

#include <sys/socket.h>

#include <nlohmann/json.hpp>

#include "shared/json/document.h"
#include "shared/os/io.h"
#include "shared/text/units.h"
#include "tests/support/loopback.h"
#include "tests/worker/broker/broker_fixture.h"
#include "worker/broker/key_scrubber.h"
#include "worker/broker/provider_client.h"

namespace trimus::worker {
namespace {

using test::eventually;
using testing::HasSubstr;
using testing::Not;

class Forwarding : public BrokerTest {
 protected:
  test::ModelRequest last_request() const { return model_.requests().at(model_.requests().size() - 1); }

  UniqueFd connect() const { return test::connect_to_loopback(broker_->port()); }
};

std::string request_with(const std::string& members) {
  return R"({"model":"m","store":false,)" + members + "}";
}

TEST_F(Forwarding, SwapsTheKeyAndKeepsTheRest) {
  base_url_ += "/gateway/v1/";
  open();
  model_.script({{.text = "hello", .headers = {{"request-id", "r1"}, {"set-cookie", "session=1"}}}});
  const std::string body =
      R"({"stream": true, "model": "m", "system": ")" + std::string(2 * kMiB, 'x') + "\"}";
  const Answer answer =
      curl({"-H", key_header(), "-H", "Authorization: Bearer other", "-H", "anthropic-beta: a,b", "-H",
            "Cookie: c=1", "-H", "OpenAI-Project: theirs", "-H", "Accept-Encoding: gzip", "-H",
            "X-HTTP-Method-Override: GET", "-H", "Host: elsewhere.example", "-H",
            "Transfer-Encoding: chunked", url("/v1/messages?beta=true")},
           body);
  EXPECT_EQ(answer.exit_code, 0);
  EXPECT_THAT(answer.text,
              testing::AllOf(HasSubstr("request-id: r1"), HasSubstr("hello"), Not(HasSubstr("cookie"))));

  const test::ModelRequest seen = last_request();
  EXPECT_EQ(seen.target, "/gateway/v1/messages?beta=true");
  EXPECT_TRUE(seen.body == body);
  EXPECT_EQ(seen.header("x-api-key"), kRealKey);
  EXPECT_EQ(seen.header("anthropic-beta"), "a,b");
  EXPECT_EQ(seen.header("accept-encoding"), "identity");
  EXPECT_EQ("http://" + seen.header("host"), model_.url());
  for (const char* name : {"authorization", "cookie", "openai-project", "x-http-method-override"})
    EXPECT_EQ(seen.header(name), "") << name;
}

TEST_F(Forwarding, SendsEachCredentialAsItsProviderWantsIt) {
  const struct {
    AgentCli cli;
    const char *secret, *value, *api_key, *authorization, *beta;
  } cases[] = {
      {AgentCli::claude, "ANTHROPIC_API_KEY", "company-key\n", "company-key", "", "b"},
      {AgentCli::claude, "ANTHROPIC_AUTH_TOKEN", "token", "", "Bearer token", "b"},
      {AgentCli::claude, "CLAUDE_CODE_OAUTH_TOKEN", "token", "", "Bearer token", "b,oauth-2025-04-20"},
      {AgentCli::claude, "ANTHROPIC_API_KEY", "sk-ant-oat01-x", "", "Bearer sk-ant-oat01-x",
       "b,oauth-2025-04-20"},
      {AgentCli::codex, "OPENAI_API_KEY", "company-key", "", "Bearer company-key", "b"},
  };
  for (const auto& c : cases) {
    request_.secrets = {{c.secret, c.value}};
    open(c.cli);
    curl({"-H", "Authorization: Bearer " + broker_->placeholder_key(), "-H", "anthropic-beta: b",
          url(model_path())});
    const test::ModelRequest seen = last_request();
    EXPECT_EQ(seen.header("x-api-key"), c.api_key) << c.secret;
    EXPECT_EQ(seen.header("authorization"), c.authorization) << c.secret;
    EXPECT_EQ(seen.header("anthropic-beta"), c.beta) << c.secret;
  }
}

TEST_F(Forwarding, LendsTheWorkersKeyOnlyAsConfigured) {
  companies_served_ = 2;
  const Failure refusal = refusal_to_open();
  EXPECT_EQ(refusal.reason, reason::kProviderAuth);
  for (const char* part :
       {"`trimus secret set ANTHROPIC_API_KEY`", "--any-task", "providers.anthropic.companies"})
    EXPECT_THAT(refusal.message, HasSubstr(part));
  EXPECT_EQ(refusal_to_open(AgentCli::claude, "companies = ['other']").reason, reason::kProviderAuth);
  EXPECT_EQ(refusal_to_open(AgentCli::claude, "companies = ['default']").reason, "");

  companies_served_ = 1;
  EXPECT_EQ(refusal_to_open(AgentCli::claude, "companies = []").reason, reason::kProviderAuth);
  EXPECT_THAT(refusal_to_open(AgentCli::codex, "api_key_env = 'UNSET'").message,
              HasSubstr("`trimus secret set OPENAI_API_KEY`"));
  worker_environment_["TOKEN"] = "the-token";
  open(AgentCli::claude, "auth_token_env = 'TOKEN'");
  EXPECT_EQ(broker_->credential().value, "the-token");

  request_.secrets = {{"ANTHROPIC_API_KEY", "two\nlines"}};
  EXPECT_THAT(refusal_to_open().message, testing::AllOf(HasSubstr("line break"), Not(HasSubstr("lines"))));
}

TEST(WorkersKey, IsKeptFromTheProviderIfItIsAGateways) {
  const auto refusal = [](const ProvidersConfig& config, const std::string& url) {
    const Brokers brokers(config, {{"ANTHROPIC_API_KEY", kRealKey}, {"ANTHROPIC_BASE_URL", url}}, 1);
    return brokers.missing_credential(anthropic_api(), CompanyId::initial(), {}).value_or(Failure()).message;
  };
  ProvidersConfig config;
  EXPECT_THAT(refusal(config, "https://gateway.example"), HasSubstr("providers.anthropic.base_url"));
  EXPECT_EQ(refusal(config, config.anthropic.base_url.str()), "");
  config.anthropic.base_url = BaseUrl::parse("https://gateway.example");
  EXPECT_EQ(refusal(config, "https://gateway.example"), "");
}

TEST_F(Forwarding, ServesOnlyItsOwnRunAndOnlyWhileThatLasts) {
  open();
  const std::string earlier_key = key_header();
  open();
  EXPECT_EQ(curl({url("/v1/messages")}).status, 401);
  EXPECT_EQ(curl({"-H", earlier_key, url("/v1/messages")}).status, 401);
  EXPECT_TRUE(model_.requests().empty());
  EXPECT_EQ(stop_cause().reason, "");

  model_.script({{.hang = true}});
  const auto waiting = ask_in_background();
  ASSERT_TRUE(eventually([&] { return model_.requests().size() == 1; }));
  const UniqueFd idle = connect();
  broker_->close();
  EXPECT_TRUE(eventually([&] { return model_.abandoned() == 1 && waiting->has_ended(); }));
  EXPECT_TRUE(wait_readable({idle.get()}, Clock::now() + test::kPatience));
  EXPECT_FALSE(broker_->failure());
}

TEST_F(Forwarding, ServesOnlyTheModelEndpoints) {
  for (const AgentCli cli : {AgentCli::claude, AgentCli::codex}) {
    open(cli);
    const std::string path = model_path();
    const std::string other = cli == AgentCli::claude ? "/v1/responses" : "/v1/messages";
    for (const std::string& target :
         std::vector<std::string>{other, "/v1/files", "/v1/batches", "/v1/organizations/api_keys",
                                  path + "/batches", path + "/resp_1", path + "/", path + "/../files",
                                  "/v1/files/.." + path, path + "%2f..%2ffiles", "/" + path, path + ";x"}) {
      EXPECT_EQ(curl({"-H", key_header(), url(target)}).status, 404) << target;
    }
    for (const char* method : {"GET", "PUT", "DELETE", "CONNECT"})
      EXPECT_EQ(ask(kSimpleRequest, {"-X", method}).status, 404) << method;
    EXPECT_EQ(ask(kSimpleRequest, {"--request-target", model_.url() + path}).status, 404);
  }
  EXPECT_TRUE(model_.requests().empty());
  open();
  EXPECT_EQ(curl({"-H", key_header(), url("/v1/messages/count_tokens")}).status, 200);
}

TEST_F(Forwarding, RefusesWhatItCannotCheck) {
  open();
  EXPECT_EQ(ask(kSimpleRequest, {"-H", "Upgrade: websocket", "-H", "Connection: upgrade"}).status, 400);
  EXPECT_EQ(ask(kSimpleRequest, {"-H", "X-Note: a%0d%0aX-Injected: 1"}).status, 400);
  EXPECT_EQ(ask(kSimpleRequest, {"-H", "Content-Encoding: gzip"}).status, 415);
  for (const char* body : {"", "nonsense", "[]", "{}", R"({"model":"m","tools":[{"type":"x"}],"tools":[]})"})
    EXPECT_EQ(ask(body).status, 400) << body;

  const std::string huge = request_with(R"("system":")" + std::string(32 * kMiB, 'x') + "\"");
  EXPECT_EQ(ask(huge).status, 413);
  EXPECT_EQ(ask(huge, {"-H", "Transfer-Encoding: chunked"}).status, 413);
  std::string zeros;
  for (int i = 0; i < 1'000'000; ++i) zeros += "0,";
  EXPECT_EQ(ask(request_with(R"("x":[)" + zeros + "0]")).status, 413);
  EXPECT_TRUE(model_.requests().empty());
  EXPECT_EQ(ask(request_with(R"("x":"\")" + zeros + "\"")).status, 200);
}

TEST_F(Forwarding, IdleConnectionsAreDroppedToMakeRoom) {
  open();
  std::vector<UniqueFd> idle(100);
  for (UniqueFd& socket : idle) socket = connect();
  EXPECT_TRUE(wait_readable({idle.front().get()}, Clock::now() + std::chrono::seconds(8)));
  EXPECT_TRUE(eventually([&] { return ask().status == 200; }));
}

TEST_F(Forwarding, KeepsTheProviderOffTheNetworkUnlessAllowed) {
  const std::pair<AgentCli, const char*> cases[] = {
      {AgentCli::claude, R"("tools":[{"type":"web_search_20250305","name":"web_search"}])"},
      {AgentCli::claude, R"("tools":[{"type":"a_future_tool"}])"},
      {AgentCli::claude, R"("mcp_servers":[{"type":"url","url":"https://a.example"}])"},
      {AgentCli::claude,
       R"("messages":[{"content":[{"content":[{"source":{"type":"url","url":"https://a.example"}}]}]}])"},
      {AgentCli::codex, R"("input":[{"content":[{"type":"input_image","image_url":"https://a.example"}]}])"},
      {AgentCli::codex, R"("input":[{"output":[{"type":"input_file","file_url":"https://a.example"}]}])"},
  };
  for (const auto& [cli, members] : cases) {
    open(cli);
    EXPECT_EQ(ask(request_with(members)).status, 400) << members;
    EXPECT_THAT(notices(), HasSubstr("allow_server_tools"));
    open(cli, "allow_server_tools = true");
    EXPECT_EQ(ask(request_with(members)).status, 200) << members;
  }
  EXPECT_EQ(model_.requests().size(), std::size(cases));
}

TEST_F(Forwarding, LeavesTheRunsOwnToolsAndDataAlone) {
  const std::pair<AgentCli, const char*> cases[] = {
      {AgentCli::claude, R"("tools":[{"name":"t","input_schema":{"properties":{"file_id":1,"a_url":1}}}])"},
      {AgentCli::claude, R"("messages":[{"content":[{"input":{"source":{"type":"url"},"tools":1}}]}])"},
      {AgentCli::claude, R"("messages":[{"content":[{"source":{"type":"base64","data":"AA=="}}]}])"},
      {AgentCli::codex, R"("input":[{"content":[{"image_url":"data:image/png;base64,AA=="}]}])"},
      {AgentCli::codex,
       R"("previous_response_id":null,"tools":[{"type":"function","parameters":{"a_url":1}}])"},
  };
  for (const auto& [cli, members] : cases) {
    open(cli);
    EXPECT_EQ(ask(request_with(members)).status, 200) << members;
    EXPECT_EQ(last_request().body, request_with(members));
  }
}

TEST_F(Forwarding, TakesHostedToolsOutOfAnOpenAiRequestAndStoresNothing) {
  const std::string body = R"({"model":"m","tools":[{"type":"web_search"},{"type":"function"}],
      "input":[{"type":"additional_tools","tools":[{"type":"mcp","server_url":"https://a.example"}]}]})";
  open(AgentCli::codex);
  ask(body);
  EXPECT_EQ(parse_json(last_request().body), parse_json(R"({"model":"m","store":false,
      "tools":[{"type":"function"}],"input":[{"type":"additional_tools","tools":[]}]})"));
  EXPECT_THAT(notices(), HasSubstr("\"web_search\""));

  open(AgentCli::codex, "allow_server_tools = true");
  ask(body);
  EXPECT_THAT(last_request().body, HasSubstr("web_search"));
}

TEST_F(Forwarding, NeverReachesWhatTheAccountHasStored) {
  open(AgentCli::codex, "allow_server_tools = true");
  for (const char* members :
       {R"("previous_response_id":"resp_1")", R"("conversation":"conv_1")", R"("background":true)",
        R"("input":[{"type":"item_reference","id":"msg_1"}])", R"("input":[{"id":"msg_1"}])",
        R"("input":[{"content":[{"file_id":"file_1"}]}])", R"("tools":[{"vector_store_ids":["vs_1"]}])"}) {
    EXPECT_THAT(ask(request_with(members)).text, HasSubstr("stored in the provider's account")) << members;
  }
  EXPECT_TRUE(model_.requests().empty());
}

TEST_F(Forwarding, StreamsAReplyBeforeItHasEnded) {
  open();
  model_.script({{.text = "first words", .pause = true}});
  const auto client = ask_in_background();
  EXPECT_TRUE(eventually([&] { return client->out().find("first words") != std::string::npos; }));
  model_.resume();
  EXPECT_EQ(client->wait(), 0);
  EXPECT_THAT(client->out(), HasSubstr("message_stop"));
}

TEST_F(Forwarding, AnErrorThatRepeatsTheProvidersAddressReachesTheRunWithoutIt) {
  open();
  model_.script({{.text = "Cannot POST " + model_.url() + "/v1/messages", .status = 404}});
  EXPECT_THAT(ask().text, HasSubstr("Cannot POST [redacted]/v1/messages"));
}

TEST_F(Forwarding, TheKeyNeverComesBack) {
  const std::string echo = std::string("your key is ") + kRealKey + ".";
  for (const int status : {0, 400, 403, 429, 500}) {
    open(AgentCli::claude, "patience = 0");
    model_.script(
        {{.text = echo, .status = status, .headers = {{"x-echo", echo}, {kRealKey, "1"}}, .dribble = true}});
    std::string all = ask().text;
    EXPECT_THAT(all, Not(HasSubstr(model_.url()))) << "whoever reads the run's output would see it";
    all += broker_->failure().value_or(Failure{}).message;
    EXPECT_THAT(all, HasSubstr("your key is [redacted].")) << status;
    EXPECT_THAT(all, Not(HasSubstr(kRealKey))) << status;
  }
}

TEST(KeyScrubber, FindsTheKeyWhereverTheStreamIsCut) {
  const std::string text = "ababab-key! abab-ke abab-key";
  for (std::size_t cut = 0; cut <= text.size(); ++cut) {
    KeyScrubber scrubber(std::vector<std::string>{"abab-key", "key-of-a-gateway"});
    std::string clean = scrubber.feed(text.substr(0, cut));
    clean += scrubber.feed(text.substr(cut));
    EXPECT_EQ(clean + scrubber.finish(), "ab[redacted]! abab-ke [redacted]") << cut;
  }
}

TEST_F(Forwarding, FollowsNoRedirect) {
  open();
  model_.script({{.status = 307, .headers = {{"location", model_.url() + "/elsewhere"}}}});
  const Answer answer = ask();
  EXPECT_EQ(answer.status, 502);
  EXPECT_THAT(answer.text, Not(HasSubstr("/elsewhere")));
  EXPECT_EQ(model_.requests().size(), 1U);
  EXPECT_THAT(stop_cause().message, HasSubstr("providers.anthropic.base_url"));
}

class OverTls : public BrokerTest {
 protected:
  OverTls() : BrokerTest(test::MockModel::Transport::tls) {}
  std::string ca_file() const { return "ca_file = '" + model_.authority_file().string() + "'"; }
};

TEST_F(OverTls, SendsTheKeyOnlyToAProviderItCanVerify) {
  open();
  EXPECT_EQ(ask().status, 502);
  EXPECT_EQ(stop_cause().reason, reason::kProviderUnavailable);
  EXPECT_THAT(stop_cause().message, HasSubstr("unknown authority"));

  base_url_ = "https://127.0.0.1:" + std::to_string(model_.port());
  open(AgentCli::claude, ca_file());
  EXPECT_THAT(ask().text, Not(HasSubstr(base_url_)));
  EXPECT_THAT(stop_cause().message, HasSubstr("for another name"));
  EXPECT_TRUE(model_.requests().empty());

  base_url_ = model_.url();
  open(AgentCli::claude, ca_file());
  for (int i = 0; i < 2; ++i) EXPECT_THAT(ask().text, HasSubstr(test::MockModel::kGreeting));
}

TEST_F(OverTls, TunnelsThroughAProxyWhichAloneGetsItsPassword) {
  base_url_ = "https://model.example";
  worker_environment_["HTTPS_PROXY"] = "http://me:p%40ss@127.0.0.1:" + std::to_string(model_.port());
  open(AgentCli::claude, ca_file());
  EXPECT_EQ(ask().status, 200);
  const auto seen = model_.requests();
  ASSERT_EQ(seen.size(), 2U);
  EXPECT_EQ(seen[0].target, "model.example:443");
  EXPECT_EQ(seen[0].header("proxy-authorization"), "Basic bWU6cEBzcw==");
  EXPECT_EQ(seen[0].header("x-api-key"), "");
  EXPECT_EQ(seen[1].header("proxy-authorization"), "");
  EXPECT_EQ(seen[1].header("x-api-key"), kRealKey);
}

TEST(ProxyChoice, HonoursNoProxy) {
  const auto is_proxied = [](const char* url, const char* exemptions) {
    return proxy_for(BaseUrl::parse(url), {{"https_proxy", "proxy.example:3128"}, {"NO_PROXY", exemptions}})
        .has_value();
  };
  for (const char* exemptions : {"*", "a.example", "x, .a.example", "*.A.example", "api.a.example:443"})
    EXPECT_FALSE(is_proxied("https://api.a.example", exemptions)) << exemptions;
  for (const char* exemptions : {"", "pi.a.example", "api.a.example:8443", "api"})
    EXPECT_TRUE(is_proxied("https://api.a.example", exemptions)) << exemptions;
  for (const char* url : {"http://a.example", "https://localhost", "https://127.0.0.1:8443", "https://[::1]"})
    EXPECT_FALSE(is_proxied(url, "")) << url;
  EXPECT_THAT(test::complaint_of([] {
                proxy_for(BaseUrl::parse("https://a.example"),
                          {{"HTTPS_PROXY", "socks5://me:hidden@a.example"}});
              }),
              testing::AllOf(HasSubstr("HTTPS_PROXY"), Not(HasSubstr("hidden"))));
}

TEST(ProviderSettings, NameTheKeyAtFault) {
  const std::pair<const char*, const char*> cases[] = {
      {"antropic = {}", "anthropic"},
      {"openai.base_url = 'a.example'", "openai.base_url: must start with"},
      {"openai.base_url = 'https://me:pw@a.example'", "no login"},
      {"openai.api_key_env = 'sk-123'", "not the key itself"},
      {"openai.timeout = 0", "openai.timeout"},
      {"openai.ca_file = 'ca.pem'", "absolute path"},
      {"openai.prices.m = { input = 1 }", "output"},
      {"openai.prices.m = { input = -1, output = 1 }", "input"},
  };
  for (const auto& [toml, complaint] : cases) {
    const Json document = parse_document(toml);
    EXPECT_THAT(test::complaint_of([&] { ProvidersConfig::read(Field(document)); }), HasSubstr(complaint));
  }
  const Json document = parse_document("anthropic.auth_token_env = 'MINE'");
  EXPECT_THAT(
      ProvidersConfig::read(Field(document)).key_variables(),
      testing::IsSupersetOf({"MINE", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY"}));
}

}  // namespace
}  // namespace trimus::worker
