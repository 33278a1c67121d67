#pragma once

#include "coordinator/a2a/server/methods.h"
#include "coordinator/a2a/wire/agent_card.h"

// A2A's two bindings, for a call whose caller is known.
namespace trimus::a2a {

http::Response serve_json_rpc(coordinator::Call& call);
// The path's `:id`, if the method has one, names the task.
http::Response serve_http_json(coordinator::Call& call, Method method);

// Major and minor, from the header or else the query. Empty if the client named none.
std::string requested_version(const http::Request& request);
// In HTTP+JSON's form, whichever binding was called: JSON-RPC has no codes for these.
http::Response refusal(const http::Error& error);

}  // namespace trimus::a2a
