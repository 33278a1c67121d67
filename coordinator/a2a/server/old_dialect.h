#pragma once

#include "coordinator/a2a/server/methods.h"

// A2A 0.3 over JSON-RPC, as a rewriting of 1.0's documents.
namespace trimus::a2a::old_dialect {

// Into 1.0. Throws InvalidInput.
Json upgrade_params(Method method, Json params);

// From 1.0.
Json downgrade_result(Method method, Json result);
Json downgrade_event(Json event, bool is_last);
Json downgrade_card(Json card);

}  // namespace trimus::a2a::old_dialect
