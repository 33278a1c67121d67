#include "worker/devices/gpu_pool.h"

#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/json/field.h"
#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::worker {
namespace {

constexpr int kNoteVersion = 1;
// Nothing tells of the release of another process's lock, or of a container's end.
constexpr std::chrono::milliseconds kLookInterval{50};

void rewind(const UniqueFd& file) { checked(::lseek(file.get(), 0, SEEK_SET), "rewind a GPU's lock file"); }

}  // namespace

GpuPool::Lease::~Lease() {
  try {
    // Now, so that an engine that is away later keeps no GPU from other runs.
    for (std::size_t index = 0; index < locks_.size(); ++index) {
      if (!pool_.clear_note(locks_[index]))
        log::warn("{} stays busy until Docker says that its container is gone", gpus_[index].uuid);
    }
  } catch (const std::exception& error) {
    log::warn("{}", error.what());
  }
  const std::lock_guard lock(pool_.leased_mutex_);
  locks_.clear();
  for (const Gpu& gpu : gpus_) pool_.leased_.erase(gpu.uuid);
}

std::vector<int> GpuPool::Lease::locks() const {
  std::vector<int> fds;
  fds.reserve(locks_.size());
  for (const UniqueFd& lock : locks_) fds.push_back(lock.get());
  return fds;
}

GpuPool::GpuPool(std::vector<Gpu> gpus, fs::path directory, ContainerIsGone container_is_gone)
    : gpus_(std::move(gpus)),
      directory_(std::move(directory)),
      container_is_gone_(std::move(container_is_gone)),
      boot_(trim(read_kernel_file("/proc/sys/kernel/random/boot_id"))) {}

std::unique_ptr<GpuPool::Lease> GpuPool::take(const Request& request) {
  make_private_directory(directory_);
  const auto leave_line = [this](const Request* leaving) {
    const std::lock_guard lock(mutex_);
    line_.remove(leaving);
  };
  const std::unique_ptr<const Request, decltype(leave_line)> place(&request, leave_line);
  const auto is_first = [&] {
    const std::lock_guard lock(mutex_);
    if (std::ranges::count(line_, &request) == 0) line_.push_back(&request);
    return line_.front() == &request;
  };

  auto lease = std::make_unique<Lease>(*this);
  for (int look = 0; !is_first() || !gather(*lease, request.count); ++look) {
    // The first wait is usually for a neighbour that is taking other GPUs.
    if (look == 1) request.on_wait();
    if (Clock::now() >= request.deadline || wait_readable({request.stop_fd}, Clock::now() + kLookInterval))
      return nullptr;
  }
  if (!request.in_container) return lease;
  // No container outlives a boot, so the note is not synced.
  const std::string note = to_text({{"version", kNoteVersion}, {"boot", boot_}, {"run", request.run.str()}});
  for (const UniqueFd& lock : lease->locks_) write_all(lock.get(), note);
  return lease;
}

std::set<std::string> GpuPool::stuck() {
  const std::lock_guard lock(leased_mutex_);
  std::set<std::string> uuids;
  for (const Gpu& gpu : gpus_) {
    if (!leased_.contains(gpu.uuid) && fs::exists(directory_ / gpu.uuid) && !lock_if_free(gpu))
      uuids.insert(gpu.uuid);
  }
  return uuids;
}

bool GpuPool::gather(Lease& lease, int count) {
  const std::lock_guard lock(leased_mutex_);
  for (const Gpu& gpu : gpus_) {
    if (std::ssize(lease.gpus_) == count) break;
    if (UniqueFd file = lock_if_free(gpu)) {
      leased_.insert(gpu.uuid);
      lease.gpus_.push_back(gpu);
      lease.locks_.push_back(std::move(file));
    }
  }
  return std::ssize(lease.gpus_) == count;
}

UniqueFd GpuPool::lock_if_free(const Gpu& gpu) const {
  std::optional<UniqueFd> file = try_lock_file(directory_ / gpu.uuid);
  return file && clear_note(*file) ? std::move(*file) : UniqueFd();
}

bool GpuPool::clear_note(const UniqueFd& lock) const {
  rewind(lock);
  try {
    const std::string text = read_all(lock.get(), kKiB, "a GPU's lock file");
    if (text.empty()) return true;
    const Json json = parse_json(text);
    const Field note(json);
    if (note.at("boot").text() == boot_ && !container_is_gone_(note.at("run").parsed(RunId::parse)))
      return false;
  } catch (const InvalidInput&) {
    // Ignored: a note is whole before its container is made, so a torn one has none.
  }
  checked(::ftruncate(lock.get(), 0), "empty a GPU's lock file");
  rewind(lock);
  return true;
}

}  // namespace trimus::worker
