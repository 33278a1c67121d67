#include "shared/os/loaded_library.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <stdexcept>

namespace trimus {

LoadedLibrary::LoadedLibrary(const char* soname, const char* package)
    : package_(package), handle_(require(::dlopen(soname, RTLD_NOW))) {}

void* LoadedLibrary::address_of(const char* symbol) const { return require(::dlsym(handle_, symbol)); }

void* LoadedLibrary::require(void* found) const {
  if (found != nullptr) return found;
  const char* cause = ::dlerror();
  throw std::runtime_error(
      fmt::format("cannot load a library: {}; install it, on Debian with `apt-get install {}`",
                  cause != nullptr ? cause : "no reason given", package_));
}

}  // namespace trimus
