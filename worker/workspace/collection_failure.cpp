#include "worker/workspace/collection_failure.h"

#include <string>

#include "shared/text/strings.h"
#include "worker/host/disks.h"
#include "worker/run/run_log.h"
#include "worker/workspace/outbox.h"
#include "worker/workspace/trees.h"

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

}  // namespace trimus::worker
