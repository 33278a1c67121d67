#pragma once

#include "shared/model/outcome.h"
#include "worker/run/run_log.h"

namespace trimus::worker {

// Makes an outcome, once redacted, small enough for one record of the journal. Texts are cut. Data cannot be,
// so too much of it is dropped, and a success becomes a failure. `log` is told what is missing.
void fit_to_journal(Outcome& outcome, RunLog& log);

}  // namespace trimus::worker
