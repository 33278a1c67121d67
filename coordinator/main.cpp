#include <sys/prctl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "coordinator/backup/commands.h"
#include "coordinator/backup/scratch_directory.h"
#include "coordinator/instance/instance.h"
#include "shared/program/command_line.h"
#include "shared/program/daemon.h"
#include "shared/log/log.h"
#include "shared/program/service_manager.h"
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
