#pragma once

#include <string_view>

#include "shared/os/unique_fd.h"

namespace trimus::worker {

// A part of the worker's own file. Its end gives back the memory that reading it took.
struct EmbeddedProgram {
  std::string_view bytes;

  ~EmbeddedProgram();
};

// A sealed file. Throws std::system_error.
UniqueFd executable_in_memory(const char* name, std::string_view bytes);

// The file that init/ builds.
EmbeddedProgram embedded_init();

}  // namespace trimus::worker

// Defines `EmbeddedProgram NAME()`, which gives the program that trimus_embedded_program() in
// CMake has built for this source file. Use it once, outside any namespace.
#define TRIMUS_EMBED_PROGRAM(NAME)                                                          \
  asm(".pushsection .rodata\n" #NAME "_begin: .incbin \"" TRIMUS_EMBEDDED_FILE "\"\n" #NAME \
      "_end:\n.popsection");                                                                \
  extern "C" __attribute__((visibility("hidden"))) const char NAME##_begin[], NAME##_end[]; \
  namespace {                                                                               \
  trimus::worker::EmbeddedProgram NAME() { return {{NAME##_begin, NAME##_end}}; }           \
  }
