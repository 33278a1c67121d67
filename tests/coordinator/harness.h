#pragma once

#include <future>
#include <nlohmann/json.hpp>

#include "coordinator/instance/instance.h"
#include "tests/coordinator/test_store.h"
#include "tests/support/expectations.h"
#include "tests/support/worker_calls.h"

namespace trimus::coordinator {

inline const std::string kTasks = "/v1/companies/default/tasks";
inline const std::string kEgress = "/v1/companies/default/egress";

// How a call ended. The status is 200 if it was not refused.
struct Verdict {
  int status = 200;
  std::string code;
  std::string message;
};
Verdict verdict_of(const std::function<void()>& call);

// A long poll, made on another thread, that is expected to be held and then woken.
template <class Call>
class HeldPoll {
 public:
  explicit HeldPoll(Call call) : reply_(std::async(std::launch::async, std::move(call))) {
    EXPECT_EQ(reply_.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout)
        << "it was not held";
  }

  // The polls last 40 s or more, so a reply within 30 was not a timeout's.
  auto get() {
    EXPECT_EQ(reply_.wait_for(std::chrono::seconds(30)), std::future_status::ready) << "it was not woken";
    return reply_.get();
  }

 private:
  std::future<std::invoke_result_t<Call>> reply_;
};

// A task that runs `true`, with these fields merged in.
Json task_with(const Json& fields = Json::object());
std::string id_of(const Json& object);
// One member of each item.
Json column(const Json& items, const std::string& key);
HostProfile sandbox_host(TagSet tags = {}, int slots = 1);
Outcome exited(int code);

// A real coordinator on loopback, in a directory of its own.
class TestCoordinator {
  TemporaryDirectory directory_;

 public:
  explicit TestCoordinator(const std::function<void(Settings&)>& adjust = {});

  void start();
  void stop() { instance_.reset(); }
  void restart();

  http::ClientOptions options(const std::string& token = {},
                              std::optional<http::TlsIdentity> identity = {}) const;
  http::Client& as_operator() { return *operator_; }
  // A new token, with its secret.
  Json make_token(const std::string& role, const std::string& company = "default");
  http::Client connect_as(const std::string& role, const std::string& company = "default");
  // Gives the new task's id.
  std::string submit(const Json& fields = Json::object());
  Json show(const std::string& task) { return operator_->get(kTasks + "/" + task); }
  // Follows the cursor to the end, `limit` items at a time.
  Json list(const std::string& path, http::Query query = {}, int limit = 100);

  Json profile() const;
  fs::path file(const char* name) const { return settings.directory / name; }
  std::string dump() const { return dump_store(store.connect()); }

  const TestStore store{directory_.path() / "state" / kStoreFile};
  Settings settings;

 private:
  std::optional<Instance> instance_;
  std::optional<http::Client> operator_;
};

// Speaks the worker's side of the protocol. Each call has its own connection, so any thread may make one.
class TestWorker {
 public:
  // Joins, and says hello.
  TestWorker(TestCoordinator& coordinator, const std::string& name, HostProfile profile = sandbox_host(),
             const std::vector<std::string>& companies = {"default"});

  // The same process, calling another coordinator of the instance.
  TestWorker at(TestCoordinator& other) const;

  protocol::HelloReply hello();
  std::optional<protocol::Offer> claim(std::chrono::seconds wait = {}) const;
  protocol::Assignment confirm(const protocol::Offer& offer, const RunId& run) const;
  // Claims and confirms a task that is waiting.
  RunId start_next() const;
  std::uint64_t report(const RunId& run, std::vector<LogChunk> chunks, std::optional<Outcome> outcome = {},
                       std::vector<DenialTally> denials = {}) const;
  protocol::SyncReply heartbeat(std::set<RunId> runs = {}) const;
  protocol::SyncReply sync(const protocol::Sync& call) const;
  Json post(const char* path, const Json& body) const;

  http::TlsIdentity identity;
  SessionId session = SessionId::generate();
  std::string boot_id;
  protocol::PolicyVersions policies;

 private:
  TestCoordinator* coordinator_;
  HostProfile profile_;
};

}  // namespace trimus::coordinator
