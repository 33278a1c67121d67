#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "worker/isolation/init/protocol/messages.h"

// The system calls that can set a file's mode, and the seccomp filter that stops them.
namespace trimus::worker::init {

// A call that changes who may use a file that exists. The new values follow the arguments that name the file.
struct AccessCall {
  enum class Change { mode, owner, set_attribute, remove_attribute };  // An ACL is an attribute.
  enum class Naming { path, unfollowed_path, descriptor, directory_and_path };

  Change change;
  Naming naming;
  unsigned flags_at = 0;  // Which argument holds AT_ flags, unless 0.

  unsigned values_at() const { return naming == Naming::directory_and_path ? 2 : 1; }
};

std::optional<AccessCall> find_access_call(const seccomp_data& call);

// Gives `action` to each AccessCall that `guard` must look at. It refuses to create a setuid or setgid file,
// and refuses the calls that could do either out of a filter's sight.
std::vector<sock_filter> mode_filter(ModeGuard guard, std::uint32_t action);

}  // namespace trimus::worker::init
