#pragma once

namespace trimus {

// The entry of RunSecrets::for_worker that holds, in hex, the key with which a worker seals the values that a
// conversation has had. The coordinator derives it for each turn, so a worker's disk never holds it.
inline constexpr const char* kHistoryKeyName = "TRIMUS_HISTORY_KEY";

}  // namespace trimus
