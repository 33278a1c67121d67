#include "worker/isolation/container/container_policy.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/isolation/init/protocol/messages.h"
#include "worker/isolation/sandbox_policy.h"

namespace trimus::worker {
namespace {

constexpr std::uint64_t kPidsToStart = 16;
constexpr std::uint64_t kMostPids = 4'194'304;  // The kernel accepts no more.

// The init does not count against the task's limit.
std::uint64_t pids_with_init(const ContainerPolicy& policy) {
  return std::min(*policy.limits.pids_limit + policy.init_threads, kMostPids);
}

std::string tmpfs_options(std::uint64_t size, bool executable) {
  return fmt::format("rw,nosuid,{}size={}", executable ? "exec," : "",
                     size % kMiB == 0 ? fmt::format("{}m", size / kMiB) : std::to_string(size));
}

// The runtime gives a tmpfs the mode of the image's directory beneath it, and older ones ignore `mode`. A
// user that the worker chose may have no right to that directory, so it gets the tmpfs for its own.
std::string tmpfs_owner(const std::optional<Account>& account) {
  return account ? fmt::format(",uid={},gid={},mode=1777", account->user, account->group) : "";
}

std::string user_of(const ContainerPolicy& policy) {
  return policy.account ? fmt::format("{}:{}", policy.account->user, policy.account->group)
                        : policy.image_user;
}

std::set<std::string> declared_volumes(const ContainerPolicy& policy) {
  std::set<std::string> paths;
  for (const std::string& declared : policy.image_volumes) {
    std::filesystem::path path = std::filesystem::path(declared).lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
    if (!path.is_absolute() || path.native().starts_with(kInitDirectory)) {
      throw RunRefused(
          {reason::kRefusedByHost,
           fmt::format("the image declares VOLUME {}; a volume must have an absolute path outside {}",
                       quote(declared), kInitDirectory)});
    }
    paths.insert(path);
  }
  return paths;
}

// Left to the engine, each would be a writable directory of any size on the host's disk. A volume must have
// a name to be read-only.
std::map<std::string, std::string> read_only_volumes(const ContainerPolicy& policy) {
  std::set<std::string> paths = declared_volumes(policy);
  if (policy.writable_root) return {};
  paths.erase("/tmp");
  paths.erase("/dev/shm");
  for (const Mount& mount : policy.mounts) paths.erase(mount.target);
  std::map<std::string, std::string> volumes;
  for (const std::string& path : paths)
    volumes.emplace(fmt::format("{}-{}", policy.name, volumes.size()), path);
  return volumes;
}

Json mounts_of(const ContainerPolicy& policy) {
  Json mounts = Json::array();
  const auto add = [&](const char* type, const std::string& source, const std::string& target,
                       bool writable) {
    mounts.push_back({{"Type", type}, {"Source", source}, {"Target", target}, {"ReadOnly", !writable}});
    return &mounts.back();
  };
  (*add("volume", policy.init_volume, policy.init_directory, false))["VolumeOptions"] = {
      {"NoCopy", true}, {"Labels", policy.labels}};
  for (const auto& [name, path] : read_only_volumes(policy)) {
    (*add("volume", name, path, false))["VolumeOptions"]["Labels"] = policy.labels;
  }
  for (const Mount& mount : policy.mounts) {
    // Older engines leave what is mounted beneath a read-only bind writable.
    (*add("bind", mount.source, mount.target, mount.writable))["BindOptions"]["NonRecursive"] =
        !mount.writable;
  }
  return mounts;
}

void add_limits(const ContainerPolicy& policy, Json& host) {
  const ResourceLimits& limits = policy.limits;
  host["PidsLimit"] = std::max(pids_with_init(policy), kPidsToStart);
  host["ShmSize"] = *limits.shm_size;
  // Triton, torch.compile and Go run what they have built there.
  if (std::ranges::count(policy.mounts, std::filesystem::path("/tmp"), &Mount::target) == 0)
    host["Tmpfs"]["/tmp"] = tmpfs_options(*limits.tmp_size, true) + tmpfs_owner(policy.account);
  if (declared_volumes(policy).contains("/dev/shm")) {
    host["Tmpfs"]["/dev/shm"] = tmpfs_options(*limits.shm_size, false) + ",mode=1777";
  }
  if (limits.memory) host["Memory"] = host["MemorySwap"] = *limits.memory;
  if (limits.cpus) host["NanoCpus"] = std::llround(*limits.cpus * 1e9);
}

void add_security_options(const ContainerPolicy& policy, Json& host) {
  host["SecurityOpt"] = Json::array({"no-new-privileges"});
  for (const std::string& option : policy.security_options) {
    // The one option that Docker's client, and not the engine, gives its meaning.
    if (option == "systempaths=unconfined") {
      host["MaskedPaths"] = host["ReadonlyPaths"] = Json::array();
    } else {
      host["SecurityOpt"].push_back(option);
    }
  }
}

// Where NVIDIA's is the default runtime it obeys this variable, which CUDA images set to `all`. Unsetting it
// would not do: an image with CUDA_VERSION would then get them all as well.
void add_gpus(const std::vector<std::string>& uuids, Json& request) {
  request["Env"].push_back("NVIDIA_VISIBLE_DEVICES=" + (uuids.empty() ? "void" : join(uuids, ",")));
  if (uuids.empty()) return;
  request["HostConfig"]["DeviceRequests"].push_back(
      {{"Driver", "nvidia"}, {"DeviceIDs", uuids}, {"Capabilities", Json::array({Json::array({"gpu"})})}});
}

Json sandbox_variables(const ContainerPolicy& policy) {
  Json variables = Json::array({"HOSTNAME"});  // A name with no value unsets it.
  for (const auto& [name, value] : runtime_variables(policy.shell, policy.limits)) {
    if (!policy.image_environment.contains(name)) variables.push_back(fmt::format("{}={}", name, value));
  }
  return variables;
}

void add_network(const ContainerNetwork& network, Json& request) {
  Json& host = request["HostConfig"];
  host["NetworkMode"] = network.name;
  if (!network.address.empty()) {
    request["NetworkingConfig"]["EndpointsConfig"][network.name]["IPAMConfig"]["IPv4Address"] =
        network.address;
  }
  if (network.resolver.empty() && network.name != kNoNetwork) return;
  // Otherwise the engine copies the host's resolvers and search domains.
  host["Dns"] = Json::array({network.resolver.empty() ? "127.0.0.1" : network.resolver});
  host["DnsSearch"] = Json::array({"."});
}

}  // namespace

Json create_request(const ContainerPolicy& policy) {
  // The engine's own defaults could loosen most of these, so each is spelled out.
  Json host = {{"CapDrop", Json::array({"ALL"})},
               {"GroupAdd", policy.extra_groups},
               {"ReadonlyRootfs", !policy.writable_root},
               {"IpcMode", "private"},
               {"CgroupnsMode", "private"},
               {"Init", false},
               // When the host runs out of memory, a run should die before the worker does.
               {"OomScoreAdj", 1000},
               {"LogConfig", {{"Type", "none"}}},
               {"AutoRemove", true},
               {"Mounts", mounts_of(policy)}};
  add_limits(policy, host);
  add_security_options(policy, host);

  Json request = {{"Image", policy.image},
                  {"Entrypoint", Json::array({policy.init_directory + "/init", init::kAttachedFlag})},
                  {"User", user_of(policy)},
                  {"Hostname", policy.hostname},
                  {"Labels", policy.labels},
                  {"Healthcheck", {{"Test", Json::array({"NONE"})}}},
                  {"StopSignal", "SIGTERM"},
                  {"AttachStdin", true},
                  {"AttachStdout", true},
                  {"AttachStderr", true},
                  {"OpenStdin", true},
                  // The init's stdin then ends with the worker's connection, however the worker ends.
                  {"StdinOnce", true},
                  {"HostConfig", std::move(host)}};
  if (policy.is_sandbox()) request["Env"] = sandbox_variables(policy);
  add_gpus(policy.gpus, request);
  for (const Mount& node : policy.devices) {
    request["HostConfig"]["Devices"].push_back({{"PathOnHost", node.source.native()},
                                                {"PathInContainer", node.target.native()},
                                                {"CgroupPermissions", "rw"}});
  }
  // Under userns-remap the account would be another on the host, and could not open its own files there.
  if (policy.account) request["HostConfig"]["UsernsMode"] = "host";
  add_network(policy.network, request);
  return request;
}

std::vector<std::string> own_volumes(const ContainerPolicy& policy) {
  std::vector<std::string> names;
  for (const auto& [name, path] : read_only_volumes(policy)) names.push_back(name);
  return names;
}

std::optional<Json> update_request(const ContainerPolicy& policy) {
  if (pids_with_init(policy) >= kPidsToStart) return std::nullopt;
  return std::optional<Json>(std::in_place, Json::object({{"PidsLimit", pids_with_init(policy)}}));
}

}  // namespace trimus::worker
