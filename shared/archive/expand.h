#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

// For a search of a file and of all that is packed within it.
namespace trimus::archive {

// The file's own bytes are at depth 0, and what an archive or compressed stream holds is one deeper. Pieces
// of different depths come mixed, but each depth's come in order.
inline constexpr std::size_t kDepths = 10;
using PieceSink = std::function<void(std::size_t depth, std::string_view bytes)>;

// Whether a file that starts so is an archive or is compressed.
bool is_packed(std::string_view start);

// Reads `file` from its start. Returns false if some of it could not be expanded: it is damaged, encrypted or
// of a kind such as 7z, has more than kDepths, or takes far more bytes or memory than real data does.
bool read_expanded(int file, const PieceSink& take);

}  // namespace trimus::archive
