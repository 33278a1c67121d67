#include "worker/isolation/container/registry_login.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/json/field.h"
#include "shared/json/json.h"
#include "shared/net/url_parts.h"
#include "shared/os/child_process.h"
#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

// Docker Hub's key in config.json.
constexpr const char* kHub = "https://index.docker.io/v1/";
constexpr std::chrono::seconds kHelperTimeout{20};

std::string registry_of(std::string_view image) {
  std::string first(image.substr(0, image.find('/')));
  const bool is_host =
      first.find_first_of(".:") != std::string::npos || first == "localhost" || first != to_lower(first);
  if (first == image || !is_host || first == "docker.io" || first == "index.docker.io") return kHub;
  return first;
}

// A key may be a host or a URL.
std::string host_of(const std::string& key) {
  try {
    return UrlParts::parse(key).authority;
  } catch (const InvalidInput&) {
    return key;
  }
}

// The parser's own complaint would quote the text.
Json parse_secret(const std::string& text, const std::string& what) {
  Json json = parse_leniently(text);
  if (!json.is_object()) throw std::runtime_error(what + " is not a JSON object");
  return json;
}

Json ask_helper(const std::string& helper, const std::string& registry, const Environment& host) {
  const std::string name = "docker-credential-" + helper;
  const auto program = find_program(name, host);
  if (!program) throw std::runtime_error(quote(name) + " is not on the worker's PATH");
  const CommandResult result =
      run_command({.argv = {*program, "get"}, .environment = host}, Clock::now() + kHelperTimeout, registry);
  if (result.status != 0 && result.out.find("credentials not found") != std::string::npos) return {};
  if (result.status != 0)
    throw std::runtime_error(quote(name) + " exited with " + std::to_string(result.status));
  const Json answer = parse_secret(result.out, "the answer of " + quote(name));
  if (answer.value("Username", "") == "<token>") return {{"identitytoken", answer.value("Secret", "")}};
  return {{"username", answer.value("Username", "")}, {"password", answer.value("Secret", "")}};
}

Json stored_login(const Field& config, const std::string& registry) {
  for (const auto& [key, entry] : config.section("auths").entries()) {
    if (host_of(key) != (registry == kHub ? host_of(kHub) : registry)) continue;
    Json login = entry.json();
    if (const std::string pair = from_base64(login.value("auth", "")); !pair.empty()) {
      login["username"] = pair.substr(0, pair.find(':'));
      login["password"] = pair.substr(pair.find(':') + 1);
    }
    return login;
  }
  return {};
}

std::optional<fs::path> config_file(const Environment& host) {
  if (const auto directory = variable(host, "DOCKER_CONFIG")) return fs::path(*directory) / "config.json";
  if (const auto home = variable(host, "HOME")) return fs::path(*home) / ".docker/config.json";
  return std::nullopt;
}

}  // namespace

std::optional<std::string> registry_login(std::string_view image, const Environment& host) {
  const std::optional<fs::path> file = config_file(host);
  if (!file || !fs::exists(*file)) return std::nullopt;
  const Json document = parse_secret(read_file(*file), "Docker's config.json");
  const Field config(document);
  const std::string registry = registry_of(image);

  std::optional<Field> helper = config.section("credHelpers").find(registry);
  if (!helper) helper = config.find("credsStore");
  Json login = helper && !helper->text().empty() ? ask_helper(helper->text(), registry, host)
                                                 : stored_login(config, registry);
  if (login.empty()) return std::nullopt;
  login["serveraddress"] = registry;
  std::string header = to_base64(to_text(login));
  std::ranges::replace(header, '+', '-');
  std::ranges::replace(header, '/', '_');
  return header;
}

}  // namespace trimus::worker
