#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "worker/doctor/wire/wire.h"
#include "worker/isolation/embedded_program.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {

// Where a confined run finds the probe.
inline constexpr const char* kProbePath = "/trimus-probe";

// The executable of probe/main.cpp.
EmbeddedProgram probe_program();

// The probe, started as a task would be. One thread uses it. The destructor ends the run and waits for it.
// Whatever keeps the probe from answering is thrown as std::runtime_error, with the cause.
class ProbeRun {
 public:
  struct Answer {
    int error = 0;  // The errno that the action failed with.
    probe::Words words;

    bool ok() const { return error == 0; }
  };

  // Adds the streams and the listener for denials to `launch`, and returns once the probe answers.
  ProbeRun(Isolation& isolation, Launch launch);
  ~ProbeRun();

  // probe/actions.h has the requests.
  Answer ask(const probe::Words& request);
  // For an action that should succeed in any isolation.
  probe::Words must(const probe::Words& request);

  // What the gateway has refused it since the last call. These go nowhere else.
  std::vector<Denial> take_denials();
  // Why the run ended, if that happened before its time and the isolation named a cause.
  const std::optional<Failure>& failure() const { return failure_; }

 private:
  [[noreturn]] void explain_silence(bool has_ended);

  std::mutex mutex_;
  std::vector<Denial> denials_;  // Guarded by mutex_.
  UniqueFd requests_;
  UniqueFd replies_;
  UniqueFd complaints_;
  std::string received_;
  std::optional<Failure> failure_;
  std::string silence_;  // Why it no longer answers.
  std::unique_ptr<Execution> execution_;
};

// An errno in words.
std::string describe_error(int error);

}  // namespace trimus::worker
