#include "worker/workspace/disk_guard.h"

#include <algorithm>
#include <csignal>
#include <set>

#include "shared/log/log.h"
#include "shared/time/sleep.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::duration<double> kLongestInterval = 250ms;
// A removal may hang, or wait for a run that waits for it.
constexpr Clock::duration kLongestWait = 1min;
// The reserve is at most this part of the disk, and of what the worker holds and could still take.
constexpr std::uint64_t kReserveShare = 4;

// Others change these trees meanwhile, so what could be read has to do.
DiskUse use_of(const std::filesystem::path& root, const Checkpoint& checkpoint) {
  DiskUse use;
  try {
    add_tree(use, root, Directory::Access::leave, checkpoint);
  } catch (const std::exception& error) {
    log::debug("cannot measure {}: {}", root.native(), error.what());
  }
  return use;
}

}  // namespace

DiskGuard::DiskGuard(std::filesystem::path root, Cache& cache, Conversations& conversations, Trash& trash)
    : root_(std::move(root)),
      cache_(cache),
      conversations_(conversations),
      trash_(trash),
      resources_{
          {{"room", &DiskUse::bytes, &DiskRoom::total_bytes, &DiskRoom::free_bytes, 512 * kMiB, 4 * kGiB},
           {"inodes", &DiskUse::inodes, &DiskRoom::total_inodes, &DiskRoom::free_inodes, 20'000, 200'000}}},
      thread_([this](const std::stop_token& stop) { keep_watch(stop); }) {}

void DiskGuard::add(RunSpace& space) {
  const std::lock_guard lock(mutex_);
  runs_.emplace(&space, DiskUse());
  added_.notify_one();
}

void DiskGuard::remove(RunSpace& space) {
  const std::lock_guard lock(mutex_);
  runs_.erase(&space);
  if (!runs_.empty()) return;
  resume_runs();
  must_wait_ = false;
  for (Resource& resource : resources_) {
    resource.free_when_measured = UINT64_MAX;
    resource.least_free.reset();
  }
}

bool DiskGuard::must_wait() {
  if (Clock::now() < next_review_.load()) return must_wait_;
  const std::lock_guard lock(mutex_);
  return Clock::now() < next_review_.load() ? must_wait_.load() : review({});
}

bool DiskGuard::must_wait_for(RunSpace& space, const DiskUse& more) {
  const std::lock_guard lock(mutex_);
  return review({&space, more});
}

void DiskGuard::keep_watch(const std::stop_token& stop) {
  while (sleep_until(stop, next_review_)) {
    std::unique_lock lock(mutex_);
    if (!added_.wait(lock, stop, [this] { return !runs_.empty(); })) return;
    if (Clock::now() >= next_review_.load()) review({});
  }
}

bool DiskGuard::review(const Demand& demand) {
  Wait wait = Wait::none;
  std::chrono::duration<double> interval = kLongestInterval;
  try {
    for (Resource& resource : resources_) {
      const DiskRoom now = room();
      if (now.*resource.total == 0) continue;
      wait = std::max(wait, review(resource, now, demand));
      // The fastest writer takes a quarter of what is free in that time.
      const double seconds =
          static_cast<double>(now.*resource.free) / static_cast<double>(kReserveShare * resource.fastest_use);
      interval = std::min(interval, std::chrono::duration<double>(seconds));
    }
    if (wait == Wait::all) pause_runs();
  } catch (const std::exception& error) {
    log::warn("cannot make room on the disk: {}", error.what());
    interval = kLongestInterval;
  }
  must_wait_ = wait == Wait::all;
  if (!must_wait_) resume_runs();
  next_review_ = Clock::now() + std::max<Clock::duration>(
                                    std::chrono::duration_cast<Clock::duration>(interval), kShortestInterval);
  return wait != Wait::none;
}

DiskGuard::Wait DiskGuard::review(Resource& resource, const DiskRoom& room, const Demand& demand) {
  const std::uint64_t wanted = demand.more.*resource.used;
  const std::uint64_t free = room.*resource.free;
  const std::uint64_t full_reserve = std::min(resource.largest_reserve, room.*resource.total / kReserveShare);
  const bool was_waiting = resource.least_free && !is_room_coming();
  if (was_waiting || free >= 2 * full_reserve + wanted) resource.least_free.reset();

  // Measuring begins early, so that it is known who is writing by the time that the reserve is reached.
  resource.free_when_measured = std::max(resource.free_when_measured, free);
  if (!resource.least_free && free < 2 * full_reserve + wanted &&
      (was_waiting || free < resource.free_when_measured / 8 * 7 ||
       (wanted > 0 && free < full_reserve + wanted))) {
    resource.free_when_measured = free;
    make_room(resource, free, full_reserve, demand);
  }

  if (!resource.least_free) return Wait::none;
  const std::uint64_t left = this->room().*resource.free;
  if (left >= *resource.least_free + wanted) return Wait::none;
  for (const auto& [space, held] : runs_) space->must_leave_ = space->is_stopped();
  if (Clock::now() >= resource.wait_until) return Wait::none;
  return left < *resource.least_free ? Wait::all : Wait::demand;
}

void DiskGuard::make_room(Resource& resource, std::uint64_t free, std::uint64_t full_reserve,
                          const Demand& demand) {
  const std::uint64_t wanted = demand.more.*resource.used;
  const auto evict_from_cache = [&] {
    const std::uint64_t missing = excess(full_reserve + wanted, free);
    if (missing == 0) return false;
    const std::map<CompanyId, std::uint64_t> before = cache_.sizes();
    cache_.evict(resource.is_bytes() ? missing : UINT64_MAX);
    return cache_.sizes() != before;
  };
  if (trash_.is_empty()) evict_from_cache();

  // A large tree takes longer to walk than a fast writer takes to fill the disk.
  const Checkpoint hold_writers = [&, next = Deadline()]() mutable {
    if (paused_ || Clock::now() < next) return;
    if (room().*resource.free < std::min(free, full_reserve) / 2) pause_runs();
    next = Clock::now() + kShortestInterval;
  };
  const Census census = take_census(resource, demand, hold_writers);
  // Asked before the free room is, since a removal may end at any moment.
  bool is_coming = is_room_coming();
  free = room().*resource.free;
  is_coming = is_coming || evict_from_cache();
  const std::uint64_t reserve = std::min(full_reserve, excess(free + census.total, wanted) / kReserveShare);
  const bool is_short = free < reserve + wanted;
  if (!is_short || !is_coming) {
    for (const auto& [space, held] : census.runs) runs_.at(space).*resource.used = held;
  }
  if (!is_short) return;

  // Nobody is made to pay for a disk that something else is filling.
  const auto most =
      std::ranges::max_element(census.companies, {}, [](const auto& entry) { return entry.second.total; });
  if (!is_coming && most != census.companies.end() && most->second.total >= full_reserve / kReserveShare &&
      (census.is_worker_writing || census.growth > free / 16)) {
    const auto& [company, holdings] = *most;
    if (holdings.largest_run != nullptr && holdings.in_largest_run >= holdings.kept) {
      stop_run(*holdings.largest_run, resource, holdings.total);
    } else {
      conversations_.evict_oldest_of(company);
    }
    is_coming = is_room_coming();
  }
  if (!is_coming) return;
  resource.least_free = reserve / 2;
  resource.wait_until = Clock::now() + kLongestWait;
}

DiskGuard::Census DiskGuard::take_census(const Resource& resource, const Demand& demand,
                                         const Checkpoint& checkpoint) {
  Census census;
  add_stored(census, resource, checkpoint);
  const std::map<CompanyId, Holdings> stored = census.companies;
  for (const auto& [space, before] : runs_) {
    std::uint64_t held = space->measure(checkpoint).use.*resource.used;
    census.runs[space] = held;
    census.growth += excess(held, before.*resource.used);
    if (space == demand.space) held += demand.more.*resource.used;
    const CompanyId& company = space->run_.journal().company();
    Holdings& holdings = census.companies[company];
    holdings.total += held;
    if (space->phase_ != RunSpace::Phase::running) census.is_worker_writing = true;
    // What it downloads or clones goes into the cache.
    if (const auto found = stored.find(company);
        found != stored.end() && space->phase_ == RunSpace::Phase::preparing)
      held += excess(found->second.total, found->second.kept);
    if (held < holdings.in_largest_run) continue;
    holdings.largest_run = space;
    holdings.in_largest_run = held;
  }
  for (const auto& [company, holdings] : census.companies) census.total += holdings.total;
  return census;
}

// The cache knows its size in bytes only. When inodes are short, all that can go from it has gone.
void DiskGuard::add_stored(Census& census, const Resource& resource, const Checkpoint& checkpoint) {
  for (const auto& [company, path] : cache_.unfinished())
    census.companies[company].total += use_of(path, checkpoint).*resource.used;
  if (resource.is_bytes()) {
    for (const auto& [company, size] : cache_.sizes()) census.companies[company].total += size;
  }
  std::set<const Cache::Item*> counted;
  std::map<RunId, std::uint64_t> kept_inodes;
  for (const auto& [key, turn] : conversations_.idle()) {
    Holdings& holdings = census.companies[key.company];
    std::uint64_t held = turn.size;
    if (resource.is_bytes()) {
      for (const Cache::Hold& item : turn.pinned)
        holdings.kept += counted.insert(item.get()).second ? item->size.load() : 0;
    } else {
      const auto known = kept_inodes_.find(turn.run);
      held = known != kept_inodes_.end() ? known->second
                                         : use_of(conversations_.path_of(key), checkpoint).inodes;
      kept_inodes[turn.run] = held;
    }
    holdings.total += held;
    holdings.kept += held;
  }
  if (!resource.is_bytes()) kept_inodes_ = std::move(kept_inodes);
}

void DiskGuard::stop_run(RunSpace& space, const Resource& resource, std::uint64_t held) {
  const std::string why = fmt::format(
      "the worker's disk was running out of {}, and this run's company held the most of it ({}); write less, "
      "or "
      "give the worker a larger disk",
      resource.name,
      resource.is_bytes() ? format_size(std::max(held / kMiB, std::uint64_t{1}) * kMiB)
                          : fmt::format("{} files", held));
  space.is_stopped_ = true;
  if (space.phase_ != RunSpace::Phase::collecting) space.run_.request_stop({reason::kDiskFull, why});
  // Its own thread kills it, which for a container takes a while.
  signal_processes(space.processes(), SIGSTOP);
  log::warn("stopping run {} ({}): {}", space.run_.id().str(), space.run_.journal().company().str(), why);
}

bool DiskGuard::is_room_coming() const {
  return std::ranges::any_of(runs_, [](const auto& run) { return run.first->is_stopped(); }) ||
         !trash_.is_empty();
}

void DiskGuard::pause_runs() {
  if (paused_) return;
  paused_.emplace();
  for (const auto& [space, held] : runs_) {
    const std::vector<Process>& processes = (*paused_)[space] = space->processes();
    signal_processes(processes, SIGSTOP);
  }
}

void DiskGuard::resume_runs() {
  if (!paused_) return;
  for (const auto& [space, processes] : *paused_) {
    if (runs_.contains(space) && !space->is_stopped()) signal_processes(processes, SIGCONT);
  }
  paused_.reset();
}

}  // namespace trimus::worker
