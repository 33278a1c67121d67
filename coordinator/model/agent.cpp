#include "coordinator/model/agent.h"

#include <nlohmann/json.hpp>

#include "shared/json/field.h"

namespace trimus::coordinator {

std::set<std::string> Agent::secrets() const {
  const Json json = parse_json(definition);
  auto names = json.at("secrets").get<std::set<std::string>>();
  if (const auto name = Field(json).section("adapter_config").find("auth_header")) names.insert(name->text());
  return names;
}

}  // namespace trimus::coordinator
