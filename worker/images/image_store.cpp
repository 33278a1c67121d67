#include "worker/images/image_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include "shared/archive/archive.h"
#include "shared/model/container_spec.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "worker/images/image_tree.h"
#include "worker/isolation/kernel_file.h"
#include "worker/run/run_refused.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr auto kLookInterval = 50ms;
constexpr auto kQuietWait = 2s;
constexpr auto kProgressInterval = 10s;

// Companies share an image. Each reaches it only by a name that it was granted.
CompanyId owner_of_images() { return CompanyId::initial(); }

const ImageRule& rule_for(const SandboxConfig& config, const ImageRequest& request) {
  const auto rule = std::ranges::find_if(config.images, [&](const ImageRule& each) {
    return image_matches(each.pattern, request.name) &&
           (!request.company || each.companies.empty() || each.companies.contains(*request.company));
  });
  if (rule == config.images.end()) throw InvalidInput("sandbox.images in worker.toml does not cover it");
  return *rule;
}

// A time ahead of the clock counts as old.
bool is_younger(const fs::path& file, std::chrono::seconds limit) {
  const auto age = fs::file_time_type::clock::now() - fs::last_write_time(file);
  return age >= -1s && limit > 0s && std::chrono::floor<std::chrono::seconds>(age) < limit;
}

}  // namespace

// One request, while it waits.
class ImageStore::Fetch {
 public:
  explicit Fetch(const ImageRequest& request) : request_(request) {}

  const std::string& name() const { return request_.name; }
  void say(const std::string& line) const { request_.on_progress(line); }
  void announce() {
    if (!std::exchange(is_announced_, true)) say("fetching the image " + name());
  }
  void report(const std::string& progress) {
    if (Clock::now() < next_report_) return;
    next_report_ = Clock::now() + kProgressInterval;
    say("fetching: " + progress);
  }

  // Throws if it is to be given up. Cheap enough for each file. Returns whether it looked this time.
  bool check() {
    const Deadline now = Clock::now();
    if (now < next_look_) return false;
    next_look_ = now + kLookInterval;
    if (wait_readable({request_.stop_fd}, Deadline::min())) throw std::runtime_error("the fetch was stopped");
    if (now >= request_.deadline) throw std::runtime_error("the fetch took longer than timeout_seconds");
    if (now >= began_ + kQuietWait) announce();
    return true;
  }
  Checkpoint checkpoint() {
    return [this] { check(); };
  }

 private:
  const ImageRequest& request_;
  const Deadline began_ = Clock::now();
  Deadline next_look_ = began_;
  Deadline next_report_ = began_ + kProgressInterval;
  bool is_announced_ = false;
};

std::optional<std::string> image_obstacle(const SandboxConfig& config, const HostContext& host) {
  if (config.images.empty()) return std::nullopt;
  if (config.runtime == SandboxRuntime::docker) {
    return R"(its sandbox.runtime is "docker", which runs every sandbox on sandbox.image; )"
           R"(set it to "native", or use the docker adapter)";
  }
  if (!find_program("skopeo", host.environment))
    return "skopeo is not on the worker's PATH; install it, on Debian and Ubuntu with `apt-get install "
           "skopeo`";
  struct statvfs system{};
  if (::statvfs(host.home.c_str(), &system) == 0 && (system.f_flag & ST_NOEXEC) != 0)
    return "TRIMUS_HOME, which holds the images, is mounted noexec; move it, or remount that with `exec`";
  return std::nullopt;
}

std::map<std::string, std::set<CompanyId>> image_grants(const SandboxConfig& config,
                                                        const std::set<CompanyId>& companies) {
  std::map<std::string, std::set<CompanyId>> grants;
  for (const ImageRule& rule : config.images) {
    for (const CompanyId& company : companies) {
      if (rule.companies.empty() || rule.companies.contains(company)) grants[rule.pattern].insert(company);
    }
  }
  return grants;
}

ImageStore::ImageStore(const WorkerConfig& config, const HostContext& host, const fs::path& directory)
    : config_(config.sandbox),
      environment_(host.environment),
      disks_(config.disk, host.home),
      names_(directory / "names"),
      trash_(directory / "trash"),
      cache_(directory / "unpacked", config_.images.empty() ? 0 : config_.image_cache_size, trash_) {}

std::shared_ptr<const UnpackedImage> ImageStore::obtain(const ImageRequest& request) {
  const auto refusal = [&](const char* reason, const std::string& why) {
    return RunRefused(
        {reason, fmt::format("cannot get the image {}: {}", quote(request.name), printable(why))});
  };
  try {
    Fetch fetch(request);
    const ImageSource source(rule_for(config_, request), request.name, environment_);
    const Cache::Hold item = source.is_remote()
                                 ? from_registry(source, fetch)
                                 : unpacked(source, source.find_digest(fetch.checkpoint()), fetch);
    const auto turn = item->take_turn(fetch.checkpoint());
    try {
      if (!item->parsed.has_value()) item->parsed = UnpackedImage::load("sha256:" + item->name, item->path);
    } catch (const std::exception&) {
      cache_.remove(item);  // No run has started on it, and the next task fetches it anew.
      throw;
    }
    return {item, std::any_cast<UnpackedImage>(&item->parsed)};
  } catch (const RunRefused& other) {
    throw refusal(other.failure().reason.c_str(), other.failure().message);
  } catch (const archive::TooLarge& error) {
    throw refusal(reason::kImageUnavailable,
                  fmt::format("it is too large for this worker (sandbox.max_image_size): {}", error.what()));
  } catch (const std::exception& error) {
    throw refusal(reason::kImageUnavailable, error.what());
  }
}

// Tasks with one name take turns, so that those that arrive together ask once.
Cache::Hold ImageStore::from_registry(const ImageSource& source, Fetch& fetch) {
  std::unique_lock lock(mutex_);
  while (!name_freed_.wait_for(lock, kLookInterval, [&] { return !busy_names_.contains(fetch.name()); })) {
    lock.unlock();
    fetch.check();
    lock.lock();
  }
  const auto end_turn = [this](const std::string* name) {
    const std::lock_guard again(mutex_);
    busy_names_.erase(busy_names_.find(*name));
    name_freed_.notify_all();
  };
  const std::unique_ptr<const std::string, decltype(end_turn)> turn(&*busy_names_.insert(fetch.name()).first,
                                                                    end_turn);
  lock.unlock();

  const fs::path note = names_ / sha256_hex(fetch.name());
  std::vector<std::string> lines = split(read_kernel_file(note), '\n');
  lines.resize(2);
  Cache::Hold item = cache_.find(owner_of_images(), lines[0]);
  std::string& silence = lines[1];
  if (!item || (!source.is_pinned() && !is_younger(note, config_.image_refresh))) {
    try {
      item = unpacked(source, source.find_digest(fetch.checkpoint()), fetch);
      silence.clear();
    } catch (const RegistryIsAway& error) {
      if (!item) throw;
      silence = printable(error.what());
    }
    make_private_directory(names_);
    replace_file(note, item->name + "\n" + silence);
  }
  if (!silence.empty()) {
    fetch.say(fmt::format("cannot learn whether {} has moved, so the run has sha256:{}: {}", fetch.name(),
                          item->name, silence));
  }
  return item;
}

Cache::Hold ImageStore::unpacked(const ImageSource& source, const std::string& digest, Fetch& fetch) {
  const Checkpoint checkpoint = [&] {
    if (!fetch.check()) return;
    if (const auto shortage = disks_.shortage(DiskMark::floor);
        shortage && !make_room(shortage->missing_bytes))
      throw RunRefused({reason::kDiskFull, shortage->why});
  };
  const auto build = [&](Cache::Item& item) {
    fetch.announce();
    forget_evicted_names();
    const fs::path scratch = item.path / "download";
    make_private_directory(scratch);
    const DownloadedImage image = source.download(digest, scratch, [&](std::uint64_t size) {
      checkpoint();
      if (size > config_.max_image_size)
        throw archive::TooLarge("its layers take more than " + format_size(config_.max_image_size));
      fetch.report(format_size(size) + " downloaded");
    });
    unpack_layers(image.layers, UnpackedImage::root_in(item.path), config_.max_image_size, [&] {
      checkpoint();
      fetch.report("unpacking");
    });
    remove_tree(scratch);
    item.parsed = UnpackedImage::create(digest, item.path, image.environment);
    // Before the cache marks it as whole, so that it can be kept across a restart of the host.
    checked(::syncfs(open_file(item.path, O_RDONLY | O_DIRECTORY).get()), "write the image to the disk");
    fetch.say(fmt::format("fetched the image {}, which is {}", fetch.name(), digest));
  };
  return cache_.obtain(owner_of_images(), hex_of_digest(digest), build, fetch.checkpoint());
}

void ImageStore::forget_evicted_names() {
  for (const fs::path& note : entries_of(names_)) {
    std::string hex;
    std::ifstream(note) >> hex;
    const fs::path image = names_.parent_path() / "unpacked" / owner_of_images().str() / hex;
    std::error_code gone;
    if (!hex.empty() && !fs::exists(image)) fs::remove(note, gone);
  }
}

bool ImageStore::make_room(std::uint64_t bytes) {
  if (trash_.is_empty()) cache_.evict(bytes);
  return !trash_.is_empty();
}

}  // namespace trimus::worker
