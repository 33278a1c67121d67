#pragma once

#include <string_view>

// What a file's first bytes say that it is. What looks packed and cannot be opened is held back, so short
// marks are checked with the fields that follow them.
namespace trimus::archive {

// The library's ARCHIVE_FILTER_ code.
int compression_of(std::string_view start);

// A `stored` archive holds its members as they are: tar, ar or cpio.
enum class Packing { none, compressed, zip, stored, unreadable };
Packing packing_of(std::string_view start);

}  // namespace trimus::archive
