#include "worker/isolation/init/limit_watch.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "shared/os/unique_fd.h"

namespace trimus::worker::init {
namespace {

using std::chrono::microseconds;

constexpr microseconds kLongestPause{100'000};
constexpr microseconds kPauseWhileFilling{200};
constexpr microseconds kPauseWhileIdle{10'000};
// Faster than programs fill a tmpfs, so that the next look comes before it is full.
constexpr std::uint64_t kBytesPerMicrosecond = 4000;

// With a newline in front, so that every key follows one.
std::string start_of_file(const std::string& path) {
  const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> text{};
  const ssize_t size = fd ? ::read(fd.get(), text.data(), text.size()) : 0;
  return std::string("\n").append(text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
}

// 0 if no line begins with `key`.
std::uint64_t number_after(const std::string& text, const std::string& key) {
  const std::size_t at = text.find('\n' + key);
  return at == std::string::npos ? 0 : std::strtoull(text.c_str() + at + 1 + key.size(), nullptr, 10);
}

std::vector<std::string> numbered_entries(const std::string& parent) {
  std::vector<std::string> found;
  DIR* directory = ::opendir(parent.c_str());
  if (directory == nullptr) return found;
  while (const dirent* entry = ::readdir(directory)) {
    if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9') found.push_back(parent + "/" + entry->d_name);
  }
  ::closedir(directory);
  return found;
}

// Its first thread shows no memory and no files once it has exited, so this is its last. Empty if it has
// gone.
std::string thread_directory(const std::string& process) {
  const std::vector<std::string> threads = numbered_entries(process + "/task");
  return threads.empty() ? "" : threads.back();
}

// One for each process.
std::vector<std::string> thread_directories() {
  std::vector<std::string> found;
  for (const std::string& process : numbered_entries("/proc")) {
    if (std::string thread = thread_directory(process); !thread.empty()) found.push_back(std::move(thread));
  }
  return found;
}

// As the child of vfork or posix_spawn does, until it executes its program.
bool has_memory_of_parent(const std::string& thread) {
  const std::uint64_t parent = number_after(start_of_file(thread + "/status"), "PPid:");
  const auto id_in = [](const std::string& path) {
    return std::strtol(path.c_str() + (path.rfind('/') + 1), nullptr, 10);
  };
  return ::syscall(SYS_kcmp, id_in(thread), id_in(thread_directory("/proc/" + std::to_string(parent))),
                   KCMP_VM, 0, 0) == 0;
}

std::uint64_t count_threads() {
  std::uint64_t count = 0;
  for (const std::string& process : numbered_entries("/proc")) {
    struct stat threads{};
    if (::stat((process + "/task").c_str(), &threads) == 0 && threads.st_nlink > 2)
      count += threads.st_nlink - 2;
  }
  return count;
}

std::uint64_t newest_pid() {
  const std::string load = start_of_file("/proc/loadavg");
  return std::strtoull(load.c_str() + load.rfind(' ') + 1, nullptr, 10);
}

HostMemory host_memory() {
  const std::string host = start_of_file("/proc/meminfo");
  return {.total = number_after(host, "MemTotal:") * 1024,
          .available = number_after(host, "MemAvailable:") * 1024,
          .anonymous = number_after(host, "AnonPages:") * 1024};
}

// In System V segments and open memfds, which no process need have mapped.
std::uint64_t memory_in_unnamed_files() {
  shm_info segments{};
  ::shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&segments));
  std::uint64_t total = segments.shm_rss * static_cast<std::uint64_t>(::getpagesize());
  const UniqueFd sample(::memfd_create("sample", MFD_CLOEXEC));
  struct stat memfd{};
  if (::fstat(sample.get(), &memfd) != 0) return total;
  std::set<ino_t> seen;
  for (const std::string& thread : thread_directories()) {
    for (const std::string& descriptor : numbered_entries(thread + "/fd")) {
      struct stat file{};
      if (::stat(descriptor.c_str(), &file) == 0 && file.st_dev == memfd.st_dev &&
          seen.insert(file.st_ino).second)
        total += static_cast<std::uint64_t>(file.st_blocks) * S_BLKSIZE;
    }
  }
  return total;
}

// Unless it `shares_out`, which is slow, a page counts once for each process that has it.
std::uint64_t memory_of_run(std::uint64_t in_files, bool shares_out) {
  std::uint64_t own = 0;
  std::uint64_t shared = 0;
  for (const std::string& process : thread_directories()) {
    if (shares_out && has_memory_of_parent(process)) continue;
    // A process can close this file to the init.
    const std::string shares = shares_out ? start_of_file(process + "/smaps_rollup") : "";
    const bool has_shares = shares.find("\nPss_Anon:") != std::string::npos;
    const std::string text = has_shares ? shares : start_of_file(process + "/status");
    own += number_after(text, has_shares ? "Pss_Anon:" : "RssAnon:");
    shared += number_after(text, has_shares ? "Pss_Shmem:" : "RssShmem:");
  }
  // What the processes share is often those very files.
  return own * 1024 + std::max(shared * 1024, in_files);
}

}  // namespace

CgroupEvents container_events() {
  const auto counter = [](const char* file, const char* key) {
    return number_after(start_of_file(std::string("/sys/fs/cgroup/") + file), key);
  };
  return {
      .oom_kills = counter("memory.events", "oom_kill ") + counter("memory/memory.oom_control", "oom_kill "),
      .refused_forks = counter("pids.events", "max ") + counter("pids/pids.events", "max "),
      .throttled = microseconds(counter("cpu.stat", "throttled_usec ") +
                                counter("cpu/cpu.stat", "throttled_time ") / 1000)};
}

LimitWatch::LimitWatch(OwnLimits limits, bool is_container)
    : limits_(limits),
      is_container_(is_container),
      host_at_start_(limits.memory == 0 ? HostMemory() : host_memory()) {}

// A program such as pip removes its files as soon as a write fails, so the looks come closer as room runs
// out.
microseconds LimitWatch::Scratch::look(bool& is_full) {
  struct statfs space{};
  if (::statfs(path_, &space) != 0 || space.f_type != TMPFS_MAGIC || space.f_blocks == 0)
    return kLongestPause;
  const auto block = static_cast<std::uint64_t>(space.f_bsize);
  const std::uint64_t before = std::exchange(memory_, (space.f_blocks - space.f_bavail) * block);
  is_full = is_full || space.f_bavail == 0;
  if (is_full) return kLongestPause;
  least_pause_ = std::clamp(memory_ > before ? microseconds(0) : least_pause_ * 5 / 4, kPauseWhileFilling,
                            kPauseWhileIdle);
  return std::clamp(microseconds(space.f_bavail * block / kBytesPerMicrosecond), least_pause_, kLongestPause);
}

microseconds LimitWatch::look() {
  const microseconds pause = std::min(tmp_.look(met_.tmp), shm_.look(met_.shm));
  if (const Time now = std::chrono::steady_clock::now(); now - processes_seen_ >= kLongestPause) {
    processes_seen_ = now;
    look_at_processes();
  }
  return pause;
}

void LimitWatch::look_at_processes() {
  if (is_container_) met_ = met_.with(container_events());
  if (limits_.processes != 0 && !met_.pids) {
    const std::uint64_t newest = newest_pid();
    if (std::exchange(newest_pid_, newest) != newest) met_.pids = count_threads() >= limits_.processes;
  }
  if (limits_.memory == 0) return;
  const HostMemory host = host_memory();
  if (host.used() <= limits_.memory) return;
  const std::uint64_t in_files =
      std::max(tmp_.memory() + shm_.memory() + memory_in_unnamed_files(), host.charged_since(host_at_start_));
  if (memory_of_run(in_files, false) > limits_.memory && memory_of_run(in_files, true) > limits_.memory) {
    met_.memory = true;
    ::kill(-1, SIGKILL);
  }
}

void LimitWatch::look_at_end(bool has_failed) {
  tmp_.look(met_.tmp);
  shm_.look(met_.shm);
  // The step has given up its own place.
  if (has_failed && limits_.processes != 0 && numbered_entries("/proc").size() > 1)
    met_.pids = met_.pids || count_threads() + 1 >= limits_.processes;
}

}  // namespace trimus::worker::init
