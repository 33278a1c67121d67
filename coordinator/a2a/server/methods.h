#pragma once

#include "coordinator/a2a/server/subscription.h"

// A2A's methods as every binding has them: parameters in, and a result or a stream out.
namespace trimus::a2a {

enum class Method { send, send_streaming, get, list, cancel, subscribe, extended_card, push_config };

struct Answer {
  Json result;
  std::shared_ptr<Subscription> stream;  // In place of a result.
};

// Throws Error, or http::Error for what A2A has no name for.
Answer invoke(const coordinator::Call& call, Method method, Json params);

}  // namespace trimus::a2a
