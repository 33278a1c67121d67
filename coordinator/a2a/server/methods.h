#pragma once

#include <functional>
#include <memory>

#include "coordinator/a2a/server/subscription.h"

// A2A's methods as every binding has them: parameters in, and a result or a stream out.
namespace trimus::a2a {

enum class Method { send, send_streaming, get, list, cancel, subscribe, extended_card, push_config };

struct Exchange {
  std::shared_ptr<Operations> operations;
  Caller caller;
  std::function<bool()> client_is_gone;
  bool takes_certificates = true;                 // Whether its listener asks for one.
  std::function<void()> on_params_freed = [] {};  // Called before a wait that may last for hours.
};

struct Answer {
  Json result;
  std::shared_ptr<Subscription> stream;  // In place of a result.
};

// Throws Error, or http::Error for what A2A has no name for.
Answer invoke(const Exchange& exchange, Method method, Json params);

}  // namespace trimus::a2a
