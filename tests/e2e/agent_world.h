#pragma once

#include <memory>
#include <optional>
#include <ostream>
#include <string>

#include "shared/model/adapter.h"
#include "shared/os/unique_fd.h"
#include "tests/support/egress_subnet.h"
#include "tests/support/instance.h"
#include "tests/support/mock_model.h"
#include "tests/support/test_image.h"

namespace trimus::test {

inline constexpr const char* kProviderKey = "provider-key-for-the-mock-only";

// An adapter, and the kind of worker that runs it.
struct AgentSetup {
  Adapter adapter = Adapter::claude_sandbox;
  bool in_docker = false;
  Account account = Account::own;
};
std::ostream& operator<<(std::ostream& stream, const AgentSetup& setup);

// While it lives, this thread and the programs that it starts have only a loopback. Needs root.
class OwnNetwork {
 public:
  OwnNetwork();
  OwnNetwork(const OwnNetwork&) = delete;
  OwnNetwork& operator=(const OwnNetwork&) = delete;
  ~OwnNetwork();

 private:
  UniqueFd original_;
};

// How a task ended, and what its submitter saw.
struct AgentRun {
  std::string id;
  std::string state;
  std::string reason;  // Empty, as is the message, if it succeeded.
  std::string message;
  Json result;
  std::string out;
  std::string err;  // With the notices.
};
std::ostream& operator<<(std::ostream& stream, const AgentRun& run);

// A coordinator, a worker with the real CLIs, the mock provider, and a git repository that holds notes.txt.
class AgentWorld {
 public:
  explicit AgentWorld(AgentSetup setup, InstanceOptions options = {});

  // `options.config` may hold dotted keys, and no table. Unless `lends_key` is false it has kProviderKey.
  WorkerHost& start_worker(WorkerOptions options = {}, bool lends_key = true);

  // `config` is the task's adapter_config.
  AgentRun run(const std::string& prompt, const Json& config = Json::object(), const Arguments& flags = {});
  // Submits such a task, which no worker takes.
  std::string why_it_waits(const Json& config, const Arguments& flags = {});
  AgentRun run_in_repository(const std::string& prompt, const Json& config = Json::object());
  AgentRun reply(const AgentRun& earlier, const std::string& prompt);
  AgentRun await(const std::string& id, const std::string& company = "default");

  // The body of the latest request for a model's answer, and all such requests.
  std::string last_request() const;
  std::vector<ModelRequest> model_requests() const;
  std::string git(const Arguments& arguments, std::string_view input = {}) const;
  void write(const fs::path& name, const std::string& content) const;

  AgentCli cli() const { return cli_of(setup_.adapter).value(); }
  const fs::path& repository() const { return repository_.path(); }
  MockModel& model() { return model_; }
  const WorkerHost& worker() const { return *worker_; }
  Instance& instance() { return instance_; }

 private:
  std::string submit(const std::string& prompt, const Json& config, const Arguments& flags);

  AgentSetup setup_;
  std::unique_ptr<OwnNetwork> network_;  // For local adapters, so that no stray lookup can leave.
  std::unique_ptr<TestImage> image_;
  std::unique_ptr<EgressSubnet> subnet_;
  TemporaryDirectory repository_;
  MockModel model_;
  Instance instance_;
  WorkerHost* worker_ = nullptr;  // The latest.
};

}  // namespace trimus::test

#define SKIP_UNLESS_POSSIBLE(setup)                                                                        \
  SKIP_UNLESS_AGENT_CLIS();                                                                                \
  SKIP_UNLESS(::geteuid() == 0 || (!(setup).in_docker && isolation_of((setup).adapter) != Adapter::local), \
              "needs root");                                                                               \
  SKIP_UNLESS(!(setup).in_docker || docker_is_usable(), "needs Docker")
