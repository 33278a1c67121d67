#include "coordinator/a2a/wire/agent_card.h"

#include "coordinator/a2a/wire/proto_json.h"
#include "shared/text/strings.h"

namespace trimus::a2a {
namespace {

using proto::put;

Json encode_capabilities(const AgentCard& card) {
  Json capabilities{{"streaming", card.streaming},
                    {"pushNotifications", false},
                    {"extendedAgentCard", card.has_extended_card}};
  for (const Extension& extension : card.extensions) {
    Json json{{"uri", extension.uri}};
    put(json, "description", extension.description);
    put(json, "required", extension.required);
    put(json, "params", extension.params);
    capabilities["extensions"].push_back(std::move(json));
  }
  return capabilities;
}

void declare_security(Json& card, const char* name, const char* kind, Json scheme) {
  card["securitySchemes"][name][kind] = std::move(scheme);
  card["securityRequirements"].emplace_back()["schemes"][name]["list"] = Json::array();
}

Interface read_interface(const Field& field) {
  return {.url = proto::required_text(field, "url"),
          .binding = proto::text(field, "protocolBinding"),
          .version = major_and_minor(proto::text(field, "protocolVersion")),
          .tenant = proto::text(field, "tenant")};
}

std::vector<Interface> read_old_interfaces(const Field& card) {
  const auto old = [](const Field& field, std::string_view binding_key) {
    const std::string binding = proto::text(field, binding_key);
    return Interface{proto::required_text(field, "url"), binding.empty() ? kJsonRpc : binding, kOldVersion};
  };
  std::vector<Interface> interfaces =
      proto::list(card, "additionalInterfaces", [&](const Field& field) { return old(field, "transport"); });
  interfaces.insert(interfaces.begin(), old(card, "preferredTransport"));
  return interfaces;
}

Skill read_skill(const Field& field) {
  return {.id = proto::text(field, "id"),
          .name = proto::text(field, "name"),
          .description = proto::text(field, "description"),
          .tags = proto::texts(field, "tags"),
          .examples = proto::texts(field, "examples")};
}

Extension read_extension(const Field& field) {
  return {.uri = proto::text(field, "uri"),
          .description = proto::text(field, "description"),
          .required = proto::flag(field, "required"),
          .params = proto::metadata(field, "params")};
}

}  // namespace

std::vector<Interface> served_interfaces(const std::string& origin) {
  const std::string url = origin + kServicePath;
  return {{url, kJsonRpc, kVersion}, {url, kHttpJson, kVersion}, {url, kJsonRpc, kOldVersion}};
}

Json encode(const AgentCard& card) {
  Json json{{"name", card.name},
            {"description", card.description},
            {"version", card.version},
            {"capabilities", encode_capabilities(card)},
            {"defaultInputModes", card.input_modes},
            {"defaultOutputModes", card.output_modes},
            {"supportedInterfaces", Json::array()},
            {"skills", Json::array()}};
  for (const Interface& interface : card.interfaces) {
    Json& entry = json["supportedInterfaces"].emplace_back(Json{{"url", interface.url},
                                                                {"protocolBinding", interface.binding},
                                                                {"protocolVersion", interface.version}});
    put(entry, "tenant", interface.tenant);
  }
  for (const Skill& skill : card.skills) {
    Json& entry = json["skills"].emplace_back(Json{
        {"id", skill.id}, {"name", skill.name}, {"description", skill.description}, {"tags", skill.tags}});
    put(entry, "examples", skill.examples);
  }
  declare_security(json, "token", "httpAuthSecurityScheme", {{"scheme", "Bearer"}});
  declare_security(json, "certificate", "mtlsSecurityScheme", Json::object());
  return json;
}

AgentCard read_agent_card(const Field& field) {
  const Field capabilities = field.section("capabilities");
  AgentCard card{.name = proto::text(field, "name"),
                 .description = proto::text(field, "description"),
                 .version = proto::text(field, "version"),
                 .interfaces = proto::list(field, "supportedInterfaces", read_interface),
                 .streaming = proto::flag(capabilities, "streaming"),
                 .has_extended_card = proto::flag(capabilities, "extendedAgentCard") ||
                                      proto::flag(field, "supportsAuthenticatedExtendedCard"),
                 .extensions = proto::list(capabilities, "extensions", read_extension),
                 .input_modes = proto::texts(field, "defaultInputModes"),
                 .output_modes = proto::texts(field, "defaultOutputModes"),
                 .skills = proto::list(field, "skills", read_skill)};
  if (card.interfaces.empty()) {
    if (!field.find("url")) field.fail("this is not an agent card: it has no supportedInterfaces");
    card.interfaces = read_old_interfaces(field);
  }
  return card;
}

std::string major_and_minor(std::string_view version) {
  version = trim(version);
  const std::size_t dot = version.find('.');
  return std::string(dot == version.npos ? version : version.substr(0, version.find('.', dot + 1)));
}

}  // namespace trimus::a2a
