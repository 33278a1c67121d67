#include "shared/tree/nameless_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "shared/os/system_error.h"

namespace trimus {

// Not O_TMPFILE, which some file systems lack.
UniqueFd nameless_file(const fs::path& directory) {
  std::string name = directory / "trimus-XXXXXX";
  UniqueFd file(checked(::mkostemp(name.data(), O_CLOEXEC), "make a file in", directory.native()));
  ::unlink(name.c_str());
  return file;
}

}  // namespace trimus
