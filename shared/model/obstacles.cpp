#include <fmt/core.h>

#include <algorithm>

#include "shared/model/placement.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

using Obstacles = std::vector<Obstacle>;

enum class Hints { omit, add };

constexpr const char* kMissingTag = "tag";

std::optional<std::string> find_tag(std::string_view pattern, const TagSet& tags) {
  const auto match =
      std::ranges::find_if(tags, [&](std::string_view tag) { return tag_matches(pattern, tag); });
  return match == tags.end() ? std::nullopt : std::optional(*match);
}

// What the task probably meant: another value of the same key, else a near spelling of the tag or its name.
std::string similar_tag_hint(std::string_view wanted, const HostProfile& host, const TagSet& granted) {
  TagSet held = granted;
  held.insert(host.tags.begin(), host.tags.end());
  held.insert(host.detected_tags.begin(), host.detected_tags.end());
  std::vector<std::string> namesakes;
  std::vector<std::string> names;
  for (const std::string& tag : held) {
    names.emplace_back(tag_name(tag));
    if (names.back() == tag_name(wanted)) namesakes.push_back(tag);
  }
  auto similar = nearest(wanted, namesakes);
  if (!similar && !namesakes.empty()) similar = namesakes.back();
  if (const auto name = similar ? std::nullopt : nearest(tag_name(wanted), names))
    similar = find_tag(*name, held);
  return similar ? " (it has " + quote(*similar) + ")" : "";
}

void check_tags(const HostProfile& host, const TagGrants& grants, const Requirements& task, Hints hints,
                Obstacles& found) {
  for (const std::string_view wanted : task.tags) {
    const bool excludes = wanted.starts_with('!');
    const std::string_view pattern = wanted.substr(excludes ? 1 : 0);
    const auto granted = find_tag(pattern, grants.granted);
    auto held = granted ? granted : find_tag(pattern, host.tags);
    if (!held) held = find_tag(pattern, host.detected_tags);
    if (excludes) {
      if (held)
        found.push_back({"excluded", fmt::format("has the tag {}, which the task excludes", quote(*held))});
    } else if (!held) {
      const std::string hint = hints == Hints::add ? similar_tag_hint(wanted, host, grants.granted) : "";
      found.push_back({kMissingTag, "lacks the tag " + quote(wanted) + hint});
    } else if (!granted && grants.protected_names.contains(std::string(tag_name(pattern)))) {
      found.push_back(
          {kMissingTag,
           fmt::format(
               "claims the tag {}, which counts only if an invitation or `trimus worker tag` grants it",
               quote(*held))});
    }
  }
}

// The worker withholds what a broken row of its doctor concerns, and names that row's clause as the cause.
std::string doctor_or(const char* kind, const HostProfile& host, std::string_view cause) {
  const auto is_the_cause = [&](const Finding& finding) {
    return finding.status == Finding::Status::broken && cause.find(finding.clause + " broken") != cause.npos;
  };
  return std::ranges::any_of(host.doctor, is_the_cause) ? "doctor" : kind;
}

// Asking for GPUs counts as asking for the tag `gpu`, so that `--gpus 1` is enough to reach a GPU host.
void check_reservation(const HostProfile& host, const Requirements& task, Obstacles& found) {
  const auto is_asked_for = [&](const std::string& reserved) {
    const auto names_it = [&](const std::string& wanted) {
      return tag_matches(reserved, wanted) || tag_matches(wanted, reserved);
    };
    return std::ranges::any_of(task.tags, names_it) || (reserved == "gpu" && task.gpus > 0);
  };
  if (host.reserved_for.empty() || std::ranges::any_of(host.reserved_for, is_asked_for)) return;
  found.push_back({"reserved", "is reserved for tasks that ask for " +
                                   join({host.reserved_for.begin(), host.reserved_for.end()}, " or ")});
}

void check_adapter(const HostProfile& host, const Requirements& task, Obstacles& found) {
  const std::optional<Adapter> adapter =
      task.adapter == Adapter::remote ? host.default_adapter : task.adapter;
  if (!adapter) {
    found.push_back({"adapter", "has no default_adapter with which to run a `remote` task"});
    return;
  }
  if (task.adapter == Adapter::remote && task.has_command == cli_of(*adapter).has_value()) {
    found.push_back({"adapter", fmt::format("has the default_adapter {}, which {}", to_string(*adapter),
                                            task.has_command ? "takes no command" : "needs a command")});
    return;
  }
  const auto entry = host.adapters.find(*adapter);
  if (entry == host.adapters.end() || entry->second.unavailable) {
    const std::string cause = entry == host.adapters.end() ? "" : ": " + *entry->second.unavailable;
    found.push_back({doctor_or("adapter", host, cause),
                     fmt::format("does not offer the {} adapter{}", to_string(*adapter), cause)});
    return;
  }
  if (const auto why = task.cli.refusal_by(host.agent_policy, *adapter))
    found.push_back({"cli_settings", "refuses it: " + *why});
  const AdapterSupport& support = entry->second;
  if (task.limits.memory && !support.limits_memory)
    found.push_back({"limit", "has no cgroup with which to limit `memory`"});
  if (task.limits.cpus && !support.limits_cpus)
    found.push_back({"limit", "has no cgroup with which to limit `cpus`"});
  if (task.gpus > 0 && !host.gpus.empty() && support.no_gpus) {
    found.push_back({"gpu", fmt::format("cannot give GPUs to the {} adapter: {}", to_string(*adapter),
                                        *support.no_gpus)});
  }
}

void check_container(const HostProfile& host, const ContainerSpec& container, Obstacles& found) {
  const auto covers = [&](const std::string& pattern) { return image_matches(pattern, container.image); };
  if (std::ranges::none_of(host.images, covers)) {
    found.push_back({"image", "does not accept the image " + quote(container.image) + " (docker.images)"});
  }
  const auto network = host.networks.find(container.network);
  if (network == host.networks.end()) {
    found.push_back(
        {"network", "does not accept the network " + quote(container.network) + " (docker.networks)"});
  } else if (const auto& cause = network->second) {
    found.push_back(
        {doctor_or("network", host, *cause), "cannot use the network " + container.network + ": " + *cause});
  }
}

// An image that is granted only to others looks like one that is not accepted at all.
void check_sandbox_image(const HostProfile& host, const CompanyId& company, const std::string& image,
                         Obstacles& found) {
  const auto covers = [&](const auto& grant) {
    return grant.second.contains(company) && image_matches(grant.first, image);
  };
  if (std::ranges::none_of(host.sandbox_images, covers)) {
    found.push_back({"image", "does not accept the image " + quote(image) + " (sandbox.images)"});
  } else if (const auto& cause = host.no_sandbox_images) {
    found.push_back({doctor_or("image", host, *cause), "cannot run a sandbox on an image: " + *cause});
  }
}

// A volume that is granted only to others looks like none, in the near spelling too.
void check_volumes(const HostProfile& host, const CompanyId& company, const Requirements& task, Hints hints,
                   Obstacles& found) {
  std::vector<std::string> granted;
  for (const auto& [name, grant] : host.volumes) {
    if (grant.companies.contains(company)) granted.push_back(name);
  }
  for (const std::string& wanted : task.volumes) {
    if (std::ranges::find(granted, wanted) != granted.end()) continue;
    const auto similar = hints == Hints::add ? nearest(wanted, granted) : std::nullopt;
    found.push_back({"volume", "has no volume " + quote(wanted) + " for this company" +
                                   (similar ? " (it has " + quote(*similar) + ")" : "")});
  }
}

void check_ceilings(const HostProfile& host, const Requirements& task, Obstacles& found) {
  if (const auto excess = task.limits.exceeds(host.ceilings))
    found.push_back({"limit", "refuses it: " + *excess});
  if (host.timeout_ceiling && task.timeout > *host.timeout_ceiling) {
    found.push_back(
        {"limit",
         fmt::format("refuses it: timeout_seconds {} is above the ceiling of {} (ceilings.timeout_seconds)",
                     task.timeout.count(), host.timeout_ceiling->count())});
  }
}

void check_gpus(const HostProfile& host, const Requirements& task, Obstacles& found) {
  if (task.gpus <= std::ssize(host.gpus)) return;
  std::string phrase = host.gpus.empty()
                           ? "has no GPU"
                           : fmt::format("has only {} of the {} GPUs asked for", host.gpus.size(), task.gpus);
  for (const Finding& row : host.doctor) {
    if (row.clause == "gpus" && row.status == Finding::Status::broken) phrase += ": " + row.detail;
  }
  found.push_back({"gpu", std::move(phrase)});
}

// Work never leaves by accident: the task must name the peer, continue there, or ask for one of its tags.
void check_peer(const HostProfile& host, const Requirements& task, const TagSet& granted, Obstacles& found) {
  const auto is_held = [&](const std::string& wanted) {
    return !wanted.starts_with('!') && (find_tag(wanted, granted) || find_tag(wanted, host.tags));
  };
  if (!task.suits_peer) {
    found.push_back({"peer", "takes no task with a command, settings, secrets, GPUs, volumes or a clone"});
  } else if (!task.peer && !task.worker && std::ranges::none_of(task.tags, is_held)) {
    found.push_back({"peer", "takes only tasks that name it, or ask for one of its tags"});
  }
}

Obstacles check_all(const HostProfile& host, const CompanyId& company, const Requirements& task,
                    const TagGrants& grants, Hints hints) {
  Obstacles found;
  if (!concerns(host, task)) return {{"adapter", "does not take tasks of this sort"}};
  // Tags pick a host, and `lambda` has no choice of one.
  if (host.kind == HostKind::lambda) return found;
  check_tags(host, grants, task, hints, found);
  if (host.kind == HostKind::peer) {
    check_peer(host, task, grants.granted, found);
    return found;
  }
  check_adapter(host, task, found);
  if (task.has_workspace && host.no_workspaces)
    found.push_back({"workspace", "cannot give it a workspace: " + *host.no_workspaces});
  if (task.container) check_container(host, *task.container, found);
  if (task.image) check_sandbox_image(host, company, *task.image, found);
  check_volumes(host, company, task, hints, found);
  check_ceilings(host, task, found);
  check_gpus(host, task, found);
  check_reservation(host, task, found);
  return found;
}

}  // namespace

TagGrants TagGrants::none() {
  static const TagSet kEmpty;
  return {kEmpty, kEmpty};
}

bool concerns(const HostProfile& host, const Requirements& task) {
  if (host.kind == HostKind::lambda) return task.adapter == Adapter::lambda;
  if (host.kind == HostKind::peer)
    return task.adapter == Adapter::remote && (!task.peer || task.peer == host.peer);
  return task.adapter != Adapter::lambda && !task.needs_peer;
}

std::vector<Obstacle> obstacles(const HostProfile& host, const CompanyId& company, const Requirements& task,
                                const TagGrants& grants) {
  return check_all(host, company, task, grants, Hints::add);
}

bool fits(const HostProfile& host, const CompanyId& company, const Requirements& task,
          const TagGrants& grants) {
  return check_all(host, company, task, grants, Hints::omit).empty();
}

std::optional<std::string> host_refusal(const HostProfile& host, const CompanyId& company,
                                        const Requirements& task) {
  for (Obstacle& found : obstacles(host, company, task)) {
    if (found.kind != kMissingTag) return std::move(found.phrase);
  }
  return std::nullopt;
}

}  // namespace trimus
