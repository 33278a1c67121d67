// Brings a checkout to the tree that a run is to start from.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <ranges>
#include <thread>

#include "shared/base/invalid_input.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/tree/change_times.h"
#include "shared/tree/parallel.h"
#include "worker/workspace/cache/checkout.h"

namespace trimus::worker {
namespace {

using layer::Kind;

mode_t usual_mode(Kind kind) { return kind == Kind::file ? 0644 : 0755; }

std::int64_t touch(int directory) {
  struct stat status{};
  checked(::futimens(directory, nullptr), "touch the workspace");
  checked(::fstat(directory, &status), "examine the workspace");
  return Stamp::of(status).ctime;
}

// Times move in ticks, and a file that was changed in the tick in which it was written would keep its stamp.
// Gives the time of a later tick, unless ticks are too long to wait for.
std::optional<std::int64_t> await_next_tick(int directory) {
  const std::int64_t written = touch(directory);
  for (int tries = 0; tries < 100; ++tries) {
    if (const std::int64_t now = touch(directory); now > written) return now;
    std::this_thread::sleep_for(std::chrono::microseconds(250));
  }
  return std::nullopt;
}

}  // namespace

// It goes by whole paths, which is safe since all that is there is as the worker wrote it, and in a whole
// tree nothing lies beneath a link.
class Checkout::Sync {
 public:
  Sync(int root, const std::optional<Account>& owner, const Checkpoint& checkpoint)
      : root_(root), owner_(owner), checkpoint_(checkpoint) {}

  std::vector<Known> run(std::vector<Known> before, const layer::Tree& target,
                         const std::vector<const layer::Layer*>& layers, const std::vector<mode_t>& modes) {
    open_directories(before);
    compare(before, target, modes);
    for (const layer::Entry& entry : std::views::reverse(unwanted_)) {
      checkpoint_();
      checked(::unlinkat(root_, entry.path.c_str(), entry.version.kind == Kind::directory ? AT_REMOVEDIR : 0),
              "remove", entry.path);
      note_parent_of(entry.path);
    }
    for (const Known* known : missing_) {
      note_parent_of(known->entry.path);
      if (known->entry.version.kind == Kind::directory) make_directory(known->entry.path);
    }
    in_parallel(missing_.size(), 4, [&](std::size_t first, std::size_t end) {
      layer::ContentReader contents(layers);
      for (std::size_t index = first; index < end; ++index) create(*missing_[index], contents);
    });
    // Last, since filling a directory changes its time.
    in_parallel(to_date_.size(), 256, [&](std::size_t first, std::size_t end) {
      for (std::size_t index = first; index < end; ++index) date(*to_date_[index]);
    });
    return std::move(after_);
  }

 private:
  // A read-only one cannot be filled, and a survey will have opened it without its stamp showing that.
  void open_directories(std::vector<Known>& before) const {
    for (Known& known : before) {
      if (known.entry.version.kind != Kind::directory || known.mode == 0 || (known.mode & S_IWUSR) != 0)
        continue;
      checked(::fchmodat(root_, known.entry.path.c_str(), S_IRWXU, 0), "open up", known.entry.path);
      known.stamp = {};
    }
  }

  void compare(std::vector<Known>& before, const layer::Tree& target, const std::vector<mode_t>& modes) {
    after_.reserve(target.size());
    auto old = before.begin();
    for (const layer::Entry& entry : target) {
      if (entry.version.kind == Kind::submodule)
        throw InvalidInput(quote(entry.path) + " is not a file, link or directory");
      const mode_t mode = modes.empty() ? 0 : modes[after_.size()];
      for (; old != before.end() && old->entry.path < entry.path; ++old)
        unwanted_.push_back(std::move(old->entry));
      if (old == before.end() || old->entry.path != entry.path || old->entry.version != entry.version) {
        missing_.push_back(&after_.emplace_back(Known{entry, {}, mode}));
        if (entry.version.kind == Kind::directory) to_date_.push_back(&after_.back());
        continue;
      }
      Known& known = after_.emplace_back(std::move(*old++));
      const mode_t wanted = mode == 0 && known.mode != 0 ? usual_mode(entry.version.kind) : mode;
      if (std::exchange(known.mode, wanted) != wanted) known.stamp = {};
      if (std::exchange(known.entry.mtime, entry.mtime) != entry.mtime || known.stamp == Stamp()) {
        known.stamp = {};
        to_date_.push_back(&known);
      }
    }
    for (; old != before.end(); ++old) unwanted_.push_back(std::move(old->entry));
  }

  void note_parent_of(const std::string& path) {
    const std::size_t slash = path.rfind('/');
    const std::string_view parent(path.data(), slash == std::string::npos ? 0 : slash);
    const auto found = std::ranges::lower_bound(
        after_, parent, {}, [](const Known& known) -> std::string_view { return known.entry.path; });
    if (found != after_.end() && found->entry.path == parent && std::exchange(found->stamp, {}) != Stamp())
      to_date_.push_back(&*found);
  }

  void make_directory(const std::string& path) const {
    checkpoint_();
    checked(::mkdirat(root_, path.c_str(), 0755), "make the directory", path);
    give(path);
  }

  void give(const std::string& path) const {
    if (owner_)
      checked(::fchownat(root_, path.c_str(), owner_->user, owner_->group, AT_SYMLINK_NOFOLLOW), "hand over",
              path);
  }

  static std::array<timespec, 2> times_of(const layer::Entry& entry) {
    constexpr std::int64_t kSecond = 1'000'000'000;
    const std::int64_t mtime = std::max<std::int64_t>(entry.mtime, 0);
    const timespec time{.tv_sec = mtime / kSecond, .tv_nsec = mtime % kSecond};
    return {time, time};
  }

  // A later task gets this file for its id, and the layer may be another person's, as with `--from`.
  void read_checked(const layer::Entry& entry, layer::ContentReader& contents,
                    const layer::Sink& take) const {
    layer::Digest digest(entry.version.id.hash(), "blob", entry.version.size);
    contents.read(entry.version, [&](std::string_view bytes) {
      checkpoint_();
      digest.add(bytes);
      take(bytes);
    });
    if (digest.finish() != entry.version.id)
      throw InvalidInput("the layer's content of " + quote(entry.path) + " does not match its id");
  }

  void create(Known& known, layer::ContentReader& contents) const {
    const auto& [path, version, mtime] = known.entry;
    checkpoint_();
    if (version.kind == Kind::link) {
      if (version.size >= PATH_MAX) throw InvalidInput("the link " + quote(path) + " has too long a target");
      std::string target;
      read_checked(known.entry, contents, [&](std::string_view bytes) { target += bytes; });
      checked(::symlinkat(target.c_str(), root_, path.c_str()), "make the link", path);
      give(path);
      date(known);
    } else if (version.kind != Kind::directory) {
      const mode_t mode = usual_mode(version.kind);
      const UniqueFd file(checked(
          ::openat(root_, path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), "create", path));
      if (owner_) checked(::fchown(file.get(), owner_->user, owner_->group), "hand over", path);
      read_checked(known.entry, contents, [&](std::string_view bytes) { write_all(file.get(), bytes); });
      struct stat status{};
      if (known.mode != 0) checked(::fchmod(file.get(), known.mode), "set the mode of", path);
      checked(::futimens(file.get(), times_of(known.entry).data()), "set the time of", path);
      checked(::fstat(file.get(), &status), "examine", path);
      known.stamp = Stamp::of(status);
    }
  }

  void date(Known& known) const {
    const std::string& path = known.entry.path;
    struct stat status{};
    if (known.mode != 0) checked(::fchmodat(root_, path.c_str(), known.mode, 0), "set the mode of", path);
    checked(::utimensat(root_, path.c_str(), times_of(known.entry).data(), AT_SYMLINK_NOFOLLOW),
            "set the time of", path);
    checked(::fstatat(root_, path.c_str(), &status, AT_SYMLINK_NOFOLLOW), "examine", path);
    known.stamp = Stamp::of(status);
  }

  const int root_;
  const std::optional<Account>& owner_;
  const Checkpoint& checkpoint_;
  std::vector<Known> after_;  // It never moves, since its room is reserved.
  layer::Tree unwanted_;
  std::vector<Known*> missing_;
  std::vector<Known*> to_date_;  // Their stamps are empty meanwhile.
};

void Checkout::sync(const fs::path& root, const layer::Tree& target,
                    const std::vector<const layer::Layer*>& layers, const std::optional<Account>& owner,
                    const Checkpoint& checkpoint, const std::vector<mode_t>& modes) {
  const Directory top(root);
  is_reusable_ = false;
  known_ = Sync(top.fd(), owner, checkpoint).run(std::move(known_), target, layers, modes);
  if (owner) checked(::fchown(top.fd(), owner->user, owner->group), "hand over the workspace");
  const std::optional<std::int64_t> tick = await_next_tick(top.fd());
  synced_at_ = tick.value_or(0);
  is_reusable_ = tick && keeps_change_times(top.fd(), Overlay::distrusted);
}

}  // namespace trimus::worker
