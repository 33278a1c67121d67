#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "shared/os/child_process.h"
#include "tests/support/expectations.h"
#include "tests/support/mock_model.h"
#include "worker/broker/broker.h"

namespace trimus::worker {

inline constexpr const char* kRealKey = "sk-dummy-real-key-0123456789";
inline constexpr const char* kSimpleRequest = R"({"model":"m","stream":true,"store":false})";

// What curl got.
struct Answer {
  int exit_code = 0;
  int status = 0;
  std::string text;  // Headers, then body.
};

// A real broker before the mock model. The members may be changed before open().
class BrokerTest : public testing::Test {
 protected:
  explicit BrokerTest(test::MockModel::Transport transport = test::MockModel::Transport::plain);

  // `settings` are further lines of the CLI's provider table. Replaces the previous broker.
  void open(AgentCli cli = AgentCli::claude, const std::string& settings = "");
  // What open() throws, or an empty failure.
  Failure refusal_to_open(AgentCli cli = AgentCli::claude, const std::string& settings = "");

  std::string url(const std::string& target) const;
  std::string model_path() const {
    return request_.api == &anthropic_api() ? "/v1/messages" : "/v1/responses";
  }
  // With no key, and `body` as it is.
  static Answer curl(const std::vector<std::string>& arguments, const std::string& body = kSimpleRequest);
  // With the placeholder, to the CLI's model endpoint.
  Answer ask(const std::string& body = kSimpleRequest, std::vector<std::string> arguments = {}) const;
  std::unique_ptr<test::BackgroundProcess> ask_in_background(const std::string& body = kSimpleRequest);

  std::string key_header() const { return "x-api-key: " + broker_->placeholder_key(); }
  // Empty unless the run was told to stop.
  Failure stop_cause() const;
  std::string notices() const;

  test::MockModel model_;
  std::string base_url_ = model_.url();
  Environment worker_environment_{{"ANTHROPIC_API_KEY", kRealKey}, {"OPENAI_API_KEY", kRealKey}};
  std::size_t companies_served_ = 1;
  BrokerRequest request_{
      .api = &anthropic_api(), .company = CompanyId::initial(), .models = {.patterns = {"*"}}};
  TemporaryDirectory scratch_;

 private:
  int background_requests_ = 0;
  mutable std::mutex mutex_;
  std::optional<Failure> stop_cause_;
  std::string notices_;

 protected:
  std::unique_ptr<Broker> broker_;  // Last, since it calls back.
};

}  // namespace trimus::worker
