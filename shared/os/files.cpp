#include "shared/os/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <algorithm>

#include <cerrno>
#include <cstdlib>

#include "shared/os/io.h"
#include "shared/os/system_error.h"

namespace trimus {

bool contains(const fs::path& outer, const fs::path& inner) {
  return std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end()).first == outer.end();
}

UniqueFd open_file(const fs::path& path, int flags, mode_t mode) {
  return UniqueFd(checked(::open(path.c_str(), flags | O_CLOEXEC, mode), "open", path.native()));
}

UniqueFd memory_file(const char* name, std::string_view content) {
  UniqueFd file(checked(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "create memory file", name));
  write_all(file.get(), content);
  checked(::lseek(file.get(), 0, SEEK_SET), "rewind memory file", name);
  return file;
}

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  const UniqueFd file = open_file(path, O_RDONLY);
  try {
    return read_all(file.get(), max_bytes, path.native());
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), "cannot read " + path.native());
  }
}

void replace_file(const fs::path& path, std::string_view content, mode_t mode) {
  std::string temporary = path.native() + ".XXXXXX";
  const UniqueFd file(checked(::mkostemp(temporary.data(), O_CLOEXEC), "write", path.native()));
  try {
    write_all(file.get(), content);
    checked(::fchmod(file.get(), mode), "chmod");
    checked(::fsync(file.get()), "sync");
    checked(::rename(temporary.c_str(), path.c_str()), "rename");
  } catch (const std::system_error& error) {
    ::unlink(temporary.c_str());
    throw std::system_error(error.code(), "cannot write " + path.native());
  }
  sync_directory(path.has_parent_path() ? path.parent_path() : ".");
}

void sync_directory(const fs::path& directory) {
  checked(::fsync(open_file(directory, O_RDONLY | O_DIRECTORY).get()), "sync", directory.native());
}

void make_private_directory(const fs::path& directory) {
  const fs::path path = directory.has_filename() ? directory : directory.parent_path();
  std::error_code ignored;  // The mkdir below reports what went wrong.
  fs::create_directories(path.parent_path(), ignored);
  if (::mkdir(path.c_str(), 0700) == 0) return;
  if (errno == EEXIST) {
    if (fs::is_directory(path)) return;
    errno = ENOTDIR;
  }
  throw_errno("create directory", path.native());
}

std::optional<UniqueFd> try_lock_file(const fs::path& path) {
  UniqueFd file = open_file(path, O_RDWR | O_CREAT);
  if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno == EWOULDBLOCK) return std::nullopt;
  throw_errno("lock", path.native());
}

TemporaryDirectory::TemporaryDirectory(const fs::path& parent) {
  std::string name = parent / "trimus-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw_errno("create a directory in", parent.native());
  path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace trimus
