#include "coordinator/backup/scratch_directory.h"

#include <fcntl.h>
#include <sys/file.h>

#include <csignal>
#include <cstdlib>

#include "shared/log/log.h"
#include "shared/os/system_error.h"

namespace trimus::coordinator {
namespace {

constexpr std::string_view kPrefix = ".trimus-scratch-";

// Not open if the lock is taken, or cannot be had there at all.
UniqueFd lock_directory(const fs::path& directory, int operation) {
  UniqueFd lock(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return ::flock(lock.get(), operation | LOCK_NB) == 0 ? std::move(lock) : UniqueFd();
}

fs::path make_directory_in(const fs::path& parent) {
  std::string name = parent / (std::string(kPrefix) + "XXXXXX");
  if (::mkdtemp(name.data()) == nullptr) throw_errno("create a directory in", parent.native());
  return name;
}

}  // namespace

ScratchDirectory::ScratchDirectory(const fs::path& parent)
    : signals_{SIGINT, SIGTERM, SIGHUP},
      parent_lock_(lock_directory(parent, LOCK_SH)),
      path_(make_directory_in(parent)),
      watcher_([this] {
        if (wait_readable({finished_.fd(), signals_.fd()}) != signals_.fd()) return;
        std::error_code error;
        // The main thread is still at work, and may add a file just as the directory goes.
        for (int tries = 0; tries < 10 && fs::exists(path(), error); ++tries) fs::remove_all(path(), error);
        std::_Exit(128 + signals_.next().number);
      }) {}

ScratchDirectory::~ScratchDirectory() {
  ignore_signals();
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void ScratchDirectory::sweep(const fs::path& parent) {
  const UniqueFd lock = lock_directory(parent, LOCK_EX);
  if (!lock) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent)) {
    if (!entry.path().filename().native().starts_with(kPrefix)) continue;
    std::error_code error;
    fs::remove_all(entry.path(), error);
    if (error) log::warn("cannot remove {}: {}", entry.path().string(), error.message());
  }
}

void ScratchDirectory::ignore_signals() {
  finished_.set();
  if (watcher_.joinable()) watcher_.join();
}

}  // namespace trimus::coordinator
