#pragma once

#include "coordinator/client/api.h"
#include "coordinator/client/send/packer.h"
#include "shared/protocol/files.h"

// Files to and from the coordinator. A lost connection resumes where it broke off.
namespace trimus::cli {

// Sends what the coordinator lacks of a file. `query` goes with each part.
protocol::FileIdentity upload(Api& api, const PackedLayer& layer, http::Query query = {});
// Whether it still has all of one that this token sent.
bool has_upload(Api& api, const protocol::FileIdentity& identity);

// Gives `take` a stored file from `offset` on. Progress is shown if there is a `shown_size`.
void download(Api& api, std::string_view path, http::Query query, std::uint64_t offset,
              const std::function<void(std::string_view)>& take, std::uint64_t shown_size = 0);

// The `files` entry of that kind, of a task or one of its runs, if there is one.
const Json* find_file(const Json& owner, FileKind kind);

// A verified copy with no name, positioned at its start. `attempt` is by default the latest. If there is no
// such file, the coordinator's refusal says why.
UniqueFd download_file(Api& api, const Json& task, FileKind kind, std::optional<std::int64_t> attempt = {});
// The same for the changes that a `--from` task began with, which outlive the task that made them.
UniqueFd download_inherited_changes(Api& api, const Json& task);

// One of the coordinator's limits, in bytes.
std::uint64_t fetch_limit(Api& api, std::string_view name);

}  // namespace trimus::cli
