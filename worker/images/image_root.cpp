#include "worker/images/image_root.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/images/image_tree.h"

namespace trimus::worker {
namespace {

// Where a sandbox mounts something that its launch does not list.
constexpr const char* kSandboxPlaces[] = {"/dev", "/proc", "/sys", "/tmp"};
constexpr std::size_t kMostRootEntries = 500;

class RootLayout {
 public:
  RootLayout(fs::path root, const std::vector<Mount>& others) : root_(std::move(root)) {
    for (const char* place : kSandboxPlaces) places_[place] = fs::file_type::directory;
    for (const Mount& mount : others)
      places_[mount.target] =
          fs::is_directory(mount.source) ? fs::file_type::directory : fs::file_type::regular;
  }

  // Gives the entries of a directory one by one, so that the sandbox can add others beside them. `real` is
  // where they are in the image, which differs from `path` if a link leads there.
  void spread(const fs::path& path, const fs::path& real) {
    for (const fs::directory_entry& entry : fs::directory_iterator(on_host(root_, real))) {
      if (++entries_ > kMostRootEntries) {
        throw InvalidInput(
            fmt::format("it has over {} entries in {} and the other directories that get a mount",
                        kMostRootEntries, quote(path.native())));
      }
      add(path / entry.path().filename(), real / entry.path().filename());
    }
  }

  ImageRoot take() { return std::move(layout_); }

 private:
  void add(const fs::path& path, const fs::path& real) {
    if (places_.contains(path)) return;
    const auto needs_room = [&](const auto& place) {
      return contains(path, place.first) && !has_mount_point(place.first, place.second);
    };
    const fs::path source = on_host(root_, real);
    if (std::ranges::any_of(places_, needs_room)) {
      if (const auto directory = resolve_directory(root_, real)) spread(path, *directory);
    } else if (path != real) {
      layout_.links[path] = real;
    } else if (fs::is_symlink(source)) {
      layout_.links[path] = fs::read_symlink(source);
    } else {
      layout_.mounts.push_back({source, path});
    }
  }

  // Whether the image has the right kind of file there, with no link on the way.
  bool has_mount_point(const fs::path& place, fs::file_type type) const {
    return resolve_directory(root_, place.parent_path()) == place.parent_path() &&
           fs::symlink_status(on_host(root_, place)).type() == type;
  }

  const fs::path root_;
  std::map<fs::path, fs::file_type> places_;
  std::size_t entries_ = 0;
  ImageRoot layout_;
};

}  // namespace

ImageRoot lay_out_image(const fs::path& root, const std::vector<Mount>& others) {
  RootLayout layout(root, others);
  layout.spread("/", "/");
  return layout.take();
}

}  // namespace trimus::worker
