#pragma once

#include "shared/os/files.h"

namespace trimus {

// A file to write and read back. It has no name, so an interrupted process leaves nothing behind.
UniqueFd nameless_file(const fs::path& directory = fs::temp_directory_path());

}  // namespace trimus
