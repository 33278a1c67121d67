#include "tests/support/machine.h"

#include "shared/os/environment.h"

namespace trimus::test {

std::filesystem::path product_program(std::string_view name) {
  return (own_executable().parent_path() / "../../bin" / name).lexically_normal();
}

std::filesystem::path source_file(std::string_view relative_path) {
  return std::filesystem::path(TRIMUS_SOURCE_DIR) / relative_path;
}

bool is_sanitized() { return TRIMUS_SANITIZED != 0; }

}  // namespace trimus::test
