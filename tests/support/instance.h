#pragma once

#include <list>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "shared/http/client.h"
#include "shared/os/files.h"
#include "tests/support/background_process.h"
#include "tests/support/postgres.h"
#include "tests/support/worker_host.h"

namespace trimus::test {

using Arguments = std::vector<std::string>;
Arguments operator+(Arguments first, const Arguments& second);

struct InstanceOptions {
  Arguments serve_flags;
  std::string listen = "127.0.0.1:0";
  const NetworkNamespace* network = nullptr;  // Of the coordinator and the client.
  Environment environment;                    // Further variables of the coordinator alone.
  std::filesystem::path parent = std::filesystem::temp_directory_path();  // Of the instance's directory.
};

// A real coordinator, its workers, and the real client signed in as the operator.
class Instance {
 public:
  explicit Instance(InstanceOptions options = {});

  // Invites and enrols a host; add_worker also starts it.
  WorkerHost& enrol_worker(WorkerOptions options = {});
  WorkerHost& add_worker(WorkerOptions options = {});

  // Starts the coordinator again, on the same port.
  void start_coordinator();
  BackgroundProcess& coordinator() const { return *coordinator_; }

  // `trimus ARGUMENTS`: to its end, to its end or throw, the same with --json, or beside the test.
  CommandResult trimus(const Arguments& arguments, std::string_view input = {}) const;
  std::string must(const Arguments& arguments, std::string_view input = {}) const;
  Json json(const Arguments& arguments) const;
  BackgroundProcess& start_trimus(const Arguments& arguments);
  Command trimus_command(const Arguments& arguments) const;

  // These take the flags of `trimus run`, and a script for sh.
  CommandResult run_script(const std::string& script, const Arguments& flags = {}) const;
  std::string submit_script(const std::string& script, const Arguments& flags = {}) const;

  // The task once it has ended.
  Json await_end(const std::string& task, const std::string& company = "default") const;
  // Whether the task's stdout came to hold the text.
  [[nodiscard]] bool await_output(const std::string& task, const std::string& text,
                                  const std::string& company = "default") const;

  // For an http::Client with the operator's token.
  http::ClientOptions api_options() const;
  const std::filesystem::path& directory() const { return directory_.path(); }
  // The coordinator's state directory.
  std::filesystem::path state() const { return directory() / "coordinator"; }

 private:
  Command command(std::string_view program, const Arguments& arguments) const;

  InstanceOptions options_;
  std::unique_ptr<Database> database_;
  TemporaryDirectory directory_;
  int starts_ = 0;
  std::unique_ptr<BackgroundProcess> coordinator_;
  std::list<WorkerHost> workers_;
  std::list<BackgroundProcess> clients_;
};

}  // namespace trimus::test
