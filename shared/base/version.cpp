#include "shared/base/version.h"

namespace trimus {

std::string_view version() { return TRIMUS_VERSION; }

}  // namespace trimus
