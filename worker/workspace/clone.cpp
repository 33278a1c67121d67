#include "worker/workspace/clone.h"

#include <fmt/core.h>

#include <array>

#include "shared/http/url.h"
#include "shared/net/url_parts.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "worker/run/denial_counter.h"
#include "worker/workspace/repository.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kKeptOutput = 1024;
constexpr std::size_t kMostDenials = 20;

// The credential comes on stdin and stays in this sandbox's own /tmp.
constexpr const char* kScript = R"(set -e
command -v git >/dev/null || { echo "the sandbox has no git; add it to sandbox.image or /usr/bin" >&2; exit 1; }
cat >/tmp/credentials
git config --global credential.helper 'store --file=/tmp/credentials'
git config --global pack.threads 4
git clone --quiet --no-checkout --template= -- "$URL" .
mkdir -p .git/info .git/hooks
echo "$ATTRIBUTES" >.git/info/attributes
git config user.name "$NAME"
git config user.email "$EMAIL"
if [ "$REF" = HEAD ]; then
  git rev-parse --quiet --verify HEAD >/dev/null || exit 0
  git reset --quiet --hard
elif git show-ref --quiet --verify "refs/remotes/origin/$REF"; then
  git checkout --quiet --force -B "$REF" "refs/remotes/origin/$REF" --
elif commit=$(git rev-parse --quiet --verify "$REF^{commit}"); then
  git checkout --quiet --force --detach "$commit" --
elif git fetch --quiet --no-recurse-submodules origin "$REF"; then
  git checkout --quiet --force --detach FETCH_HEAD --
else
  echo "it has no branch, tag or commit $REF" >&2
  exit 1
fi
git rev-parse HEAD
)";

std::string credential_for(const GitSource& source, const Environment& secrets,
                           const WorkspaceConfig& config) {
  if (!source.secret) return {};
  if (!source.url.starts_with("https:") && !config.plain_http_hosts.contains(source.host.str())) {
    throw RunRefused(
        {reason::kWorkspaceUnavailable,
         fmt::format("an http:// URL would send the repository's secret in the clear; use https://, "
                     "or list {} in the worker's workspaces.plain_http_hosts",
                     source.host.str())});
  }
  if (const auto value = variable(secrets, *source.secret)) return stored_credential(source, *value);
  throw RunRefused({reason::kSecretUnavailable,
                    fmt::format("the repository's secret has no value; store one with `trimus secret set {}`",
                                *source.secret)});
}

Environment variables_for(const GitSource& source) {
  return {{"URL", source.url},
          {"REF", source.ref.value_or("HEAD")},
          {"ATTRIBUTES", kPlainAttributes},
          {"NAME", kCommitterName},
          {"EMAIL", kCommitterEmail},
          {"GIT_ALLOW_PROTOCOL", source.url.starts_with("https:") ? "https" : "http:https"},
          {"GIT_CONFIG_NOSYSTEM", "1"},
          {"GIT_TERMINAL_PROMPT", "0"},
          // Gives up on a server that has been silent for five minutes.
          {"GIT_HTTP_LOW_SPEED_LIMIT", "1"},
          {"GIT_HTTP_LOW_SPEED_TIME", "300"}};
}

// The end of what comes through a pipe. A server can make git say any amount.
class Tail {
 public:
  explicit Tail(UniqueFd& theirs) {
    Pipe pipe = make_pipe();
    set_nonblocking(pipe.read.get());
    pipe_ = std::move(pipe.read);
    theirs = std::move(pipe.write);
  }

  int fd() const { return pipe_.get(); }

  // False if there was nothing.
  bool read() {
    if (!pipe_) return false;
    std::array<char, 4096> buffer{};
    const auto count = read_some(pipe_.get(), buffer);
    if (count == 0U) pipe_.reset();
    text_.append(buffer.data(), count.value_or(0));
    if (text_.size() > kKeptOutput) {
      // From the start of a line, so that no secret is cut to where the redactor would miss it.
      const std::size_t line = text_.find('\n', text_.size() - kKeptOutput);
      text_.erase(0, line);
    }
    return count > 0U;
  }

  std::string finish() {
    while (read()) {
    }
    return std::string(trim(text_));
  }

 private:
  UniqueFd pipe_;
  std::string text_;
};

std::string explain(const GitSource& source, const Exit& exit, const std::string& complaint) {
  if (exit.failure) return exit.failure->message;
  const auto says = [&](const char* words) { return complaint.find(words) != std::string::npos; };
  if (says("could not read Username") && !source.secret) {
    return "the server wants a credential; store one with `trimus secret set NAME`, and pass --git-secret "
           "NAME";
  }
  std::vector<std::string> lines = split(complaint, '\n');
  for (std::string& line : lines) line = printable(trim(line));
  return join(lines, "; ");
}

}  // namespace

std::string stored_credential(const GitSource& source, std::string_view secret) {
  const std::size_t colon = secret.find(':');
  const bool is_token = colon == std::string_view::npos;
  const UrlParts url = UrlParts::parse(source.url);
  // Hosts that take a token take it under any name.
  return fmt::format("{}://{}:{}@{}\n", url.scheme,
                     is_token ? "x-access-token" : http::percent_encode(secret.substr(0, colon)),
                     http::percent_encode(is_token ? secret : secret.substr(colon + 1)), url.authority);
}

std::optional<std::string> clone_repository(const WorkspaceRequest& request, const WorkspaceConfig& config,
                                            Isolation& sandbox, const ResourceLimits& limits,
                                            const fs::path& files) {
  const GitSource& source = *request.spec.workspace->git;
  const Run& run = request.run;
  const Deadline deadline = Clock::now() + request.spec.timeout;
  DenialCounter denials(kMostDenials);
  Launch launch{.run = RunId::generate(),
                .company = run.journal().company(),
                .command = {"sh", "-c", kScript},
                .environment = variables_for(source),
                .limits = limits,
                .mounts = {{files, kWorkspacePath, true}},
                .directory = kWorkspacePath,
                .in = memory_file("trimus-input", credential_for(source, request.secrets, config)),
                .on_denial = [&](const Denial& denial) { denials.count(denial, wall_now()); },
                .on_progress = request.notice,
                .stop_fd = run.stop_fd(),
                .start_by = deadline};
  Tail out(launch.out);
  Tail err(launch.err);
  const std::unique_ptr<Execution> git = sandbox.start(std::move(launch));
  for (;;) {
    const auto ready = wait_readable({git->ended_fd(), run.stop_fd(), out.fd(), err.fd()}, deadline);
    if (ready == git->ended_fd()) break;
    if (ready == run.stop_fd()) throw RunRefused(*run.stop_cause());
    if (!ready || Clock::now() >= deadline) {
      throw std::runtime_error(
          fmt::format("it took longer than {} (timeout_seconds)", format_duration(request.spec.timeout)));
    }
    (ready == out.fd() ? out : err).read();
  }
  const Exit exit = git->finish();

  const DenialCounter::Changes denied = denials.take_changes();
  for (const DenialTally& tally : denied.tallies) run.journal().update_denial(tally);
  if (exit.code != 0) {
    throw std::runtime_error(denied.notices.empty() ? explain(source, exit, err.finish())
                                                    : denied.notices.front());
  }
  std::string commit = out.finish();
  if (commit.empty()) return std::nullopt;
  if ((commit.size() != 40 && commit.size() != 64) ||
      commit.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw std::runtime_error("git gave " + quote(commit) + " as the commit");
  }
  return commit;
}

}  // namespace trimus::worker
