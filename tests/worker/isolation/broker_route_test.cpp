// How a confined run reaches its broker, and nobody else's.

#include <unistd.h>

#include <mutex>
#include <set>

#include "tests/support/mock_model.h"
#include "tests/worker/isolation/test_worker.h"
#include "worker/broker/broker.h"
#include "worker/egress/egress.h"

namespace trimus::worker {
namespace {

using testing::HasSubstr;

class BrokerRoute : public IsolationTest {
 protected:
  std::unique_ptr<Broker> open_broker() const {
    ProvidersConfig config;
    config.anthropic.base_url = config.openai.base_url = BaseUrl::parse(model_.url());
    return Brokers(config, {{"ANTHROPIC_API_KEY", "the-real-key"}}, 1)
        .open({.api = &anthropic_api(), .company = CompanyId::initial()});
  }

  // `ask HOST` sends a model request with the broker's key.
  Launch asking(const Broker& broker, const std::string& script) {
    const std::string client = is_container(GetParam().kind) ? "wget -qO- --post-data" : "curl -fsN --data";
    Launch launch =
        shell("ask() { " + client + R"( '{"model":"m","stream":true}' --header "x-api-key: $KEY" )" +
              R"("http://$1/v1/messages" || echo unreached; }; )" + script);
    launch.environment = {{"KEY", broker.placeholder_key()}, {"BROKER", kBrokerHost}};
    launch.on_denial = [this](const Denial& denial) {
      const std::lock_guard lock(mutex_);
      denials_.insert(denial.name + " " + denial.reason);
    };
    return launch;
  }

  test::MockModel model_;
  std::mutex mutex_;
  std::set<std::string> denials_;
};
// The test keeps its account, which owns the mock's files.
INSTANTIATE_TEST_SUITE_P(, BrokerRoute,
                         testing::Values(Subject{Kind::sandbox, ::geteuid() == 0},
                                         Subject{Kind::docker_sandbox, true}),
                         testing::PrintToStringParamName());

TEST_P(BrokerRoute, NeedsNoRuleAndServesThatRunAlone) {
  const auto broker = open_broker();
  model_.script({{.text = "hello", .pause = true}});
  Launch own = asking(*broker, "ask $BROKER");
  own.broker_port = broker->port();
  TestRun started(isolation(), std::move(own));
  EXPECT_EQ(started.line(), "event: message_start");

  // A neighbour that has learnt the key and the port.
  const std::string port = std::to_string(broker->port());
  EXPECT_EQ(run(asking(*broker, "ask $BROKER; ask 127.0.0.1:" + port)).out, "unreached\nunreached\n");
  egress_->set_rules(CompanyId::initial(), RuleSet());
  model_.resume();
  EXPECT_THAT(started.finish().out, HasSubstr("message_stop"));

  ASSERT_EQ(model_.requests().size(), 1U);
  EXPECT_EQ(model_.requests().front().header("x-api-key"), "the-real-key");
  EXPECT_EQ(denials_, std::set{std::string(kBrokerHost) + " " + denial_reason::kNotAllowed});
}

TEST_P(BrokerRoute, NoRuleOrPinShadowsIt) {
  const test::MockModel impostor;
  for (const std::uint16_t port : std::array<std::uint16_t, 2>{80, 443})
    egress_config_.hosts[{Hostname::parse(kBrokerHost), port}] = {IpAddress::parse("127.0.0.1"),
                                                                  impostor.port()};
  isolation();
  egress_->set_pins(CompanyId::initial(), egress_config_.hosts);
  egress_->set_rules(CompanyId::initial(), RuleSet({EgressRule::parse(kBrokerHost)}));

  const auto broker = open_broker();
  Launch launch = asking(*broker, "ask $BROKER; ask $BROKER:443");
  launch.broker_port = broker->port();
  EXPECT_THAT(run(std::move(launch)).out, HasSubstr(test::MockModel::kGreeting));
  EXPECT_EQ(model_.requests().size(), 1U);
  EXPECT_TRUE(impostor.requests().empty());
  EXPECT_EQ(denials_, std::set{std::string(kBrokerHost) + " " + denial_reason::kPortNotAllowed});
}

}  // namespace
}  // namespace trimus::worker
