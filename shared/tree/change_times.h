#pragma once

namespace trimus {

// An overlay has the times of the file system beneath it, and does not say which that is.
enum class Overlay { trusted, distrusted };

// Whether the ctimes on that descriptor's file system are this host's own, and follow every write.
bool keeps_change_times(int fd, Overlay overlay);

}  // namespace trimus
