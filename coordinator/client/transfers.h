#pragma once

#include "coordinator/client/api.h"
#include "shared/protocol/files.h"

// Files to and from the coordinator. A lost connection resumes where it broke off.
namespace trimus::cli {

// If the task has a `workspace.path`, uploads that directory, unless the company has it already, and names
// the upload in its place. Returns the git command that will apply the task's patch.
std::string upload_workspace(Api& api, Json& task);

// The `files` entry of that kind, of a task or one of its runs, if there is one.
const Json* find_file(const Json& owner, FileKind kind);

// A verified copy with no name, positioned at its start. `attempt` is by default the latest. If there is no
// such file, the coordinator's refusal says why.
UniqueFd download_file(Api& api, const Json& task, FileKind kind, std::optional<std::int64_t> attempt = {});

// One of the coordinator's limits, in bytes.
std::uint64_t fetch_limit(Api& api, std::string_view name);

}  // namespace trimus::cli
