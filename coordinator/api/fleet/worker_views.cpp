#include "coordinator/api/fleet/worker_views.h"

#include "shared/json/json_of.h"

namespace trimus::coordinator {
namespace {

std::set<CompanyId> visible_to(const Token& viewer, std::set<CompanyId> companies) {
  std::erase_if(companies, [&](const CompanyId& company) { return !viewer.can_see(company); });
  return companies;
}

template <class CountByCompany>
int total_visible_to(const Token& viewer, const CountByCompany& counts) {
  int total = 0;
  for (const auto& [company, count] : counts) total += viewer.can_see(company) ? count : 0;
  return total;
}

Json volumes_view(const HostProfile& profile, const Token& viewer) {
  Json volumes = Json::array();
  for (const auto& [name, grant] : profile.volumes) {
    if (const auto companies = visible_to(viewer, grant.companies); !companies.empty())
      volumes.push_back({{"name", name}, {"writable", grant.writable}, {"companies", json_of(companies)}});
  }
  return volumes;
}

Json gpu_view(const GpuDevice& gpu) { return {{"uuid", gpu.uuid}, {"model", gpu.model}}; }

}  // namespace

Json worker_view(const Call& call, const Worker& worker) {
  const Token& viewer = call.token();
  const Scheduler::Presence presence = call.services.scheduler.presence(worker.identity.id, Clock::now());
  const std::set<CompanyId> companies = visible_to(viewer, worker.identity.companies);
  const HostProfile profile = worker.profile.value_or(HostProfile{.slots = 0});
  Json adapters = Json::array();
  Json unavailable = Json::object();
  for (const auto& [adapter, support] : profile.adapters) {
    if (support.unavailable) {
      unavailable[std::string(to_string(adapter))] = *support.unavailable;
    } else {
      adapters.push_back(to_string(adapter));
    }
  }
  TagSet ignored;
  for (const auto& [company, tags] : presence.ignored_tags) {
    if (viewer.can_see(company)) ignored.insert(tags.begin(), tags.end());
  }
  Json conflict;
  if (presence.conflict)
    conflict = {{"at", format_timestamp(presence.conflict->at)}, {"address", presence.conflict->address}};
  const char* state = presence.online ? "online" : "offline";
  return {{"id", worker.identity.id.str()},
          {"name", worker.identity.name},
          {"state", worker.revoked_at ? "revoked" : state},
          {"companies", json_of(companies)},
          {"slots", profile.slots},
          {"running", total_visible_to(viewer, presence.running)},
          {"adapters", std::move(adapters)},
          {"unavailable", std::move(unavailable)},
          {"version", json_of(worker.version)},
          {"joined_at", format_timestamp(worker.joined_at)},
          {"last_seen_at", json_of(presence.last_seen_at)},
          {"certificate_expires_at", format_timestamp(worker.certificate_expires_at)},
          {"revoked_at", json_of(worker.revoked_at)},
          {"steerable", viewer.role >= Role::admin && companies == worker.identity.companies},
          {"conflict", std::move(conflict)},
          {"tags", profile.tags},
          {"detected_tags", profile.detected_tags},
          {"granted_tags", worker.granted_tags},
          {"ignored_tags", ignored},
          {"reserved_for", profile.reserved_for},
          {"gpus", json_array(profile.gpus, gpu_view)},
          {"gpus_in_use", total_visible_to(viewer, presence.gpus_in_use)},
          {"volumes", volumes_view(profile, viewer)},
          {"drain_requested", worker.draining},
          // What an absent worker last said of stopping or pausing is stale.
          {"draining", worker.draining || (presence.online && profile.draining)},
          {"paused", presence.online ? json_of(profile.paused) : Json()}};
}

Json worker_detail_view(const Call& call, const Worker& worker) {
  HostProfile profile = worker.profile.value_or(HostProfile{});
  Json view = worker_view(call, worker);
  view["ceilings"] = profile.to_json().at("ceilings");
  view["images"] = profile.images;
  view["sandbox_images"] = Json::array();
  for (const auto& [pattern, companies] : profile.sandbox_images) {
    if (!visible_to(call.token(), companies).empty()) view["sandbox_images"].push_back(pattern);
  }
  view["networks"] = Json::array();
  view["unavailable_networks"] = Json::object();
  for (const auto& [name, cause] : profile.networks) {
    if (cause) {
      view["unavailable_networks"][name] = *cause;
    } else {
      view["networks"].push_back(name);
    }
  }
  // A row about a volume names it and its path, and it may be another company's.
  if (call.token().role != Role::instance_operator && worker.identity.companies.size() > 1)
    std::erase_if(profile.doctor, [](const Finding& finding) { return finding.clause == "volume"; });
  view["doctor"] = json_of(profile.doctor);
  return view;
}

}  // namespace trimus::coordinator
