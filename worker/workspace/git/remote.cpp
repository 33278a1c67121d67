#include "worker/workspace/git/remote.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/base/invalid_input.h"
#include "shared/http/url.h"
#include "shared/net/url_parts.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/workspace/git/scratch_repository.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kLargestRefList = 64 * kMiB;

constexpr const char* kLoginScript = R"(IFS= read -r line
printf '%s\n' "$line" >/tmp/credentials
unset line
)";

bool is_same_server(std::string_view one, std::string_view other) {
  const UrlParts left = UrlParts::parse(one);
  const UrlParts right = UrlParts::parse(other);
  return left.scheme == right.scheme && left.endpoint().port == right.endpoint().port &&
         to_lower(left.endpoint().host) == to_lower(right.endpoint().host);
}

RemoteRefs read_refs(GitProcess& git) {
  RemoteRefs refs;
  std::size_t size = 0;
  while (const auto line = git.next('\n')) {
    size += line->size();
    if (size > kLargestRefList) throw std::runtime_error("it has too many branches and tags");
    const std::vector<std::string> fields = split(*line, '\t');
    std::string name = fields.back();
    const bool is_peeled = name.ends_with("^{}");
    if (is_peeled) name.resize(name.size() - 3);
    if (fields.size() != 2 || !is_ref_name(name)) continue;
    if (fields[0].starts_with("ref: ")) {
      refs.targets[name] = fields[0].substr(5);
    } else {
      (is_peeled ? refs.peeled : refs.ids)[name] = layer::ObjectId::from_hex(fields[0]);
    }
  }
  return refs;
}

}  // namespace

std::string RemoteRefs::default_branch() const {
  constexpr std::string_view kBranches = "refs/heads/";
  const auto target = targets.find("HEAD");
  if (target == targets.end() || !target->second.starts_with(kBranches) || !ids.contains(target->second))
    return {};
  return target->second.substr(kBranches.size());
}

Remote::Remote(const GitSource& source, const Environment& secrets, const WorkspaceConfig& config)
    : url_(source.url), login_url_(source.url) {
  if (!source.secret) return;
  if (!source.url.starts_with("https:") && !config.plain_http_hosts.contains(source.host.str())) {
    throw RunRefused(
        {reason::kWorkspaceUnavailable,
         fmt::format("an http:// URL would send the repository's secret in the clear; use https://, "
                     "or list {} in the worker's workspaces.plain_http_hosts",
                     source.host.str())});
  }
  secret_ = variable(secrets, *source.secret);
  if (secret_) return;
  throw RunRefused({reason::kSecretUnavailable,
                    fmt::format("the repository's secret has no value; store one with `trimus secret set {}`",
                                *source.secret)});
}

Remote Remote::submodule(std::string_view url) const {
  Remote other = *this;
  other.url_ = resolve_submodule_url(url_, url);
  return other;
}

Remote Remote::without_redirects() const {
  Remote same = *this;
  same.follows_redirects_ = false;
  return same;
}

std::string Remote::credential() const {
  return secret_ && is_same_server(url_, login_url_) ? credential_line(url_, *secret_) : "\n";
}

GitProcess Remote::start(const GitContext& context, const GitPlace& place, std::string_view script,
                         std::string_view input) const {
  return {context,
          place.with({{"URL", url_},
                      {"GIT_ALLOW_PROTOCOL", url_.starts_with("https:") ? "https" : "http:https"},
                      {"GIT_CONFIG_COUNT", "2"},
                      {"GIT_CONFIG_KEY_0", "credential.helper"},
                      {"GIT_CONFIG_VALUE_0", "store --file=/tmp/credentials"},
                      {"GIT_CONFIG_KEY_1", "http.followRedirects"},
                      {"GIT_CONFIG_VALUE_1", follows_redirects_ ? "initial" : "false"},
                      // Gives up on a server that has been silent for five minutes.
                      {"GIT_HTTP_LOW_SPEED_LIMIT", "1"},
                      {"GIT_HTTP_LOW_SPEED_TIME", "300"}}),
          kLoginScript + std::string(script), credential().append(input)};
}

RemoteRefs Remote::list_refs(const GitContext& context, const std::string& name) const {
  try {
    GitProcess git =
        start(context, {.environment = {{"REF", name}}},
              R"(exec git ls-remote --symref -- "$URL" HEAD 'refs/heads/*' 'refs/tags/*' "$REF")");
    return read_refs(git);
  } catch (const std::runtime_error& error) {
    if (std::string_view(error.what()).find("could not read Username") == std::string_view::npos) throw;
    throw std::runtime_error(secret_ ? "the server wants a credential, and the task's goes only to the host "
                                       "of its own URL"
                                     : "the server wants a credential; store one with `trimus secret set "
                                       "NAME`, and pass --git-secret NAME");
  }
}

std::string credential_line(std::string_view url, std::string_view secret) {
  const std::size_t colon = secret.find(':');
  const bool is_token = colon == std::string_view::npos;
  const UrlParts parts = UrlParts::parse(url);
  // Hosts that take a token take it under any name.
  return fmt::format("{}://{}:{}@{}\n", parts.scheme,
                     is_token ? "x-access-token" : http::percent_encode(secret.substr(0, colon)),
                     http::percent_encode(is_token ? secret : secret.substr(colon + 1)), parts.authority);
}

std::string resolve_submodule_url(std::string_view base, std::string_view url) {
  std::string whole(url);
  if (url.starts_with("./") || url.starts_with("../")) {
    UrlParts parts = UrlParts::parse(base);
    while (parts.path.ends_with('/')) parts.path.pop_back();
    for (; url.starts_with("./") || url.starts_with("../"); url.remove_prefix(url.find('/') + 1)) {
      if (url.starts_with("./")) continue;
      // Git would go on into the host's name.
      if (parts.path.empty()) throw InvalidInput("its URL leads above the top of the server");
      parts.path.erase(parts.path.rfind('/'));
    }
    whole = fmt::format("{}://{}{}/{}", parts.scheme, parts.authority, parts.path, url);
  }
  try {
    const Json workspace{{"git", whole}};
    return WorkspaceSpec::read(Field(workspace)).git->url;
  } catch (const InvalidInput&) {
    throw InvalidInput("its URL is not of the form https://HOST/PATH, with no user name");
  }
}

}  // namespace trimus::worker
