#include "coordinator/a2a/wire/errors.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "shared/text/strings.h"

namespace trimus::a2a {
namespace {

constexpr std::size_t kLongestMessage = 1000;

struct Spelling {
  Fault fault;
  int http_status;
  const char* status;
  const char* reason;
};

constexpr std::array<Spelling, 14> kSpellings{{
    {Fault::task_not_found, 404, "NOT_FOUND", "TASK_NOT_FOUND"},
    {Fault::task_not_cancelable, 400, "FAILED_PRECONDITION", "TASK_NOT_CANCELABLE"},
    {Fault::push_not_supported, 400, "FAILED_PRECONDITION", "PUSH_NOTIFICATION_NOT_SUPPORTED"},
    {Fault::unsupported_operation, 400, "FAILED_PRECONDITION", "UNSUPPORTED_OPERATION"},
    {Fault::content_type_not_supported, 400, "INVALID_ARGUMENT", "CONTENT_TYPE_NOT_SUPPORTED"},
    {Fault::invalid_agent_response, 500, "INTERNAL", "INVALID_AGENT_RESPONSE"},
    {Fault::extended_card_not_configured, 400, "FAILED_PRECONDITION", "EXTENDED_AGENT_CARD_NOT_CONFIGURED"},
    {Fault::extension_required, 400, "FAILED_PRECONDITION", "EXTENSION_SUPPORT_REQUIRED"},
    {Fault::version_not_supported, 400, "FAILED_PRECONDITION", "VERSION_NOT_SUPPORTED"},
    {Fault::invalid_request, 400, "INVALID_ARGUMENT", "INVALID_REQUEST"},
    {Fault::method_not_found, 404, "NOT_FOUND", "METHOD_NOT_FOUND"},
    {Fault::invalid_params, 400, "INVALID_ARGUMENT", "INVALID_PARAMS"},
    {Fault::internal, 500, "INTERNAL", "INTERNAL_ERROR"},
    {Fault::not_json, 400, "INVALID_ARGUMENT", "INVALID_REQUEST"},
}};

// A client may have made an Error of a code that has no name.
const Spelling& spelling_of(Fault fault) {
  const auto* found = std::ranges::find(kSpellings, fault, &Spelling::fault);
  return found == kSpellings.end() ? spelling_of(Fault::internal) : *found;
}

const char* status_name(int http_status) {
  static const std::map<int, const char*> names{{401, "UNAUTHENTICATED"},    {403, "PERMISSION_DENIED"},
                                                {404, "NOT_FOUND"},          {409, "ABORTED"},
                                                {429, "RESOURCE_EXHAUSTED"}, {503, "UNAVAILABLE"}};
  if (names.contains(http_status)) return names.at(http_status);
  return http_status < 500 ? "INVALID_ARGUMENT" : "INTERNAL";
}

Json details(const std::string& reason, const char* domain = "a2a-protocol.org") {
  return Json::array(
      {Json{{"@type", "type.googleapis.com/google.rpc.ErrorInfo"}, {"reason", reason}, {"domain", domain}}});
}

bool holds(const Json& object, const char* key, const Json& value) {
  return object.contains(key) && object.at(key) == value;
}

bool names(const Json& error, const Spelling& spelling) {
  if (holds(error, "code", static_cast<int>(spelling.fault))) return true;
  if (!error.contains("details")) return false;
  const Json& list = error.at("details");
  return std::any_of(list.begin(), list.end(),
                     [&](const Json& detail) { return holds(detail, "reason", spelling.reason); });
}

}  // namespace

Error push_not_supported() {
  return {Fault::push_not_supported,
          "push notifications are not supported; subscribe to the task or poll it"};
}

Json encode_rpc_error(const Error& error) {
  return {{"code", static_cast<int>(error.fault())},
          {"message", error.what()},
          {"data", details(spelling_of(error.fault()).reason)}};
}

Json encode_http_error(const Error& error) {
  const Spelling& spelling = spelling_of(error.fault());
  return {{"code", spelling.http_status},
          {"status", spelling.status},
          {"message", error.what()},
          {"details", details(spelling.reason)}};
}

Json encode_http_error(int status, const std::string& reason, const std::string& message) {
  return {{"code", status},
          {"status", status_name(status)},
          {"message", message},
          {"details", details(to_upper(reason), "trimus")}};
}

std::optional<Error> read_error(const Json& error) {
  for (const Spelling& spelling : kSpellings) {
    if (!names(error, spelling)) continue;
    const bool has_message = error.contains("message") && error.at("message").is_string();
    const std::string message = has_message ? error.at("message").get<std::string>() : spelling.reason;
    return Error(spelling.fault, printable(message.substr(0, kLongestMessage)));
  }
  return std::nullopt;
}

}  // namespace trimus::a2a
