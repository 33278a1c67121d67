#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <memory>

#include "shared/archive/library.h"
#include "shared/archive/paths.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"

namespace trimus::archive {
namespace {

// For a path that is not, or is no longer, something that can be packed. Other failures are the disk's.
bool skip_or_throw(const std::string& path) {
  const int error = errno;
  if (error == ENOENT || error == ENOTDIR || error == ELOOP || error == EACCES || error == ENXIO)
    return false;
  throw std::system_error(error, std::generic_category(), "cannot read " + quote(path));
}

class Packer {
 public:
  Packer(int out, const PackOptions& options) : out_(out), options_(options) {
    if (!writer_) throw std::bad_alloc();
    // This format takes names as bytes, whatever the locale.
    require(library().write_set_format_gnutar(writer_.get()));
    if (options.compression == Compression::zstd) {
      require(library().write_add_filter_zstd(writer_.get()));
    } else {
      require(library().write_add_filter_gzip(writer_.get()));
      require(library().write_set_options(writer_.get(), "gzip:!timestamp,gzip:compression-level=1"));
    }
    require(library().write_set_bytes_in_last_block(writer_.get(), 1));
    require(library().write_open(writer_.get(), this, nullptr, write_out, nullptr));
  }
  Packer(const Packer&) = delete;
  Packer& operator=(const Packer&) = delete;

  // Only closing releases the compressor. It must neither pad out a half-written entry, however large, nor
  // give an unfinished archive the end of a whole one.
  ~Packer() {
    is_discarding_ = true;
    library().write_fail(writer_.get());
    library().write_close(writer_.get());
  }

  void add(Selection selection) {
    root_ = open_file(selection.root, O_PATH | O_DIRECTORY);
    std::vector<std::string>& paths = selection.paths;
    std::ranges::sort(paths);
    paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
    for (const std::string& path : paths) {
      if (objection_to(path) || !try_to_add(components_of(path))) packed_.skipped.push_back(path);
    }
  }

  Packed finish() {
    require(library().write_close(writer_.get()));
    return std::move(packed_);
  }

 private:
  static la_ssize_t write_out(struct archive* writer, void* context, const void* bytes, std::size_t size) {
    const Packer& self = *static_cast<const Packer*>(context);
    if (self.is_discarding_) return static_cast<la_ssize_t>(size);
    const auto written = TEMP_FAILURE_RETRY(::write(self.out_, bytes, size));
    if (written < 0) library().set_error(writer, errno, "Write error");
    return written;
  }

  void require(la_ssize_t result) const {
    if (result >= 0) return;
    const char* cause = library().error_string(writer_.get());
    const int error = library().error_number(writer_.get());
    throw std::system_error(error > 0 ? error : EIO, std::generic_category(),
                            "cannot write the archive: " + printable(cause != nullptr ? cause : ""));
  }

  bool try_to_add(const Components& names) {
    if (names.empty()) return true;
    const std::string path = join(names, "/");
    UniqueFd held;
    int parent = root_.get();
    for (std::size_t i = 0; i + 1 < names.size(); ++i) {
      parent = ::openat(parent, names[i].c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
      if (parent < 0) return skip_or_throw(path);
      held.reset(parent);
    }
    const char* name = names.back().c_str();
    struct stat status{};
    if (::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return skip_or_throw(path);
    if (S_ISREG(status.st_mode)) return add_file(parent, name, path);
    if (S_ISLNK(status.st_mode)) {
      std::string target(PATH_MAX, '\0');
      if (::readlinkat(parent, name, target.data(), target.size() - 1) < 0) return skip_or_throw(path);
      write_header(path, status, target.c_str());
      return true;
    }
    if (S_ISDIR(status.st_mode)) write_header(path, status);
    return S_ISDIR(status.st_mode);
  }

  bool add_file(int parent, const char* name, const std::string& path) {
    // It may have become a link or a pipe since it was examined.
    const UniqueFd file(::openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (file.get() < 0) return skip_or_throw(path);
    struct stat status{};
    checked(::fstat(file.get(), &status), "examine a file to pack");
    if (!S_ISREG(status.st_mode)) return false;

    write_header(path, status);
    for (auto left = static_cast<std::size_t>(status.st_size); left > 0;) {
      const std::size_t count =
          read_some(file.get(), {buffer_.data(), std::min(left, buffer_.size())}).value_or(0);
      if (count == 0) throw InvalidInput(quote(path) + " shrank while it was being packed; try again");
      require(library().write_data(writer_.get(), buffer_.data(), count));
      left -= count;
      if (options_.progress) options_.progress(packed_.bytes - left);
    }
    return true;
  }

  void write_header(const std::string& path, const struct stat& status, const char* link_target = nullptr) {
    if (options_.progress) options_.progress(packed_.bytes);
    const std::int64_t size = S_ISREG(status.st_mode) ? status.st_size : 0;
    count_entry(packed_, static_cast<std::uint64_t>(size), options_.limits);
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(library().entry_new(),
                                                                         library().entry_free);
    if (!entry) throw std::bad_alloc();
    const bool executable = !S_ISREG(status.st_mode) || (status.st_mode & S_IXUSR) != 0;
    library().entry_copy_pathname(entry.get(), path.c_str());
    library().entry_set_mode(entry.get(), (status.st_mode & S_IFMT) | (executable ? 0755U : 0644U));
    library().entry_set_size(entry.get(), size);
    // The format has eleven octal digits for it.
    library().entry_set_mtime(entry.get(), std::clamp<time_t>(status.st_mtime, 0, 077777777777), 0);
    if (link_target != nullptr) library().entry_copy_symlink(entry.get(), link_target);
    require(library().write_header(writer_.get(), entry.get()));
  }

  const int out_;
  bool is_discarding_ = false;
  UniqueFd root_;
  const PackOptions& options_;
  const std::unique_ptr<struct archive, int (*)(struct archive*)> writer_{library().write_new(),
                                                                          library().write_free};
  std::vector<char> buffer_ = std::vector<char>(std::size_t{256} << 10U);
  Packed packed_;
};

}  // namespace

Packed pack(const fs::path& root, std::vector<std::string> paths, int out, const PackOptions& options) {
  return pack({{root, std::move(paths)}}, out, options);
}

Packed pack(std::vector<Selection> selections, int out, const PackOptions& options) {
  Packer packer(out, options);
  for (Selection& selection : selections) packer.add(std::move(selection));
  return packer.finish();
}

}  // namespace trimus::archive
