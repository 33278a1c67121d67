#include "worker/settings/docker_config.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::worker {
namespace {

constexpr std::string_view kSeccomp = "seccomp=";

std::string read_pattern(const std::string& word) {
  std::string sample = word;
  std::ranges::replace(sample, '*', 'x');
  try {
    parse_image(sample);
  } catch (const InvalidInput&) {
    throw InvalidInput(quote(word) + " is not an image or a pattern, such as registry.example/agents/*");
  }
  return std::string(trim(word));
}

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

template <class Read>
void read_variable(const Environment& environment, const char* name, const Read& read) {
  if (const auto text = variable(environment, name)) {
    const Json value = *text;
    Field(value, name).parsed(read);
  }
}

}  // namespace

DockerConfig DockerConfig::read(const Field& table, const Environment& environment) {
  table.allow_only({"images", "networks", "egress_network", "egress_subnet"});
  DockerConfig config;
  if (const auto field = table.find("images")) {
    for (const std::string& word : field->words()) {
      config.images.push_back(field->blamed([&] { return read_pattern(word); }));
    }
  }
  if (const auto field = table.find("egress_network")) config.egress_network = field->parsed(parse_network);
  if (const auto field = table.find("egress_subnet")) config.egress_subnet = field->parsed(read_subnet);
  if (const auto field = table.find("networks")) {
    config.networks.clear();
    for (const std::string& word : field->words()) {
      const std::string name = field->blamed([&] { return parse_network(word); });
      // Under its own name it would be joined like any other network, with no rules attached.
      config.networks.insert(name == config.egress_network ? kEgressNetwork : name);
    }
  }

  read_variable(environment, "TRIMUS_DOCKER_SECURITY_OPTS", [&](const std::string& text) {
    for (const std::string& option : split_list(text)) {
      config.security_options.push_back(read_security_option(option));
    }
  });
  read_variable(environment, "TRIMUS_EGRESS_DNS_ADDR", [&](const std::string& text) {
    config.dns_listen = SocketAddress::parse(text.starts_with(':') ? "0.0.0.0" + text : text, 53);
  });
  read_variable(environment, "TRIMUS_EGRESS_DNS_DEFAULT",
                [&](const std::string& text) { config.dns_default = IpAddress::parse(text); });
  return config;
}

}  // namespace trimus::worker
