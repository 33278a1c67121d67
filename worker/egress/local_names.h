#pragma once

#include <optional>
#include <string>

#include "worker/egress/dns_message.h"
#include "worker/egress/run_context.h"

namespace trimus::worker {

// The reply to a question that a host answers by itself: for a loopback name, for its own hostname, or for
// the name of an address. Nothing for any other. Some programs ask these of DNS whatever /etc/hosts says.
std::optional<std::string> answer_locally(const RunContext& run, const dns::Query& query,
                                          const Hostname& name);

}  // namespace trimus::worker
