#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "shared/os/unique_fd.h"

namespace trimus {

// Called between the steps of long work. It throws to end it.
using Checkpoint = std::function<void()>;

// Bounds the descriptors and the stack that a walk needs.
inline constexpr int kMaxDepth = 256;

// An open directory whose content is hostile, and may be changing. No link in it is followed, and nothing but
// a regular file is read. Failures are std::system_error.
class Directory {
 public:
  struct Entry {
    std::string name;
    struct stat status{};

    bool is_directory() const { return S_ISDIR(status.st_mode); }
    bool is_file() const { return S_ISREG(status.st_mode); }
    bool is_link() const { return S_ISLNK(status.st_mode); }
  };

  // What to do about a mode that shuts out the directory's owner: fail, lift it while it is open, or lift it
  // for good.
  enum class Access { leave, borrow, take };

  // The path itself must be one that the caller trusts.
  explicit Directory(const std::filesystem::path& path);
  Directory(Directory&&) noexcept = default;
  ~Directory();

  // Nothing if it is not a directory by now.
  std::optional<Directory> enter(const std::string& name, Access access = Access::borrow) const;
  std::optional<Entry> find(std::string name) const;
  // Leaves out what vanishes meanwhile.
  void for_each(const std::function<void(const Entry&)>& visit) const;

  // Throws if it is not a regular file by now.
  UniqueFd open_file(const std::string& name) const;
  std::string read_link(const std::string& name) const;

  int fd() const { return fd_.get(); }

 private:
  Directory(UniqueFd fd, std::optional<mode_t> mode_to_restore)
      : fd_(std::move(fd)), mode_to_restore_(mode_to_restore) {}

  UniqueFd fd_;
  std::optional<mode_t> mode_to_restore_;
};

}  // namespace trimus
