#pragma once

#include "coordinator/client/apply/plan.h"

namespace trimus::cli::apply {

// Takes all of the plan's steps, or none. It writes everything under temporary names, and then only renames,
// which it can take back. A signal that would end the process does so once the files are as they were. No
// other thread may be running.
void carry_out(const Plan& plan, LocalFiles& local, Contents& contents);

}  // namespace trimus::cli::apply
