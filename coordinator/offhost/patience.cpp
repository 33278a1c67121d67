#include "coordinator/offhost/patience.h"

#include "shared/base/invalid_input.h"
#include "shared/http/error.h"
#include "shared/protocol/messages.h"

namespace trimus::coordinator {

bool is_passing(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const http::Error*>(&error)) {
    // A certificate that has expired is about to be renewed.
    return refusal->is_transient() || refusal->code() == protocol::code::kCertificateExpired;
  }
  return dynamic_cast<const InvalidInput*>(&error) == nullptr;
}

}  // namespace trimus::coordinator
