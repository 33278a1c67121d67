#pragma once

#include <string>
#include <vector>

#include "shared/model/task_spec.h"

// What a submission must meet before its work may leave for an endpoint or a peer.
namespace trimus::coordinator {

// For a request that names no agent. Throws http::Error if it asks for `lambda`.
void refuse_own_endpoint(const Field& request);

// Throws InvalidInput unless one of the company's peers could be meant.
void require_peer_among(const std::vector<std::string>& peers, const TaskSpec& spec);

}  // namespace trimus::coordinator
