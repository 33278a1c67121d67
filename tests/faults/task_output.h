#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// What the task program writes. It is shared with the checker, which must know it without asking Trimus.
namespace trimus::faults {

struct TaskOutput {
  std::string out;
  std::string err;
};

// Bytes of every value, which depend on the run and the stream, so no piece can stand in for another.
inline std::string noise(std::string_view name, std::size_t size) {
  std::uint64_t state = 0;
  for (const char c : name) state = state * 131 + static_cast<unsigned char>(c);
  std::string bytes(size, '\0');
  for (char *byte = bytes.data(), *const end = byte + size; byte != end; ++byte) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    *byte = static_cast<char>(state >> 56U);
  }
  return bytes;
}

inline TaskOutput output_of(const std::string& run, std::size_t stdout_size) {
  return {noise(run + " stdout", stdout_size), noise(run + " stderr", stdout_size / 8)};
}

}  // namespace trimus::faults
