#include "coordinator/a2a/wire/agent_card.h"

#include "coordinator/a2a/wire/proto_json.h"
#include "shared/text/strings.h"

namespace trimus::a2a {
namespace {

Interface read_interface(const Field& field) {
  return {.url = proto::required_text(field, "url"),
          .binding = proto::text(field, "protocolBinding"),
          .version = major_and_minor(proto::text(field, "protocolVersion")),
          .tenant = proto::text(field, "tenant")};
}

}  // namespace

AgentCard read_agent_card(const Field& field) {
  const Field capabilities = field.section("capabilities");
  AgentCard card{
      .interfaces = proto::list(field, "supportedInterfaces", read_interface),
      .streaming = proto::flag(capabilities, "streaming"),
      .has_extended_card = proto::flag(capabilities, "extendedAgentCard") ||
                           proto::flag(field, "supportsAuthenticatedExtendedCard"),
      .extension_uris =
          proto::list(capabilities, "extensions", [](const Field& item) { return proto::text(item, "uri"); }),
      .skill_ids = proto::list(field, "skills", [](const Field& item) { return proto::text(item, "id"); })};
  if (!card.interfaces.empty()) return card;
  if (!field.find("url")) field.fail("this is not an agent card: it has no supportedInterfaces");
  const std::string binding = proto::text(field, "preferredTransport");
  card.interfaces.push_back(
      {proto::required_text(field, "url"), binding.empty() ? kJsonRpc : binding, kOldVersion});
  return card;
}

std::string major_and_minor(std::string_view version) {
  version = trim(version);
  const std::size_t dot = version.find('.');
  return std::string(dot == version.npos ? version : version.substr(0, version.find('.', dot + 1)));
}

}  // namespace trimus::a2a
