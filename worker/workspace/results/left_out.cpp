#include "worker/workspace/results/left_out.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/host/disks.h"
#include "worker/run/run_log.h"
#include "worker/run/run_refused.h"
#include "worker/workspace/results/outbox.h"

namespace trimus::worker {
namespace {

std::string lead_for(std::optional<Omission::Part> part) {
  if (part == Omission::Part::patch) return "there is no patch: ";
  return part == Omission::Part::artifacts ? "there are no artifacts: " : "";
}

bool is_from_full_disk(const Failure& failure) {
  Outcome outcome{.state = State::failed, .failure = failure};
  name_full_disk(outcome);
  return outcome.failure->reason == reason::kDiskFull;
}

}  // namespace

LeftOut too_large(std::string path, std::uint64_t size, std::uint64_t limit) {
  return {
      std::move(path), Omission::kSizeLimit,
      fmt::format("{} {}, the worker's workspaces.max_result_size",
                  size > limit ? "it is larger than" : "with it the result would pass", format_size(limit))};
}

bool try_to_collect(std::optional<Omission::Part> part, Outcome& outcome, RunLog& log,
                    const std::function<void()>& step) {
  const std::string lead = lead_for(part);
  Failure failure;
  Omission omission;
  try {
    step();
    return true;
  } catch (const BadResult& error) {
    failure = {reason::kBadResult, lead + error.what()};
    omission = {.reason = Omission::kUnsupported, .message = failure.message};
  } catch (const RunRefused& stop) {
    failure = stop.failure();
    omission = {.reason = Omission::kInterrupted,
                .message = lead + "the task was stopped while it was collected"};
  } catch (const Oversize& error) {
    failure = {reason::kWorkspaceSize, lead + error.what()};
    omission = {.reason = Omission::kSizeLimit, .message = failure.message};
  } catch (const std::exception& error) {
    failure = {reason::kWorkspaceUnavailable, lead + printable(error.what())};
    // The error may name a path of the host.
    omission = is_from_full_disk(failure)
                   ? Omission{.reason = Omission::kDiskFull, .message = lead + "the worker's disk is full"}
                   : Omission{.reason = Omission::kError,
                              .message = lead + "the worker could not read what the run left"};
  }
  if (part) {
    omission.part = *part;
    log.omit(std::move(omission));
  }
  if (outcome.state == State::succeeded) {
    outcome.state = State::failed;
    outcome.failure = failure;
  } else if (outcome.failure != failure) {
    log.notice(failure.message);
  }
  return false;
}

void report_left_out(Omission::Part part, std::vector<LeftOut> files, RunLog& log) {
  constexpr std::size_t kMostNamed = 40;
  const char* lead = part == Omission::Part::patch ? "the patch leaves out" : "the artifacts leave out";
  std::ranges::sort(files, {}, [](const LeftOut& file) {
    return std::tuple(file.reason == nullptr, std::string_view(file.path));
  });
  const Redactor redactor = log.redactor().without_names();
  for (std::size_t index = 0; index < std::min(files.size(), kMostNamed); ++index) {
    const LeftOut& file = files[index];
    // Before quote() can cut a secret in it short.
    const std::string path = redactor.redact(file.path);
    const std::string message = fmt::format("{} {}: {}", lead, quote(path), file.why);
    log.notice(file.secret ? fmt::format("{0} ({1}); an admin can let such files out with `trimus secret set "
                                         "{1} --allow-in-files`",
                                         message, *file.secret)
                           : message);
    if (file.reason != nullptr) log.omit({part, file.reason, message, path});
  }
  if (files.size() <= kMostNamed) return;
  const std::string message = fmt::format("{} {} more", lead, files.size() - kMostNamed);
  log.notice(message);
  if (const char* reason = files[kMostNamed].reason) log.omit({part, reason, message});
}

}  // namespace trimus::worker
