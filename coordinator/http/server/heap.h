#pragma once

#include <malloc.h>

namespace trimus {

// Left to itself, the allocator keeps up to 64 MiB of freed memory for each arena, and more in lists that it
// does not merge. The server's threads live long, so all of that would stay.
inline void keep_little_free_memory() {
  constexpr int kMostKept = 2 << 20;
  ::mallopt(M_MXFAST, 0);
  ::mallopt(M_TRIM_THRESHOLD, kMostKept);
  ::mallopt(M_MMAP_THRESHOLD, kMostKept);
}

// For after a large document has been freed. The allocator keeps small blocks for the thread that freed them,
// so each further thread that parsed one would add as much again.
inline void return_free_memory() { ::malloc_trim(0); }

}  // namespace trimus
