#include "coordinator/api/common/views.h"

#include <nlohmann/json.hpp>

#include "shared/http/url.h"

namespace trimus::coordinator {

void hide_private_values(Json& holder) {
  Json& config = holder["adapter_config"];
  for (const char* table : {"env", "headers"}) {
    if (!config.contains(table)) continue;
    for (Json& value : config[table]) value = nullptr;
  }
  if (const auto field = Field(config).find("endpoint_url")) {
    const http::Url url = field->parsed(http::Url::parse);
    if (url.target != "/") config["endpoint_url"] = url.origin() + "/...";
  }
}

Json denial_view(const DenialEvent& event) {
  Json view = event.tally.to_json();
  view.update({{"company", event.company.str()}, {"task", event.task.str()}, {"run", event.run.str()}});
  return view;
}

}  // namespace trimus::coordinator
