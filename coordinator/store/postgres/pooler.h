#pragma once

#include <functional>

#include "coordinator/store/postgres/pipeline.h"

namespace trimus::coordinator::postgres {

// LISTEN, prepared statements and the session's settings need one session of the server for as long as the
// connection lasts. This throws StoreError, with the remedy, if a pooler lends it one for each transaction
// instead. `fresh` must be unused. `open_another` is called only behind a pooler.
void require_own_session(Pipeline& fresh, const std::function<Pipeline()>& open_another);

}  // namespace trimus::coordinator::postgres
