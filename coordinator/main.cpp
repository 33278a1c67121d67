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

// CLI11's own reading of an optional would take an empty value for none.
void add_path(CLI::App& command, const char* flag, const char* type, std::optional<std::string>& path,
              const char* help) {
  command.add_option_function<std::string>(
             flag, [&path](const std::string& text) { path = text; }, help)
      ->type_name(type);
}

void add_common_flags(CLI::App& command, BackupFlags& flags, const char* file_help = nullptr) {
  if (file_help != nullptr)
    command.add_option("BACKUP", flags.file, file_help)->type_name("FILE")->required();
  add_path(command, "--dir", "DIR", flags.directory,
           "The state directory (default: TRIMUS_HOME/coordinator)");
  command.add_flag("--json", flags.json, "Print JSON");
}

void add_backup_commands(CLI::App& app, BackupFlags& flags) {
  CLI::App* command = app.add_subcommand("backup", "Write the store, running or not, to one encrypted file");
  add_common_flags(*command, flags, "The file to write, or a directory for one named for the time");
  add_path(*command, "--scratch-dir", "DIR", flags.scratch_parent,
           "Where the store is copied, in the clear, before it is sealed (default: the state directory)");
  command->footer(
      "The key is not in the backup: keep DIR/encryption.key, or TRIMUS_ENCRYPTION_KEY, apart from it.\n\n"
      "Example:\n  trimus-coordinator backup --dir /var/lib/trimus /var/backups/trimus/");
  command->callback([&flags] { run_backup(flags); });

  command = app.add_subcommand("restore", "Put a backup in the directory of a stopped or new coordinator");
  add_common_flags(*command, flags, "What `backup` wrote");
  add_path(*command, "--key-file", "FILE", flags.key_file,
           "The backup's key (default: TRIMUS_ENCRYPTION_KEY, else DIR/encryption.key)");
  command->add_flag("--replace", flags.replace, "Set an existing store aside, and keep its revocations");
  CLI::Option* resume =
      command->add_flag("--resume-unfinished", flags.resume_unfinished,
                        "Let the backup's unfinished tasks start, although they may have run since");
  command
      ->add_flag("--cancel-unfinished", flags.cancel_unfinished,
                 "Cancel all of the backup's queued and running tasks")
      ->excludes(resume);
  command->add_flag("--check", flags.check, "Only check the backup and the key");
  command->footer(
      "Example:\n  trimus-coordinator restore --dir /var/lib/trimus --key-file encryption.key trimus.backup");
  command->callback([&flags] { run_restore(flags); });

  command =
      app.add_subcommand("migrate", "Move a stopped coordinator's store into the database at DATABASE_URL");
  add_common_flags(*command, flags);
  command->footer(
      "Example:\n  DATABASE_URL=postgres://trimus@db.example.com/trimus trimus-coordinator migrate --dir "
      "/var/lib/trimus");
  command->callback([&flags] { run_migrate(flags); });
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
