#include "coordinator/store/postgres/libpq.h"

#include "shared/os/loaded_library.h"

namespace trimus::coordinator::postgres {

void* Libpq::address_of(const char* name) {
  static const LoadedLibrary kLibrary("libpq.so.5", "libpq5");
  return kLibrary.address_of(name);
}

const Libpq& pq() {
  static const Libpq kFunctions;
  return kFunctions;
}

}  // namespace trimus::coordinator::postgres
