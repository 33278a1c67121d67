#pragma once

#include <thread>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/signals.h"

namespace trimus::coordinator {

// A private temporary directory, as for a store in the clear. While it lives, SIGINT, SIGTERM and SIGHUP
// remove it and end the program. It blocks those signals for good, so make it before any thread starts.
class ScratchDirectory {
 public:
  explicit ScratchDirectory(const fs::path& parent);
  ~ScratchDirectory();

  // Removes those in `parent` that a crash or `kill -9` left, unless one is in use there.
  static void sweep(const fs::path& parent);

  const fs::path& path() const { return path_; }
  // From now on those signals do nothing: for last steps, which must not be left half done.
  void ignore_signals();

 private:
  const SignalQueue signals_;
  const UniqueFd parent_lock_;
  const fs::path path_;
  const EventFd finished_;
  std::thread watcher_;
};

}  // namespace trimus::coordinator
