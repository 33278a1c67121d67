#pragma once

#include <string_view>

#include "shared/model/task_spec.h"
#include "worker/isolation/isolation.h"
#include "worker/run/run_log.h"

namespace trimus::worker {

class Workspace;

// What runs inside an isolation, for one run: how it is started, and what its output and its end mean. The
// run's thread calls these in the order in which they stand.
class Program {
 public:
  virtual ~Program() = default;

  // What it holds on the run's behalf, beyond the task's secrets, and no log may show.
  virtual Environment credentials() const { return {}; }
  // The values that it must not send to a model's provider.
  virtual void keep_from_model(const std::vector<NamedValue>& /*secrets*/) {}
  // Takes away the variables that no command of its run may have. It may be called at any time.
  virtual void screen(Environment& /*variables*/) const {}
  // Changes the launch and its stdin, which are as the task wrote them. `workspace` is null for a run that
  // has none. Throws RunRefused.
  virtual void prepare(const Workspace* /*workspace*/, Launch& /*launch*/, std::string& /*input*/,
                       RunLog& /*log*/) {}
  virtual void take_output(Stream stream, std::string_view bytes, RunLog& log) { log.output(stream, bytes); }
  // Called now and then, since a run that waits for its provider has no output. Returns whether it had any.
  virtual bool pass_on_notices(RunLog& /*log*/) { return false; }
  // Once none of the run's processes remain.
  virtual void conclude(Outcome& /*outcome*/, RunLog& /*log*/) {}
  // Once its workspace has been collected, with what Workspace::changed_files() says.
  virtual void review(Outcome& /*outcome*/, std::optional<bool> /*changed_files*/) const {}
  // Whether its workspace, once collected, is to be kept for a reply.
  virtual bool can_continue(const Outcome& outcome) const = 0;
};

// The program of the `local`, `sandbox` and `docker` adapters: the task's own command, whose output and exit
// code are passed on as they are.
class CommandProgram final : public Program {
 public:
  explicit CommandProgram(const TaskSpec& spec) : is_conversation_(spec.interactive || spec.continues) {}

  bool can_continue(const Outcome& outcome) const override {
    // A reply does not run `setup` again.
    if (outcome.failure && outcome.failure->reason == reason::kSetupFailed) return false;
    return is_conversation_ ||
           (outcome.state == State::succeeded && outcome.result && outcome.result->question);
  }

 private:
  bool is_conversation_;
};

}  // namespace trimus::worker
