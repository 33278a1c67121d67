#include "shared/archive/library.h"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace trimus::archive {
namespace {

void* require(void* found) {
  if (found != nullptr) return found;
  const char* cause = ::dlerror();
  throw std::runtime_error(std::string("cannot load libarchive: ") +
                           (cause != nullptr ? cause : "no reason given") +
                           "; install it, on Debian with `apt-get install libarchive13`");
}

}  // namespace

void* Library::address_of(const char* name) {
  static void* const kHandle = require(::dlopen("libarchive.so.13", RTLD_NOW));
  return require(::dlsym(kHandle, name));
}

const Library& library() {
  static const Library kLibrary;
  return kLibrary;
}

}  // namespace trimus::archive
