#include "shared/model/placement.h"

#include <fmt/core.h>

#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

std::optional<Adapter> known_adapter(std::string_view name) {
  try {
    return parse_adapter(name);
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

std::string read_line(const Field& field) { return printable(field.text().substr(0, 2000)); }

std::optional<std::string> read_cause(const Field& object, std::string_view key) {
  const auto cause = object.find(key);
  return cause ? std::optional(read_line(*cause)) : std::nullopt;
}

std::optional<std::string> read_unavailable(const Field& object) { return read_cause(object, "unavailable"); }

AdapterSupport read_support(const Field& object) {
  return {.unavailable = read_unavailable(object),
          .limits_memory = object.at("limits_memory").boolean(),
          .limits_cpus = object.at("limits_cpus").boolean(),
          .no_gpus = read_cause(object, "no_gpus")};
}

void read_fleet_fields(const Field& object, HostProfile& host) {
  if (const auto tags = object.find("detected_tags")) host.detected_tags = read_tags(*tags);
  if (const auto tags = object.find("reserved_for")) host.reserved_for = read_tags(*tags);
  if (const auto gpus = object.find("gpus")) {
    if (gpus->items().size() > kMaxGpus) gpus->fail(fmt::format("more than the limit of {} GPUs", kMaxGpus));
    for (const Field& gpu : gpus->items())
      host.gpus.push_back({read_line(gpu.at("uuid")), read_line(gpu.at("model"))});
  }
  for (const auto& [name, volume] : object.section("volumes").entries()) {
    VolumeGrant& grant = host.volumes[volume.blamed([&] { return parse_volume_name(name); })];
    grant.writable = volume.at("writable").boolean();
    for (const Field& company : volume.at("companies").items())
      grant.companies.insert(company.parsed(CompanyId::parse));
  }
  if (const auto memory = object.find("memory")) host.memory = memory->integer(0, INT64_MAX);
  for (const auto& [pattern, companies] : object.section("sandbox_images").entries()) {
    for (const Field& company : companies.items())
      host.sandbox_images[pattern].insert(company.parsed(CompanyId::parse));
  }
  host.no_sandbox_images = read_cause(object, "no_sandbox_images");
  host.agent_policy = AgentPolicy::read(object.section("agent_policy"));
  host.paused = read_cause(object, "paused");
  if (const auto flag = object.find("draining")) host.draining = flag->boolean();
}

void write_fleet_fields(const HostProfile& host, Json& json) {
  json["detected_tags"] = host.detected_tags;
  json["reserved_for"] = host.reserved_for;
  json["gpus"] = Json::array();
  for (const GpuDevice& gpu : host.gpus) json["gpus"].push_back({{"uuid", gpu.uuid}, {"model", gpu.model}});
  for (const auto& [name, grant] : host.volumes) {
    json["volumes"][name] = {{"writable", grant.writable}, {"companies", json_of(grant.companies)}};
  }
  if (host.memory) json["memory"] = *host.memory;
  if (!host.sandbox_images.empty()) json["sandbox_images"] = json_of(host.sandbox_images);
  if (host.no_sandbox_images) json["no_sandbox_images"] = *host.no_sandbox_images;
  if (host.agent_policy != AgentPolicy()) json["agent_policy"] = host.agent_policy.to_json();
  if (host.paused) json["paused"] = *host.paused;
  json["draining"] = host.draining;
}

}  // namespace

Requirements Requirements::of(const TaskSpec& spec) {
  return {spec.adapter,
          spec.tags,
          spec.config.limits,
          spec.timeout,
          spec.config.container,
          spec.adapter == Adapter::remote && !spec.config.command.empty(),
          spec.workspace.has_value(),
          spec.continues ? std::optional(spec.continues->worker) : std::nullopt,
          spec.gpus,
          spec.volumes,
          spec.config.peer,
          spec.is_for_peer(),
          spec.adapter == Adapter::remote && !spec.field_for_workers(),
          spec.config.image};
}

Requirements Requirements::read(const Field& object) {
  Requirements task{object.at("adapter").parsed(parse_adapter), read_wanted_tags(object.at("tags")),
                    ResourceLimits::read(object.section("limits")), object.at("timeout_seconds").duration()};
  if (const auto container = object.find("container")) task.container = ContainerSpec::read(*container);
  if (const auto flag = object.find("has_command")) task.has_command = flag->boolean();
  if (const auto flag = object.find("has_workspace")) task.has_workspace = flag->boolean();
  if (const auto worker = object.find("worker")) task.worker = worker->parsed(WorkerId::parse);
  if (const auto gpus = object.find("gpus")) task.gpus = static_cast<int>(gpus->integer(0, kMaxGpus));
  if (const auto volumes = object.find("volumes")) {
    for (const Field& name : volumes->items()) task.volumes.insert(name.parsed(parse_volume_name));
  }
  if (const auto peer = object.find("peer")) task.peer = peer->parsed(parse_peer_name);
  if (const auto flag = object.find("needs_peer")) task.needs_peer = flag->boolean();
  if (const auto flag = object.find("suits_peer")) task.suits_peer = flag->boolean();
  if (const auto image = object.find("image")) task.image = image->parsed(parse_image);
  task.cli = AgentNeeds::read(object.section("cli"));
  return task;
}

Json Requirements::to_json() const {
  return {{"adapter", to_string(adapter)},
          {"tags", tags},
          {"limits", limits.to_json()},
          {"timeout_seconds", timeout.count()},
          {"container", json_of(container)},
          {"has_command", has_command},
          {"has_workspace", has_workspace},
          {"worker", json_of(worker)},
          {"gpus", gpus},
          {"volumes", volumes},
          {"peer", json_of(peer)},
          {"needs_peer", needs_peer},
          {"suits_peer", suits_peer},
          {"image", json_of(image)},
          {"cli", cli.to_json()}};
}

HostProfile HostProfile::read(const Field& object) {
  HostProfile host{.tags = read_tags(object.at("tags")),
                   .slots = static_cast<int>(object.at("slots").integer(1, 100'000)),
                   .ceilings = ResourceLimits::read(object.section("ceilings"))};
  if (const auto timeout = object.section("ceilings").find("timeout_seconds")) {
    host.timeout_ceiling = timeout->duration();
  }
  for (const auto& [name, support] : object.section("adapters").entries()) {
    if (const auto adapter = known_adapter(name)) host.adapters.emplace(*adapter, read_support(support));
  }
  if (const auto doctor = object.find("doctor")) host.doctor = read_findings(*doctor);
  if (const auto name = object.find("default_adapter")) host.default_adapter = known_adapter(name->text());
  host.no_workspaces = read_unavailable(object.section("workspaces"));
  if (const auto images = object.find("images")) host.images = images->words();
  for (const auto& [name, network] : object.section("networks").entries()) {
    host.networks.emplace(name, read_unavailable(network));
  }
  read_fleet_fields(object, host);
  return host;
}

Json HostProfile::to_json() const {
  Json json = {
      {"tags", tags}, {"slots", slots}, {"ceilings", ceilings.to_json()}, {"adapters", Json::object()}};
  json["images"] = images;
  if (default_adapter) json["default_adapter"] = to_string(*default_adapter);
  if (no_workspaces) json["workspaces"]["unavailable"] = *no_workspaces;
  json["doctor"] = json_of(doctor);
  for (const auto& [name, cause] : networks) json["networks"][name]["unavailable"] = json_of(cause);
  if (timeout_ceiling) json["ceilings"]["timeout_seconds"] = timeout_ceiling->count();
  for (const auto& [adapter, support] : adapters) {
    json["adapters"][std::string(to_string(adapter))] = {{"unavailable", json_of(support.unavailable)},
                                                         {"limits_memory", support.limits_memory},
                                                         {"limits_cpus", support.limits_cpus},
                                                         {"no_gpus", json_of(support.no_gpus)}};
  }
  write_fleet_fields(*this, json);
  return json;
}

}  // namespace trimus
