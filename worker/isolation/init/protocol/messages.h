#pragma once

#include <sched.h>

#include <chrono>
#include <cstdint>
#include <optional>

// What the worker and a run's init say to each other. The init is embedded in the worker, so both always come
// from one build and plain structs will do.
//
//   init:    one byte, with its own pidfd            the confinement is complete
//   worker:  one byte, with four descriptors         a file with the Request, then the task's three streams
//   init:    a Report                                the run has met a further limit, or its last step has
//   ended
namespace trimus::worker::init {

// The descriptors that the init starts with.
inline constexpr int kChannelFd = 4;
inline constexpr int kProgramFd = 5;
// How to execute it where no file holds it.
inline constexpr const char* kProgramPath = "/proc/self/fd/5";

// What the init keeps a run from doing on the host; see mode_guard.h. Any but `none` takes one more thread.
enum class ModeGuard : std::uint64_t { none, files, files_and_volumes };

struct ModeGuardReport {
  bool dropped_set_id = false;
  bool kept_mount_point = false;
  bool could_not_look = false;  // So it refused what may have been harmless.
};

// What the init enforces itself, where the worker has no cgroup for it. 0 means none.
struct OwnLimits {
  std::uint64_t processes = 0;  // As RLIMIT_NPROC. It counts the init's own threads.
  std::uint64_t memory = 0;
};

// Strings follow it, each ending in NUL: the working directory, `setup`, `command`, then the environment.
struct Request {
  std::uint64_t setup_words = 0;
  std::uint64_t command_words = 0;
  OwnLimits limits;
  ModeGuard mode_guard = ModeGuard::none;
  std::optional<cpu_set_t> processors;
};

// How often a run met each limit.
struct CgroupEvents {
  std::uint64_t oom_kills = 0;
  std::uint64_t refused_forks = 0;
  std::chrono::microseconds throttled{0};
};

// The limits that a run has met at any time.
struct LimitsMet {
  bool memory = false;
  bool pids = false;
  bool tmp = false;
  bool shm = false;

  LimitsMet with(const CgroupEvents& events) const {
    return {memory || events.oom_kills > 0, pids || events.refused_forks > 0, tmp, shm};
  }
  bool operator==(const LimitsMet&) const = default;
};

struct ExitReport {
  std::int32_t code = 0;         // As a shell gives it.
  std::int32_t start_error = 0;  // The errno, if the step could not be started.
  bool in_setup = false;
  bool directory_missing = false;  // `start_error` is about the working directory.
  ModeGuardReport modes;
};

struct Report {
  LimitsMet met;
  std::optional<ExitReport> end;
  std::chrono::microseconds throttled{0};  // Only from a container, whose cgroup only the init can read.
};

// No descriptor can be passed into a container. There the init is given this flag, and everything travels in
// frames on its stdin and stdout. It exits, and takes the container along, when its stdin ends.
inline constexpr const char* kAttachedFlag = "--attached";

enum class FrameKind : std::uint32_t {
  // From the worker.
  request,
  input,  // Each waits for `input_taken`, so a task that does not read can never hold up the other frames.
  input_end,
  terminate,
  // From the init.
  ready,
  input_taken,
  input_closed,
  out,
  err,
  report,  // A Report. If it has an `end`, nothing of the task is left.
};

struct FrameHeader {
  FrameKind kind = FrameKind::ready;
  std::uint32_t size = 0;
};

// Of any frame but a request.
inline constexpr std::uint32_t kLargestFrame = 32 * 1024;

}  // namespace trimus::worker::init
