#pragma once

#include "coordinator/model/histogram.h"

namespace trimus::coordinator {

// How long the store takes, since it was opened.
struct StoreMeters {
  static constexpr auto kBounds = [] {
    using namespace std::chrono_literals;
    return std::to_array<Histogram::Duration>(
        {100us, 250us, 500us, 1ms, 2500us, 5ms, 10ms, 25ms, 50ms, 100ms, 250ms, 500ms, 1s, 2500ms, 10s});
  }();

  Histogram reads{kBounds};    // As its caller sees one, with the wait for a connection.
  Histogram writes{kBounds};   // The same, with the wait for the writer.
  Histogram commits{kBounds};  // The disk's part of each batch of writes.
};

}  // namespace trimus::coordinator
