#pragma once

#include <cstddef>
#include <functional>

namespace trimus {

// How many threads it pays to put to work on one tree.
unsigned tree_threads();

// Calls `work(first, end)` for ranges that together cover [0, count), on several threads if each gets at
// least `least` items. Rethrows the first exception, once all have ended.
void in_parallel(std::size_t count, std::size_t least,
                 const std::function<void(std::size_t, std::size_t)>& work);

}  // namespace trimus
