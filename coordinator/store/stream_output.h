#pragma once

#include <cstdint>
#include <string>

#include "coordinator/store/tasks.h"
#include "shared/model/log_chunk.h"

// One stream of a run's log. The bytes of the others stay in the database, however many they are.
namespace trimus::coordinator {

std::uint64_t stream_size(Snapshot& db, const Run& run, Stream stream);
std::string read_stream_start(Snapshot& db, const Run& run, Stream stream, std::uint64_t max_bytes);

}  // namespace trimus::coordinator
