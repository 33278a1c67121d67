#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "worker/workspace/workspace.h"

namespace trimus::worker {

inline constexpr const char* kWorkspacePath = "/workspace";

// The line that git's credential store wants for `secret`, which is a token or USER:PASSWORD. It holds for
// the repository's own host alone.
std::string stored_credential(const GitSource& source, std::string_view secret);

// Clones the task's repository into the empty directory `files`, which must belong to the sandbox's user. Git
// runs in a sandbox of its own, so it has the company's egress rules and no more, and the run never shares a
// place with the credential. Returns the commit, unless the repository is empty. Throws std::runtime_error.
std::optional<std::string> clone_repository(const WorkspaceRequest& request, const WorkspaceConfig& config,
                                            Isolation& sandbox, const ResourceLimits& limits,
                                            const std::filesystem::path& files);

}  // namespace trimus::worker
