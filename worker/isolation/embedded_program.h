#pragma once

#include <string_view>

#include "shared/os/unique_fd.h"

namespace trimus::worker {

// A sealed file. `bytes` must be what TRIMUS_EMBED_PROGRAM gave. Throws std::system_error.
UniqueFd executable_in_memory(const char* name, std::string_view bytes);

// The file that init/ builds.
std::string_view init_program_bytes();

}  // namespace trimus::worker

// Defines `std::string_view NAME()`, which gives the bytes of the program that trimus_embedded_program() in
// CMake has built for this source file. Use it once, outside any namespace.
#define TRIMUS_EMBED_PROGRAM(NAME)                                                          \
  asm(".pushsection .rodata\n" #NAME "_begin: .incbin \"" TRIMUS_EMBEDDED_FILE "\"\n" #NAME \
      "_end:\n.popsection");                                                                \
  extern "C" __attribute__((visibility("hidden"))) const char NAME##_begin[], NAME##_end[]; \
  namespace {                                                                               \
  std::string_view NAME() { return {NAME##_begin, NAME##_end}; }                            \
  }
