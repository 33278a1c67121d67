#pragma once

#include "coordinator/http/server/server.h"
#include "coordinator/tasks/file_parts.h"

namespace trimus::coordinator {

// `store` must outlive the reply.
http::Response stream_file(Store& store, const StoredFile& file, std::uint64_t offset);

}  // namespace trimus::coordinator
