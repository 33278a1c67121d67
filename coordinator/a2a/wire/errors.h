#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "shared/json/json.h"

namespace trimus::a2a {

// Each value is its JSON-RPC code.
enum class Fault {
  task_not_found = -32001,
  task_not_cancelable = -32002,
  push_not_supported = -32003,
  unsupported_operation = -32004,
  content_type_not_supported = -32005,
  invalid_agent_response = -32006,
  extended_card_not_configured = -32007,
  extension_required = -32008,
  version_not_supported = -32009,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  internal = -32603,
  not_json = -32700,
};

// A refusal that the protocol has a name for. A server throws it, and a client throws it again.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}

  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

Error push_not_supported();

// The value of `error` in a JSON-RPC response.
Json encode_rpc_error(const Error& error);
// The value of `error` in an HTTP+JSON reply, whose `code` is the reply's status.
Json encode_http_error(const Error& error);
// The same for a refusal that A2A has no name for, such as a 401.
Json encode_http_error(int status, const std::string& reason, const std::string& message);

// Reads the value of `error` in either binding. Gives nothing unless it names a Fault, so a client then
// judges by the HTTP status. The message is made printable and cut short.
std::optional<Error> read_error(const Json& error);

}  // namespace trimus::a2a
