#pragma once

#include <nlohmann/json.hpp>

#include "shared/json/json.h"

namespace trimus::a2a {

// An encoded card, for a listener that asks for no client certificate. A client may choose any of the
// requirements, so none may be left that it cannot meet.
inline Json without_certificate_scheme(Json card) {
  card.at("securitySchemes").erase("certificate");
  std::erase_if(card.at("securityRequirements").get_ref<Json::array_t&>(),
                [](const Json& requirement) { return requirement.at("schemes").contains("certificate"); });
  return card;
}

}  // namespace trimus::a2a
