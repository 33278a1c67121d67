#include <cstddef>
#include <cstdint>

#include "tests/fuzz/targets/targets.h"

// An exception that escapes ends the process, which libFuzzer reports with the input.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  trimus::fuzz::TRIMUS_FUZZ_TARGET({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
