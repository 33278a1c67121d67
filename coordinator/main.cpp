#include <sys/prctl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "coordinator/backup/reports.h"
#include "coordinator/backup/scratch_directory.h"
#include "coordinator/instance/instance.h"
#include "shared/command_line.h"
#include "shared/daemon.h"
#include "shared/log.h"
#include "shared/os/service_manager.h"
#include "shared/os/signals.h"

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

// Since Linux 6.17, a process's sleeping threads share a table that is sized by the number of cores, and each
// wake-up walks one of its chains. Here thousands sleep on few cores. Older kernels refuse, and need nothing.
void widen_futex_table() {
  constexpr int kFutexHash = 78;  // PR_FUTEX_HASH, which older headers lack.
  constexpr unsigned long kSetSlots = 1;
  constexpr unsigned long kSlots = 8192;
  ::prctl(kFutexHash, kSetSlots, kSlots, 0UL, 0UL);
}

void serve(const ServeFlags& flags) {
  const SignalQueue signals{SIGINT, SIGTERM};
  const Environment environment = current_environment();
  const Settings settings = load_settings(flags, environment);
  raise_descriptor_limit();
  widen_futex_table();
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

void add_serve_command(CLI::App& app, ServeFlags& flags) {
  CLI::App& command = *app.add_subcommand("serve", "Queue tasks, and serve workers and clients");
  const auto option = [&](const char* name, const char* type, std::optional<std::string>& value,
                          const char* help) {
    command.add_option_function<std::string>(
               name, [&value](const std::string& text) { value = text; }, help)
        ->type_name(type);
  };
  option("--dir", "DIR", flags.directory, "Where the store and keys are (default: TRIMUS_HOME/coordinator)");
  option("--listen", "ADDR", flags.listen, "Default 127.0.0.1:7443. Port 0 picks a free one");
  command.add_option("--advertise", flags.advertise, "A name that others dial. Invitations carry the first")
      ->type_name("NAME[:PORT]")
      ->allow_extra_args(false);
  option("--lease-seconds", "N", flags.lease, "How long a run's worker may be silent (default: 120)");
  option("--lost-after-seconds", "N", flags.lost_after, "The same for a task's last attempt (default: 1800)");
  option("--certificate-seconds", "N", flags.certificate_lifetime,
         "How long certificates last (default: 24h)");
  option("--certificate-grace-seconds", "N", flags.certificate_grace,
         "How long after its expiry a worker may renew one (default: 30d)");
  command.add_option("--allow-private", flags.allow_private, "A private host or range that it may call")
      ->type_name("TARGET")
      ->allow_extra_args(false);
  command.add_option("--allow-http", flags.allow_http, "A host or range that it may call without TLS")
      ->type_name("TARGET")
      ->allow_extra_args(false);
  option("--outbound-ca", "FILE", flags.outbound_ca,
         "Authorities to trust in its calls, beside the system's");
  option("--console-listen", "ADDR", flags.console_listen,
         "The console in plain HTTP, on loopback only, or `off` (default: a free port of 127.0.0.1)");
  option("--public-listen", "ADDR", flags.public_listen, "Also serve browsers and A2A clients here");
  option("--public-url", "URL", flags.public_url, "What they dial. Links and agent cards carry it");
  option("--public-cert", "FILE", flags.public_certificate, "Its certificate chain, reread when it changes");
  option("--public-key", "FILE", flags.public_key, "Its private key");
  option("--config", "FILE", flags.config,
         "Settings and limits (default: DIR/coordinator.toml, if it exists)");
  command.footer(
      "With DATABASE_URL and TRIMUS_ENCRYPTION_KEY set, several coordinators share one PostgreSQL "
      "database.\n\n"
      "Example:\n  trimus-coordinator serve --listen 0.0.0.0:7443 --advertise trimus.example.com");
  command.callback([&flags] { run_daemon([&] { serve(flags); }); });
}

// The flags of `backup`, `restore` and `migrate`, as they were typed.
struct BackupFlags {
  std::string file;
  std::optional<std::string> directory;
  std::optional<std::string> key_file;
  std::optional<fs::path> scratch_parent;
  bool replace = false;
  bool cancel_unfinished = false;
  bool check = false;
  bool json = false;
};

void run_backup(const BackupFlags& flags) {
  const Environment environment = current_environment();
  report_backup(
      back_up(state_directory_path(flags.directory, environment), variable(environment, kKeyVariable),
              flags.file, flags.scratch_parent, variable(environment, kDatabaseVariable)),
      flags.json);
}

void run_restore(const BackupFlags& flags) {
  const Environment environment = current_environment();
  const RestoreRequest request{.file = flags.file,
                               .directory = state_directory_path(flags.directory, environment),
                               .key_file = flags.key_file,
                               .given_key = variable(environment, kKeyVariable),
                               .replace = flags.replace,
                               .cancel_unfinished = flags.cancel_unfinished,
                               .database_url = variable(environment, kDatabaseVariable)};
  if (flags.check) return report_check(check_backup(request), flags.json);
  report_restore(restore(request), flags.json);
}

void run_migrate(const BackupFlags& flags) {
  const Environment environment = current_environment();
  report_migration(
      migrate_to_postgres(state_directory_path(flags.directory, environment),
                          variable(environment, kKeyVariable), variable(environment, kDatabaseVariable)),
      flags.json);
}

void add_common_flags(CLI::App& command, BackupFlags& flags, const char* file_help = nullptr) {
  if (file_help != nullptr)
    command.add_option("BACKUP", flags.file, file_help)->type_name("FILE")->required();
  command
      .add_option_function<std::string>(
          "--dir", [&flags](const std::string& text) { flags.directory = text; },
          "The state directory (default: TRIMUS_HOME/coordinator)")
      ->type_name("DIR");
  command.add_flag("--json", flags.json, "Print JSON");
}

void add_backup_commands(CLI::App& app, BackupFlags& flags) {
  CLI::App* command = app.add_subcommand("backup", "Write the store, running or not, to one encrypted file");
  add_common_flags(*command, flags, "The file to write, or a directory for one named for the time");
  command
      ->add_option_function<std::string>(
          "--scratch-dir", [&flags](const std::string& text) { flags.scratch_parent = text; },
          "Where the store is copied, in the clear, before it is sealed (default: the state directory)")
      ->type_name("DIR");
  command->footer(
      "The key is not in the backup: keep DIR/encryption.key, or TRIMUS_ENCRYPTION_KEY, apart from it.\n\n"
      "Example:\n  trimus-coordinator backup --dir /var/lib/trimus /var/backups/trimus/");
  command->callback([&flags] { run_backup(flags); });

  command = app.add_subcommand("restore", "Put a backup in the directory of a stopped or new coordinator");
  add_common_flags(*command, flags, "What `backup` wrote");
  command
      ->add_option_function<std::string>(
          "--key-file", [&flags](const std::string& text) { flags.key_file = text; },
          "The backup's key (default: TRIMUS_ENCRYPTION_KEY, else DIR/encryption.key)")
      ->type_name("FILE");
  command->add_flag("--replace", flags.replace, "Set an existing store aside, and keep its revocations");
  command->add_flag("--cancel-unfinished", flags.cancel_unfinished,
                    "Cancel the backup's queued and running tasks, which may have run since");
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
  ServeFlags serve_flags;
  BackupFlags backup_flags;
  return trimus::run_program("trimus-coordinator", "Queues tasks for Trimus workers", argc, argv,
                             [&](CLI::App& app) {
                               add_serve_command(app, serve_flags);
                               add_backup_commands(app, backup_flags);
                             });
}
