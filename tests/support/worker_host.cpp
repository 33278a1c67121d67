#include "tests/support/worker_host.h"

#include "shared/model/adapter.h"
#include "shared/os/system_error.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

// In the range that distributions leave unassigned, so it owns nothing on the machine.
constexpr uid_t kOrdinaryUser = 65'100;

}  // namespace

std::ostream& operator<<(std::ostream& stream, Account account) {
  return stream << (account == Account::own ? "Root" : "OrdinaryUser");
}

WorkerHost::WorkerHost(WorkerOptions options)
    : options_(std::move(options)), directory_(options_.parent), program_(product_program("trimus-worker")) {
  fs::create_directory(home());
  if (options_.has_config_file) configure(options_.config);
  if (!changes_user()) return;
  // The checkout may lie where that user cannot look.
  fs::copy_file(program_, directory() / "trimus-worker");
  program_ = directory() / "trimus-worker";
  for (const fs::path& path : {directory(), home()}) {
    checked(::chown(path.c_str(), kOrdinaryUser, kOrdinaryUser), "hand over", path.native());
  }
}

bool WorkerHost::changes_user() const { return options_.account == Account::ordinary && ::geteuid() == 0; }

void WorkerHost::configure(const std::string& toml) const {
  // Left to itself, a worker would look for the machine's own agent CLIs.
  std::string unused;
  for (const AgentCli each : agent_clis()) {
    const std::string cli(to_string(each));
    const bool is_set = toml.find(cli + ".command") != toml.npos || toml.find("[" + cli + "]") != toml.npos ||
                        toml.find(cli + " = {") != toml.npos;
    if (!is_set) unused += cli + ".command = '/nonexistent'\n";
  }
  replace_file(home() / "worker.toml", unused + toml, 0644);
}

Command WorkerHost::command(const std::vector<std::string>& arguments) const {
  Command command{.environment = options_.environment, .directory = directory()};
  command.environment.merge(bare_environment());
  command.environment["TRIMUS_HOME"] = home();
  command.environment["HOME"] = directory();
  if (changes_user()) {
    const std::string id = std::to_string(kOrdinaryUser);
    command.argv = {"setpriv", "--reuid", id, "--regid", id, "--clear-groups", "--"};
  }
  command.argv.push_back(program_);
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  if (options_.network != nullptr) command.argv = options_.network->enter(command.argv);
  return command;
}

CommandResult WorkerHost::call(const std::vector<std::string>& arguments) const {
  return run_command(command(arguments), Clock::now() + 2 * kPatience);
}

void WorkerHost::start() {
  launch();
  process_->await_line("online as ");
}

void WorkerHost::launch() {
  process_.reset();
  process_ = std::make_unique<BackgroundProcess>(
      command({"run"}), directory() / (options_.name + "." + std::to_string(++starts_)));
}

}  // namespace trimus::test
