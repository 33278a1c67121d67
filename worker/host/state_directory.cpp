#include "worker/host/state_directory.h"

#include "shared/base/invalid_input.h"
#include "shared/os/files.h"

namespace trimus::worker {

StateDirectory::StateDirectory(const fs::path& home) : path_(path_in(home)) {
  make_private_directory(path_);
  auto lock = try_lock_file(path_ / "lock");
  if (!lock) {
    throw InvalidInput("another trimus-worker is using " + path_.string() +
                       "; stop it first, or give this one a TRIMUS_HOME of its own");
  }
  lock_ = std::move(*lock);
}

bool StateDirectory::is_held(const fs::path& home) { return !try_lock_file(path_in(home) / "lock"); }

}  // namespace trimus::worker
