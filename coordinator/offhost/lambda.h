#pragma once

#include "coordinator/http/outbound/outbound.h"
#include "coordinator/offhost/job.h"

namespace trimus::coordinator {

// Makes one HTTP call for each run, and never a second. docs/reference/topics/lambda.md describes it.
Executor lambda_executor(http::OutboundOptions options);

}  // namespace trimus::coordinator
