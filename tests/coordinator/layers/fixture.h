#pragma once

#include "tests/coordinator/stored_files.h"

// Tasks that name stored files. To a coordinator a layer is any bytes, so here each is a word.
namespace trimus::coordinator {

inline const std::string kCompany = "/v1/companies/default";
inline const std::string kRepository = "https://git.example/app.git";

Json digests_of(const std::vector<std::string>& contents);
// Uploads them, and gives a task's fields that name them.
Json with_layers(http::Client& client, const std::vector<std::string>& layers,
                 const std::vector<std::string>& history = {});
Json starting_from(const std::string& task);
std::string download(http::Client& client, const std::string& path, const http::Query& query = {});

testing::Matcher<Verdict> IsRefused(int status,
                                    const std::string& words);  // NOLINT(readability-identifier-naming)
void PrintTo(const Verdict& verdict, std::ostream* out);        // NOLINT(readability-identifier-naming)

// A run that a test's worker holds.
class HeldRun {
 public:
  // Waits for a task.
  HeldRun(TestCoordinator& coordinator, const TestWorker& worker);

  const protocol::Assignment& given() const { return given_; }
  Json workspace() const { return parse_json(given_.spec).at("workspace"); }
  // The stored file that should have this content.
  std::string fetch(const std::string& content);
  void store(const std::string& kind, const std::string& bytes);
  void finish(RunResult result = {});
  // Stores a patch and these changes, and finishes.
  void leave(const std::string& changes, RunResult result = {});

 private:
  const TestWorker& worker_;
  http::Client client_;
  const RunId id_ = RunId::generate();
  const protocol::Assignment given_;
};

class TaskFiles : public testing::Test {
 protected:
  http::Client& admin() { return coordinator_.as_operator(); }
  HeldRun next_run() { return {coordinator_, worker_}; }
  static std::string submit(http::Client& client, const Json& fields) {
    return id_of(client.post(kTasks, task_with(fields)));
  }
  static Verdict submission(http::Client& client, const Json& fields) {
    return verdict_of([&] { submit(client, fields); });
  }
  static std::string act(http::Client& client, const std::string& task, const std::string& action,
                         const Json& body = Json::object()) {
    return id_of(client.post(kTasks + "/" + task + "/" + action, body));
  }
  void allow_repository() { admin().post(kEgress + "/rules", {{"rules", Json::array({"git.example"})}}); }
  void set_secret(bool any_task, bool allow_push) {
    admin().post(kCompany + "/secrets",
                 {{"name", "GIT"}, {"value", "a token"}, {"any_task", any_task}, {"allow_push", allow_push}});
  }

  TestCoordinator coordinator_;
  TestWorker worker_{coordinator_, "ours", sandbox_host({}, 8)};
  http::Client alice_ = coordinator_.connect_as("member");
  http::Client bob_ = coordinator_.connect_as("member");
};

}  // namespace trimus::coordinator
