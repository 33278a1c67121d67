#pragma once

#include "coordinator/http/call.h"
#include "coordinator/store/files.h"

// The files that a task's runs left, on their way to a client.
namespace trimus::coordinator {

// That of the query's `attempt`, or of the latest. Where there is none, the 404 says why.
StoredFile wanted_run_file(const Call& call, const Task& task, FileKind kind);

// Has a browser save the reply and never show it, whatever it holds. `name` may be any bytes.
http::Response as_attachment(http::Response response, std::string_view name);

}  // namespace trimus::coordinator
