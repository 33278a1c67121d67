#include "worker/workspace/run_space.h"

#include <algorithm>
#include <system_error>

#include "shared/log/log.h"
#include "shared/time/sleep.h"
#include "worker/workspace/disk_guard.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kSampleInterval = 200ms;
// The pause after a measurement, as a multiple of the time that it took.
constexpr int kRestRatio = 10;
// What one run frees can hide what another writes, so each is also measured now and then for no cause.
constexpr Clock::duration kRoutinePause = 1min;
constexpr int kRoutineRestRatio = 1000;

}  // namespace

RunSpace::RunSpace(DiskGuard& guard, Run& run, std::filesystem::path directory, std::uint64_t max_size)
    : guard_(guard),
      run_(run),
      directory_(std::move(directory)),
      max_size_(max_size),
      free_at_start_(guard.room().free_bytes) {
  guard_.add(*this);
}

RunSpace::~RunSpace() {
  end_watch();
  guard_.remove(*this);
}

void RunSpace::holds(const DiskUse& use) {
  const std::lock_guard lock(mutex_);
  known_ = {std::max(known_.bytes, use.bytes), std::max(known_.inodes, use.inodes)};
}

void RunSpace::add(const DiskUse& more) {
  const std::lock_guard lock(mutex_);
  known_ += more;
  added_ += more.bytes;
}

void RunSpace::reserve(const DiskUse& more, const Checkpoint& checkpoint) {
  while (guard_.must_wait_for(*this, more) && !is_stopped_) {
    checkpoint();
    std::this_thread::sleep_for(DiskGuard::kShortestInterval);
  }
  checkpoint();
  add(more);
}

void RunSpace::check() {
  while (guard_.must_wait() && !is_stopped_) std::this_thread::sleep_for(DiskGuard::kShortestInterval);
  if (must_leave_) {
    throw std::system_error(std::make_error_code(std::errc::no_space_on_device),
                            "the worker needs the room that this run holds");
  }
}

void RunSpace::watch() {
  phase_ = Phase::running;
  watcher_ = std::jthread([this](const std::stop_token& stop) { enforce_cap(stop); });
}

void RunSpace::end_watch() {
  phase_ = Phase::collecting;
  watcher_ = {};
  const std::lock_guard no_measurement_remains(mutex_);
}

std::vector<Process> RunSpace::processes() const {
  const ProcessTest is_the_runs = run_.process_test();
  if (!is_the_runs || phase_ != Phase::running) return {};
  return process_trees([&](const Process& process) { return is_the_runs(process.pid, process.parent); });
}

RunSpace::Measurement RunSpace::measure(const Checkpoint& checkpoint) {
  const std::lock_guard lock(mutex_);
  const bool is_running = phase_ == Phase::running;
  DiskUse use = is_running ? DiskUse() : known_;
  const Checkpoint step = [&] {
    checkpoint();
    if (is_running && phase_ != Phase::running) throw std::runtime_error("the run has ended");
    require_within(use.bytes, max_size_);
  };
  try {
    // At other times the worker is at work on the run's files, and a walk would disturb their modes.
    if (!is_running) {
      add_tree(use, directory_ / "scratch", Directory::Access::leave, step);
      return {use};
    }
    use = unnamed_files_of(processes(), directory_, step);
    add_tree(use, directory_, Directory::Access::borrow, step, kLinkedPacks);
    known_ = use;
    return {use, true};
  } catch (const Oversize& error) {
    if (is_running) run_.request_stop({reason::kWorkspaceSize, error.what()});
  } catch (const std::exception& error) {
    // The tree changes meanwhile, so one measurement may fail where the next does not.
    if (is_running) log::debug("cannot measure the workspace of run {}: {}", run_.id().str(), error.what());
  }
  use = {std::max(known_.bytes, use.bytes), std::max(known_.inodes, use.inodes)};
  if (is_running) known_ = use;
  return {use};
}

// A run cannot have grown by more than the file system has lost, which costs one call to learn.
void RunSpace::enforce_cap(const std::stop_token& stop) {
  DiskRoom before = guard_.room();
  std::unique_lock lock(mutex_);
  std::uint64_t at_most = known_.bytes + excess(free_at_start_, before.free_bytes);
  added_ = 0;
  lock.unlock();
  Deadline rested_at = Clock::now();
  Deadline routine_at = rested_at + kRoutinePause;
  while (sleep_for(stop, kSampleInterval)) {
    const DiskRoom room = guard_.room();
    at_most +=
        excess(before.free_bytes, room.free_bytes) + excess(before.free_inodes, room.free_inodes) * kKiB;
    at_most += added_.exchange(0);
    before = room;
    const Deadline started = Clock::now();
    const bool may_be_over = at_most > max_size_ || room.total_bytes == 0;
    if (started < (may_be_over ? rested_at : routine_at)) continue;
    if (const Measurement found = measure([] {}); found.is_whole) at_most = found.use.bytes;
    const Clock::duration took = Clock::now() - started;
    rested_at = Clock::now() + std::min(took * kRestRatio, kRoutinePause / 2);
    routine_at = Clock::now() + std::max(took * kRoutineRestRatio, kRoutinePause);
  }
}

}  // namespace trimus::worker
