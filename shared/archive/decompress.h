#pragma once

#include <functional>
#include <string_view>

namespace trimus::archive {

// Whether a file that starts so is a zip file, or is compressed with gzip or zstd.
bool is_compressed(std::string_view start);

// For a search: gives `take` what such a file expands to, in pieces, until it returns false. It reads `in`
// from its start. Damage and encryption end it early, as does more than a gibibyte.
void read_decompressed(int in, const std::function<bool(std::string_view)>& take);

}  // namespace trimus::archive
