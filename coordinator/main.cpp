#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "coordinator/backup/commands.h"
#include "coordinator/backup/scratch_directory.h"
#include "coordinator/instance/instance.h"
#include "shared/log/log.h"
#include "shared/os/signals.h"
#include "shared/program/command_line.h"
#include "shared/program/service_manager.h"

namespace trimus::coordinator {
namespace {

// Safe at any moment: what was acknowledged is on disk, and the next start undoes what was not.
void exit_at_next_signal() {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int number : {SIGINT, SIGTERM}) {
    ::signal(number, [](int received) { ::_exit(128 + received); });
    ::sigaddset(&set, number);
  }
  ::pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

void serve(const Flags& flags) {
  const SignalQueue signals{SIGINT, SIGTERM};
  const Environment environment = current_environment();
  const Settings settings = load_settings(flags, environment);
  raise_descriptor_limit();
  ScratchDirectory::sweep(settings.directory);

  const Instance instance(settings);
  const std::string status = "listening on " + instance.url().str();
  write_all(STDOUT_FILENO, status + "\n");
  const ServiceManager manager(environment);
  manager.ready(status);
  signals.next();
  exit_at_next_signal();
  log::info("stopping; another signal ends it at once");
  manager.stopping("finishing its writes");
}

void add_serve_command(CLI::App& app, Flags& flags) {
  CLI::App& command = *app.add_subcommand("serve", "Queue tasks, and serve workers and clients");
  add_flags(command, describe_settings(), flags);
  command.footer(
      "With DATABASE_URL and TRIMUS_ENCRYPTION_KEY set, several coordinators share one PostgreSQL "
      "database.\n\n"
      "Example:\n  trimus-coordinator serve --listen 0.0.0.0:7443 --advertise trimus.example.com");
  command.callback([&flags] { run_daemon([&] { serve(flags); }); });
}

}  // namespace
}  // namespace trimus::coordinator

int main(int argc, char** argv) {
  using namespace trimus::coordinator;
  trimus::Flags serve_flags;
  BackupFlags backup_flags;
  return trimus::run_program(
      "trimus-coordinator", "Queues tasks for Trimus workers", argc, argv,
      [&](CLI::App& app) {
        add_serve_command(app, serve_flags);
        add_backup_commands(app, backup_flags);
      },
      describe_settings());
}
