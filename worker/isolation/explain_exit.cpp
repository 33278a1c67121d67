#include "worker/isolation/explain_exit.h"

#include <fmt/core.h>

#include <cerrno>
#include <csignal>
#include <system_error>
#include <vector>

#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::worker {
namespace {

// Less than this is lost in any run's noise, and would only draw attention from the task's output.
constexpr std::chrono::milliseconds kNotableThrottling{250};

Failure start_failure(const ExitContext& context, const init::ExitReport& report) {
  const std::string cause = std::generic_category().message(report.start_error);
  if (report.directory_missing) return {reason::kWorkerError, "cannot enter the working directory: " + cause};
  std::string message =
      fmt::format("cannot run {}{}: {}", report.in_setup ? "the setup command " : "",
                  quote(report.in_setup ? context.setup_program : context.command_program), cause);
  if (report.start_error != E2BIG) message += "; " + context.missing_program_remedy;
  return {report.in_setup ? reason::kSetupFailed : reason::kCommandNotFound, message};
}

void add_mode_notices(const init::ModeGuardReport& modes, std::vector<std::string>& notices) {
  if (modes.dropped_set_id) {
    notices.emplace_back("a file's mode was set without its setuid or setgid bit, which a run may not set");
  }
  if (modes.kept_mount_point) {
    notices.emplace_back(
        "a change to the mode, owner or ACL of a mount point, such as a volume's own directory, was left "
        "out");
  }
  if (modes.could_not_look) {
    notices.emplace_back(
        "a change to a file's mode, owner or attributes was refused, since Trimus could not inspect the "
        "process that asked; the host may forbid that, or the process, as gpg-agent does");
  }
}

}  // namespace

std::vector<Failure> explain_limits(const ResourceLimits& limits, const init::LimitsMet& met) {
  std::vector<Failure> named;
  if (limits.memory && met.memory) {
    named.push_back(
        {reason::kOutOfMemory,
         fmt::format("a process was killed at the memory limit (memory = {})", format_size(*limits.memory))});
  }
  if (limits.pids_limit && met.pids) {
    named.push_back({reason::kPidsLimit,
                     fmt::format("the run reached its limit on processes and threads (pids_limit = {})",
                                 *limits.pids_limit)});
  }
  if (limits.tmp_size && met.tmp) {
    named.push_back(
        {reason::kTmpSize, fmt::format("/tmp became full (tmp_size = {})", format_size(*limits.tmp_size))});
  }
  if (limits.shm_size && met.shm) {
    named.push_back({reason::kShmSize,
                     fmt::format("/dev/shm became full (shm_size = {})", format_size(*limits.shm_size))});
  }
  return named;
}

Exit explain_exit(const ExitContext& context, const init::Report& report) {
  const init::ExitReport end = report.end.value_or(init::ExitReport{.code = 128 + SIGKILL});
  std::vector<Failure> met = explain_limits(context.limits, report.met);
  const bool short_of_resources = end.start_error == EAGAIN || end.start_error == ENOMEM;

  Exit exit{.code = end.code, .limits_met = met};
  if (end.start_error != 0 && !short_of_resources) {
    exit.failure = start_failure(context, end);
  } else if (end.code != 0 && !met.empty()) {
    exit.failure = met.front();
    if (end.in_setup) exit.failure->message.insert(0, "in setup, ");
    met.erase(met.begin());
  } else if (short_of_resources) {
    exit.failure = {reason::kWorkerError,
                    "cannot start a process: " + std::generic_category().message(end.start_error)};
  } else if (end.code != 0 && end.in_setup) {
    exit.failure = {reason::kSetupFailed, fmt::format("the setup command {} exited with {}",
                                                      quote(context.setup_program), end.code)};
  }

  for (const Failure& limit : met) exit.notices.push_back(limit.message);
  add_mode_notices(end.modes, exit.notices);
  if (context.limits.cpus && report.throttled >= kNotableThrottling) {
    exit.notices.push_back(fmt::format("the run was held back for {:.1f}s by its CPU limit (cpus = {})",
                                       std::chrono::duration<double>(report.throttled).count(),
                                       *context.limits.cpus));
  }
  return exit;
}

}  // namespace trimus::worker
