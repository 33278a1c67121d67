#include "shared/archive/library.h"

#include "shared/os/loaded_library.h"

namespace trimus::archive {

void* Library::address_of(const char* name) {
  static const LoadedLibrary kLibrary("libarchive.so.13", "libarchive13");
  return kLibrary.address_of(name);
}

const Library& library() {
  static const Library kLibrary;
  return kLibrary;
}

}  // namespace trimus::archive
