#pragma once

#include <malloc.h>

namespace trimus {

// For after a large document has been freed. The allocator keeps small blocks for the thread that freed them,
// so each further thread that parsed one would add as much again.
inline void return_free_memory() { ::malloc_trim(0); }

}  // namespace trimus
