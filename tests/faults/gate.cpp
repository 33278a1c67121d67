#include "tests/faults/gate.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/fanotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <stdexcept>
#include <tuple>

#include "shared/os/files.h"
#include "shared/os/system_error.h"

namespace trimus::faults {

Gate::Gate(const fs::path& disk, Choice is_chosen)
    : opens_(checked(::fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_NONBLOCK, O_RDONLY | O_CLOEXEC),
                     "watch for opens")),
      is_chosen_(std::move(is_chosen)) {
  struct statfs system{};
  checked(::statfs(disk.c_str(), &system), "examine", disk.native());
  if (system.f_type != TMPFS_MAGIC) throw std::logic_error(disk.string() + " is not a small disk");
  checked(::fanotify_mark(opens_.get(), FAN_MARK_ADD | FAN_MARK_FILESYSTEM, FAN_OPEN_PERM, AT_FDCWD,
                          disk.c_str()),
          "watch", disk.native());
  thread_ = std::jthread([this] { answer_opens(); });
}

void Gate::answer_opens() {
  UniqueFd held;
  while (wait_readable({done_.fd(), opens_.get()}) == opens_.get()) {
    fanotify_event_metadata event{};
    if (::read(opens_.get(), &event, sizeof event) <= 0) continue;  // Its process has been killed since.
    UniqueFd file(event.fd);
    if (!held && is_chosen_(fs::read_symlink("/proc/self/fd/" + std::to_string(event.fd)))) {
      held = std::move(file);  // An answer names its open by this number, so no other may get it.
      is_holding_ = true;
      continue;
    }
    const fanotify_response allow{.fd = event.fd, .response = FAN_ALLOW};
    std::ignore = ::write(opens_.get(), &allow, sizeof allow);
  }
}

}  // namespace trimus::faults
