#pragma once

#include <functional>
#include <string>

#include "shared/model/secrets.h"
#include "worker/daemon/admission.h"
#include "worker/host/disks.h"
#include "worker/images/image_store.h"
#include "worker/link/link.h"
#include "worker/programs/agent_program.h"
#include "worker/run/run.h"
#include "worker/workspace/workspaces.h"

namespace trimus::worker {

// A task as the coordinator confirmed it.
struct Assignment {
  TaskId task;
  std::string spec;  // JSON.
  RunSecrets secrets;
  std::string prices;  // JSON.
  std::optional<std::uint64_t> max_log_size;
  std::string submitter;

  static Assignment of(TaskId task, protocol::Assignment reply);
};

// For `result.incomplete`, if the work of a run that was cut off cannot be collected.
std::vector<Omission> work_left_behind(const std::string& why);

// Takes a run through its stages: admission, program, workspace, supervision, and the collecting of results.
// Any thread may call it.
struct Executor {
  const RunSettings& settings;
  const Disks disks;
  const AgentFacilities agents;
  const Admission& admission;
  Workspaces& workspaces;
  ImageStore& images;
  Link& link;

  // Whatever goes wrong becomes the outcome, which is redacted and fits the journal. `on_output` is told when
  // there is more log to deliver.
  Outcome execute(Run& run, Assignment assignment, const std::function<void()>& on_output) const;
  // The same for a run that was cut off, of which only the collecting remains.
  Outcome recover(Run& run, Assignment assignment, CutOffRun& cut_off) const;
};

}  // namespace trimus::worker
