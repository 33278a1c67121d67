#pragma once

#include "coordinator/client/arguments.h"
#include "shared/json/json.h"
#include "shared/os/environment.h"

namespace trimus::cli {

// The task to submit: the file, the flags over it, and `--set` over those. `--env NAME` takes its value from
// `environment`. Which fields exist is left to the coordinator, which may be newer than this client. Throws
// InvalidInput. A directory to upload is left as `workspace.path`.
Json build_task(const Arguments& flags, const Environment& environment);
// The same for an agent or a reply, which need no command. `base` stands in for a file that is not given.
Json apply_flags(const Arguments& flags, const Environment& environment, Json base);

// For words before `--` that belong to no flag. `file` says what -f takes.
void refuse_stray_words(const Arguments& flags, const std::string& file);

}  // namespace trimus::cli
