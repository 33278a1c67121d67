// Publishing agents, and a caller's logs and files.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "coordinator/a2a/server/turn_output.h"
#include "coordinator/api/handlers.h"
#include "coordinator/api/views.h"
#include "coordinator/http/audit.h"
#include "coordinator/http/file_transfer.h"
#include "shared/text/strings.h"

namespace trimus::coordinator::handlers {
namespace {

constexpr std::size_t kLongestDescription = 1000;

template <class Parse>
auto in_path(const Call& call, const char* name, Parse parse) {
  const Json text = call.request.parameter(name);
  return Field(text, name).parsed(parse);
}

std::string read_description(const Field& field) {
  std::string text(trim(field.text()));
  if (text.size() > kLongestDescription || printable(text) != text)
    field.fail(fmt::format("must be one line of at most {} bytes", kLongestDescription));
  return text;
}

using Publishing = std::function<std::optional<Publication>(const std::optional<Publication>& before)>;

http::Response set_publication(Call& call, const Publishing& change) {
  const std::string name = in_path(call, "name", parse_agent_name);
  return call.services.store.write([&](Transaction& db) {
    Agent agent = existing_agent(db, call.company(), name);
    const std::optional<Publication> after = change(agent.publication);
    if (std::exchange(agent.publication, after) != after) {
      save_publication(db, call.company(), agent);
      Change record{after ? "agent.publish" : "agent.unpublish", name, {call.company()}};
      if (after) record.detail = after->is_public ? "on the public card too" : "on the extended card";
      audit(db, call, record);
    }
    return http::json_response(agent_view(agent, call.token()));
  });
}

http::Response get_turn_file(Call& call, FileKind kind) {
  const Caller& caller = call.caller();
  const StoredFile file = find_turn_file(call.services, caller, in_path(call, "turn", TaskId::parse), kind);
  http::Response response = stream_file(call.services.store, file, call.offset());
  response.stream = [&store = call.services.store, caller, next = std::move(response.stream)] {
    store.read([&](Snapshot& db) { confirm_caller(db, caller); });
    return next();
  };
  return response;
}

}  // namespace

http::Response publish_agent(Call& call) {
  const Field body = call.body();
  body.allow_only({"description", "public"});
  std::optional<std::string> description;
  if (const auto field = body.find("description")) description = read_description(*field);
  const bool is_public = body.find("public") && body.at("public").boolean();
  return set_publication(call, [&](const std::optional<Publication>& before) {
    return Publication{description.value_or(before ? before->description : ""), is_public};
  });
}

http::Response unpublish_agent(Call& call) {
  call.body().allow_only({});
  return set_publication(call, [](const std::optional<Publication>&) { return std::nullopt; });
}

http::Response get_turn_log(Call& call) {
  const Caller& caller = call.caller();
  return http::json_response(read_turn_log(call.services, caller, in_path(call, "turn", TaskId::parse),
                                           call.offset(), call.wait_deadline())
                                 .to_json());
}

http::Response get_turn_patch(Call& call) { return get_turn_file(call, FileKind::patch); }
http::Response get_turn_artifacts(Call& call) { return get_turn_file(call, FileKind::artifacts); }

}  // namespace trimus::coordinator::handlers
