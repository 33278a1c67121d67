#include "coordinator/api/common/views.h"

#include <nlohmann/json.hpp>

#include "coordinator/store/quotas.h"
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

Json storage_view(Snapshot& db, const CompanyId& company) {
  const auto quota = [](std::uint64_t bytes) { return bytes == kNoQuota ? Json() : Json(bytes); };
  const CompanyStorage storage = company_storage(db, company);
  return {{"used", storage.used},
          {"quota", quota(storage.quota)},
          {"quota_is_default", storage.has_default_quota},
          {"caller_quota", quota(storage.caller_quota)}};
}

}  // namespace trimus::coordinator
