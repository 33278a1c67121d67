#include <malloc.h>

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "certs/trust.h"
#include "shared/log/log.h"
#include "shared/log/log_subject.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/program/command_line.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/daemon/daemon.h"
#include "worker/doctor/doctor_command.h"
#include "worker/host/enrolment.h"
#include "worker/isolation/processes.h"
#include "worker/settings/sized_config.h"

namespace trimus::worker {
namespace {

// The arguments of `trimus-worker join`, as typed.
struct JoinFlags {
  std::string url;
  std::string fingerprint;
  std::string secret;
  std::string name;
  bool force = false;
};

std::string read_join_line() {
  if (::isatty(STDIN_FILENO) == 0) return read_all(STDIN_FILENO, 64 * kKiB, "the join line");
  std::cerr << "Paste the line that `trimus worker invite` printed: ";
  std::string line;
  std::getline(std::cin, line);
  return line;
}

JoinLine join_line_of(const JoinFlags& flags) {
  if (flags.url == "-") {
    if (!flags.fingerprint.empty() || !flags.secret.empty())
      throw CLI::ValidationError(
          "with -, the whole line comes from stdin; leave out --fingerprint and --secret");
    return JoinLine::parse(read_join_line());
  }
  if (flags.fingerprint.empty()) throw CLI::RequiredError("--fingerprint");
  if (flags.secret.empty()) throw CLI::RequiredError("--secret");
  return {http::Urls::parse(flags.url), certs::parse_fingerprint(flags.fingerprint),
          std::string(trim(flags.secret))};
}

void write_config_unless_present(const Environment& environment) {
  if (find_config_file({}, environment)) return;
  const fs::path file = trimus_home(environment) / "worker.toml";
  replace_file(file, sized_config(Machine::measure()), 0644);
  std::cout << "Wrote " << printable(file.native()) << ", with limits sized to this machine\n";
}

void join_coordinator(const JoinFlags& flags) {
  JoinLine line = join_line_of(flags);
  if (!flags.name.empty()) line.name = flags.name;
  if (flags.force) line.replace_enrolment = true;
  const auto [identity, is_new] = enrol(line, current_environment());
  std::vector<std::string> companies;
  companies.reserve(identity.companies.size());
  for (const CompanyId& company : identity.companies) companies.push_back(company.str());
  std::cout << (is_new ? "joined " : "already joined ") << identity.urls.str() << " as "
            << printable(identity.name) << ", serving " << join(companies, ", ") << '\n';
  write_config_unless_present(current_environment());
  std::cout << "Start it with: trimus-worker run\n";
}

void add_join_command(CLI::App& app, JoinFlags& flags) {
  CLI::App* command =
      app.add_subcommand("join", "Enrol this host, with the line that `trimus worker invite` prints");
  command->footer(
      "Example:\n  trimus-worker join https://trimus.example:7443 --fingerprint sha256:HEX --secret SECRET\n"
      "  trimus-worker join - < join-line.txt");
  command
      ->add_option("URL", flags.url,
                   "The coordinator, several with commas between, or - to read the whole line from stdin")
      ->type_name("")
      ->required();
  command->add_option("--fingerprint", flags.fingerprint, "Of the coordinator's certificate authority")
      ->type_name("sha256:HEX");
  command->add_option("--secret", flags.secret, "The invitation's secret")->type_name("SECRET");
  command->add_option("--name", flags.name, "What to call this worker (default: the host's name)")
      ->type_name("NAME");
  command->add_flag("--force", flags.force, "Replace this host's present enrolment");
  command->callback([&flags] { join_coordinator(flags); });
}

void add_sized_config_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("sized-config", "Print a worker.toml that is sized to this machine");
  command->footer(
      "`join` and the installer write it for a host that has none.\n\n"
      "Example:\n  trimus-worker sized-config > worker.toml");
  command->callback([] { write_all(STDOUT_FILENO, sized_config(Machine::measure())); });
}

void run_while_enrolled(const Flags& flags) {
  try {
    run_worker(flags, current_environment());
  } catch (const EnrolmentEnded& ended) {
    if (log::is_json()) {
      log::error("{}", ended.what());
    } else {
      std::cerr << "trimus-worker: " << printable(ended.what()) << '\n';
    }
    throw ExitWith{EnrolmentEnded::kExitStatus};
  }
}

void add_doctor_command(CLI::App& app, DoctorFlags& flags) {
  CLI::App* command = app.add_subcommand("doctor", "Prove that each enabled isolation holds on this host");
  command->footer(
      "Run it as the worker's user, with the worker's environment. It exits with 1 if a row is broken.\n\n"
      "Example:\n  trimus-worker doctor --config /etc/trimus/worker.toml");
  std::vector<SettingInfo> settings = describe_settings();
  std::erase_if(settings, [](const SettingInfo& setting) { return setting.names.flag != "--config"; });
  add_flags(*command, settings, flags.settings);
  command->add_option("--image", flags.image, "Fetch this one of sandbox.images, and prove a sandbox on it")
      ->type_name("IMAGE");
  command->add_flag("--json", flags.json, "Print the rows as JSON");
  command->callback([&flags] {
    if (!run_doctor(flags, current_environment())) throw ExitWith{1};
  });
}

void add_run_command(CLI::App& app, Flags& flags) {
  CLI::App* command = app.add_subcommand("run", "Claim and run tasks until stopped");
  command->footer(
      "SIGTERM or Ctrl-C lets running tasks finish. A second one ends them.\n\n"
      "Example:\n  trimus-worker run --tag gpu --tag region=eu --slots 4");
  add_flags(*command, describe_settings(), flags);
  command->callback([&flags] { run_daemon([&] { run_while_enrolled(flags); }); });
}

}  // namespace
}  // namespace trimus::worker

int main(int argc, char** argv) {
  namespace worker = trimus::worker;
  // With an arena for each, every thread that ever sent a large report would keep its buffers.
  ::mallopt(M_ARENA_MAX, 1);

  worker::JoinFlags join_flags;
  trimus::Flags flags;
  worker::DoctorFlags doctor_flags;
  return trimus::run_program(
      "trimus-worker", "Runs a Trimus coordinator's tasks on this host", argc, argv,
      [&](CLI::App& app) {
        worker::clear_inherited_capabilities();
        worker::add_join_command(app, join_flags);
        worker::add_run_command(app, flags);
        worker::add_doctor_command(app, doctor_flags);
        worker::add_sized_config_command(app);
      },
      worker::describe_settings());
}
