#pragma once

#include <filesystem>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "shared/os/files.h"
#include "tests/support/background_process.h"
#include "tests/support/network_namespace.h"

namespace trimus::test {

// Whom a worker runs as. A test that is not root can only be itself, which is then the ordinary user.
enum class Account { own, ordinary };
std::ostream& operator<<(std::ostream& stream, Account account);

struct WorkerOptions {
  std::string name = "worker";
  std::string config;           // worker.toml.
  bool has_config_file = true;  // Or else `join` writes one.
  Environment environment;
  std::vector<std::string> companies{"default"};
  Account account = Account::own;
  const NetworkNamespace* network = nullptr;
  // Of the host's directory. Not beneath /tmp, which a sandbox covers with its own: a file there would be
  // hidden by accident.
  std::filesystem::path parent = "/var/tmp";
};

// A host with the real trimus-worker on it, started with nothing of the test's environment.
class WorkerHost {
 public:
  explicit WorkerHost(WorkerOptions options);

  // Runs `trimus-worker ARGUMENTS` to its end.
  CommandResult call(const std::vector<std::string>& arguments) const;
  // Starts `trimus-worker run`, and returns once it is online.
  void start();
  // The same without the wait, for when the coordinator may be away.
  void launch();
  void configure(const std::string& toml) const;

  BackgroundProcess& process() const { return *process_; }
  // TRIMUS_HOME.
  std::filesystem::path home() const { return directory_.path() / "home"; }
  // The worker's account can write here.
  const std::filesystem::path& directory() const { return directory_.path(); }

 private:
  Command command(const std::vector<std::string>& arguments) const;
  bool changes_user() const;

  WorkerOptions options_;
  TemporaryDirectory directory_;
  std::filesystem::path program_;
  int starts_ = 0;
  std::unique_ptr<BackgroundProcess> process_;
};

}  // namespace trimus::test
