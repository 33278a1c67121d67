#include "worker/settings/docker_config.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/os/files.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

constexpr std::string_view kSeccomp = "seccomp=";

IpRange read_subnet(const std::string& text) {
  const IpRange subnet = IpRange::parse(text);
  if (!subnet.first.is_ipv4() || subnet.prefix_bits < 8 || subnet.prefix_bits > 28) {
    throw InvalidInput(quote(text) + " must be an IPv4 range from /8 to /28, such as 198.18.0.0/15");
  }
  return subnet;
}

// As `docker run --security-opt` has it: the engine takes a seccomp profile's text, not its path.
std::string read_security_option(const std::string& option) {
  constexpr std::string_view kAlwaysOn = "no-new-privileges";
  if (option.starts_with(kAlwaysOn) && option != kAlwaysOn &&
      !parse_boolean(option.substr(kAlwaysOn.size() + 1))) {
    throw InvalidInput(quote(option) + " would undo a protection that every container has; remove it");
  }
  if (!option.starts_with(kSeccomp)) return option;
  const std::string profile = option.substr(kSeccomp.size());
  if (profile == "unconfined" || profile == "builtin") return option;
  try {
    return std::string(kSeccomp) + to_text(parse_json(read_file(profile)));
  } catch (const std::exception& error) {
    throw InvalidInput("the seccomp profile " + quote(profile) + " cannot be used: " + error.what());
  }
}

}  // namespace

SettingsTable<DockerConfig> DockerConfig::table() {
  return {
      {"images", "", "Patterns of the images that tasks may name. With none, the `docker` adapter is off",
       [](auto& f, auto& c) {
         for (const std::string& word : f.words())
           c.images.push_back(f.blamed([&] { return parse_image_pattern(word); }));
       }},
      {"egress_network", kEgressNetwork,
       "The [egress network](egress.md). A second worker on a host needs its own",
       [](auto& f, auto& c) { c.egress_network = f.parsed(parse_network); }},
      {"egress_subnet", "198.18.0.0/15", "That network's addresses. A second worker needs its own",
       [](auto& f, auto& c) { c.egress_subnet = f.parsed(read_subnet); }},
      {"networks", "none, trimus-egress-allowlist", "The networks that tasks may name",
       [](auto& f, auto& c) {
         c.networks.clear();
         for (const std::string& word : f.words()) {
           const std::string name = f.blamed([&] { return parse_network(word); });
           // Under its own name it would be joined like any other network, with no rules attached.
           c.networks.insert(name == c.egress_network ? kEgressNetwork : name);
         }
       }},
      {"TRIMUS_DOCKER_SECURITY_OPTS", "",
       "`--security-opt` values for every container, with commas between. Makes `docker` the default "
       "`sandbox.runtime`",
       [](auto& f, auto& c) {
         for (const std::string& word : f.words())
           c.security_options.push_back(f.blamed([&] { return read_security_option(word); }));
       }},
      {"TRIMUS_EGRESS_DNS_ADDR", "the gateway, on any free port", "Where the containers' resolver listens",
       [](auto& f, auto& c) {
         const std::string text = f.text().starts_with(':') ? "0.0.0.0" + f.text() : f.text();
         c.dns_listen = f.blamed([&] { return SocketAddress::parse(text, 53); });
       }},
      {"TRIMUS_EGRESS_DNS_DEFAULT", "the gateway", "The resolver address given to containers",
       [](auto& f, auto& c) { c.dns_default = f.blamed([&] { return IpAddress::parse(f.text()); }); }},
      {"DOCKER_HOST", "", "The engine's `unix://` socket"},
      {"DOCKER_CONFIG", "", "The directory with the engine's registry logins"},
  };
}

}  // namespace trimus::worker
