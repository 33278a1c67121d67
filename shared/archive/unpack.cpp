// The library's own extraction goes by path from the working directory, which threads share. This goes by
// descriptor, one component at a time, so that no link is followed even if one appears meanwhile.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "shared/archive/reader.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"

namespace trimus::archive {
namespace {

// A file system that keeps no times is no reason to fail.
void set_mtime(int parent, const char* name, std::time_t mtime) {
  const std::array times{timespec{.tv_nsec = UTIME_OMIT}, timespec{.tv_sec = mtime}};
  ::utimensat(parent, name, times.data(), AT_SYMLINK_NOFOLLOW);
}

class Extractor {
 public:
  Extractor(int in, const fs::path& target, const UnpackOptions& options)
      : root_(open_file(target, O_PATH | O_DIRECTORY)), options_(options), reader_(in, options.limits) {}

  Totals extract_all() {
    std::vector<std::pair<std::string, std::time_t>> directories;
    while (auto header = reader_.next()) {
      if (options_.progress) options_.progress(written_);
      rename(*header);
      shown_ = quote(header->path);
      const int parent = parent_of(header->names);
      const char* name = header->names.back().c_str();
      if (header->type == Entry::Type::directory) {
        make_directory(parent, name);
        enter(parent, name);
        directories.emplace_back(header->path, header->mtime);
      } else {
        replace(parent, name, *header);
      }
    }
    // Last, since filling a directory changes its time.
    for (const auto& [path, mtime] : directories) {
      const Components names = components_of(path);
      set_mtime(parent_of(names), names.back().c_str(), mtime);
    }
    return reader_.totals();
  }

 private:
  void rename(Reader::Header& header) const {
    const auto other = options_.renamed.find(header.names.front());
    if (other == options_.renamed.end()) return;
    header.names.front() = other->second;
    header.path = join(header.names, "/");
  }

  bool make_directory(int parent, const char* name) const {
    if (::mkdirat(parent, name, 0755) == 0) return true;
    if (errno != EEXIST) throw_errno("make a directory for", shown_);
    return false;
  }

  UniqueFd enter(int parent, const char* name) const {
    const int directory = ::openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0 && (errno == ENOTDIR || errno == ELOOP)) {
      throw InvalidInput("the archive's entry " + shown_ + " needs a directory where " + quote(name) +
                         " is a link or a file");
    }
    return UniqueFd(checked(directory, "open a directory for", shown_));
  }

  // Valid until the next call. Neighbours in an archive mostly share one.
  int parent_of(const Components& path) {
    Components names(path.begin(), path.end() - 1);
    if (names.empty()) return root_.get();
    if (names == parent_names_) return parent_.get();
    int directory = root_.get();
    for (const std::string& name : names) {
      if (make_directory(directory, name.c_str())) reader_.count_directory();
      parent_ = enter(directory, name.c_str());
      directory = parent_.get();
    }
    parent_names_ = std::move(names);
    return directory;
  }

  void replace(int parent, const char* name, const Reader::Header& header) {
    // Truncating instead would write through a link, hard or symbolic.
    if (::unlinkat(parent, name, 0) == 0) {
      if (options_.on_replace) options_.on_replace(header.path);
    } else if (errno != ENOENT) {
      if (errno == EISDIR) refuse_entry(header.path, "would replace a directory");
      throw_errno("replace", shown_);
    }
    if (header.type == Entry::Type::link) {
      checked(::symlinkat(header.link_target.c_str(), parent, name), "make the link", shown_);
    } else {
      const UniqueFd file(checked(
          ::openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, header.executable ? 0755 : 0644),
          "create", shown_));
      reader_.copy_content(header, file.get(), [this](std::size_t count) {
        written_ += count;
        if (options_.progress) options_.progress(written_);
      });
    }
    set_mtime(parent, name, header.mtime);
  }

  const UniqueFd root_;
  const UnpackOptions& options_;
  Reader reader_;
  std::uint64_t written_ = 0;
  std::string shown_;  // The current entry, for messages.
  Components parent_names_;
  UniqueFd parent_;
};

}  // namespace

Totals unpack(int in, const fs::path& target, const UnpackOptions& options) {
  return Extractor(in, target, options).extract_all();
}

}  // namespace trimus::archive
