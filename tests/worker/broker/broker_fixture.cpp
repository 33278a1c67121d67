#include "tests/worker/broker/broker_fixture.h"

#include <nlohmann/json.hpp>

#include "shared/json/document.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {

BrokerTest::BrokerTest(test::MockModel::Transport transport) : model_(transport) {
  request_.stop_run = [this](const Failure& cause) {
    const std::lock_guard lock(mutex_);
    EXPECT_FALSE(stop_cause_) << "told to stop twice";
    stop_cause_ = cause;
  };
  request_.on_notice = [this](const std::string& text) {
    const std::lock_guard lock(mutex_);
    notices_ += text + "\n";
  };
}

void BrokerTest::open(AgentCli cli, const std::string& settings) {
  broker_.reset();
  stop_cause_.reset();
  notices_.clear();
  request_.api = &api_of(provider_of(cli));
  const auto table = [&](const char* name, AgentCli user) {
    return std::string("[") + name + "]\nbase_url = '" + base_url_ + "'\n" + (user == cli ? settings : "") +
           "\n";
  };
  const Json document =
      parse_document(table("anthropic", AgentCli::claude) + table("openai", AgentCli::codex));
  broker_ =
      Brokers(ProvidersConfig::read(Field(document)), worker_environment_, companies_served_).open(request_);
}

Failure BrokerTest::refusal_to_open(AgentCli cli, const std::string& settings) {
  try {
    open(cli, settings);
    return {};
  } catch (const RunRefused& refusal) {
    return refusal.failure();
  }
}

std::string BrokerTest::url(const std::string& target) const {
  return "http://127.0.0.1:" + std::to_string(broker_->port()) + target;
}

Answer BrokerTest::curl(const std::vector<std::string>& arguments, const std::string& body) {
  std::vector<std::string> argv{"curl",          "-qsi", "--path-as-is", "-w", "%{stderr}%{http_code}",
                                "--data-binary", "@-"};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  const CommandResult result = run_command({.argv = argv, .environment = test::bare_environment()},
                                           Clock::now() + test::kPatience, body);
  return {result.status, std::stoi(result.err), result.out};
}

Answer BrokerTest::ask(const std::string& body, std::vector<std::string> arguments) const {
  arguments.insert(arguments.end(), {"-H", key_header(), url(model_path())});
  return curl(arguments, body);
}

std::unique_ptr<test::BackgroundProcess> BrokerTest::ask_in_background(const std::string& body) {
  return std::make_unique<test::BackgroundProcess>(
      Command{.argv = {"curl", "-qsN", "-d", body, "-H", key_header(), url(model_path())},
              .environment = test::bare_environment()},
      scratch_.path() / ("curl-" + std::to_string(++background_requests_)));
}

Failure BrokerTest::stop_cause() const {
  const std::lock_guard lock(mutex_);
  return stop_cause_.value_or(Failure{});
}

std::string BrokerTest::notices() const {
  const std::lock_guard lock(mutex_);
  return notices_;
}

}  // namespace trimus::worker
