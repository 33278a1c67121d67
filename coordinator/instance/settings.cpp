#include "coordinator/instance/settings.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "certs/certificate.h"
#include "coordinator/api/common/parameters.h"
#include "coordinator/instance/state_directory.h"
#include "shared/http/loopback.h"
#include "shared/http/proxying.h"
#include "shared/json/document.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// These bounds keep sums of times and sizes far from overflow, and a prompt within one row of the store.
constexpr std::chrono::days kLongestDuration{36500};
constexpr std::uint64_t kLargestField = 128 * kMiB;
// A file is verified while its sender waits for the reply.
constexpr std::uint64_t kLargestFile = 8 * kGiB;

std::chrono::seconds read_period(const Field& field) { return read_duration(field, 1, kLongestDuration); }

std::uint64_t read_size(const Field& field, std::uint64_t largest) {
  const std::uint64_t size = field.size();
  if (size < 1 || size > largest) field.fail("must be from 1 byte to " + format_size(largest));
  return size;
}

std::size_t read_count(const Field& field, std::int64_t least, std::int64_t most = 1'000'000'000) {
  return static_cast<std::size_t>(field.integer(least, most));
}

Endpoint read_listen(const Field& field) {
  return field.parsed([](std::string_view text) { return Endpoint::parse(text); });
}

std::vector<Endpoint> read_advertise(const Field& field) {
  std::vector<Endpoint> names;
  for (std::string_view name : field.words()) {
    if (name.starts_with("https://")) name.remove_prefix(8);
    if (name.ends_with('/')) name.remove_suffix(1);
    names.push_back(field.blamed([&] { return Endpoint::parse(name, 0); }));
  }
  return names;
}

std::vector<ConsentedTarget> read_targets(const Field& field) {
  std::vector<ConsentedTarget> targets;
  for (const std::string& word : field.words())
    targets.push_back(field.blamed([&] { return ConsentedTarget::parse(word); }));
  return targets;
}

// A relative path starts at `base`.
std::string read_authorities(const Field& field, const fs::path& base) {
  return field.parsed([&](const std::string& name) {
    try {
      std::string pem = read_file(base / name);
      certs::fingerprint(pem);  // Refuses a file that holds no certificate.
      return pem;
    } catch (const std::system_error& error) {
      throw InvalidInput(error.what());
    }
  });
}

std::uint64_t read_unauthenticated_size(const Field& field) {
  const std::uint64_t size = field.size();
  // A worker's request to join has to fit, and no route takes more before authentication.
  if (size < 4 * kKiB || size > 64 * kKiB) field.fail("must be from 4 to 64 KiB");
  return size;
}

void read_console_listen(const Field& field, ConsoleSettings& console) {
  console.listens = to_lower(trim(field.text())) != "off";
  if (!console.listens) return;
  console.listen =
      field.parsed([](std::string_view text) { return http::require_loopback(Endpoint::parse(text)); });
}

// The file and the flags may each give a part.
struct PublicParts {
  std::optional<Endpoint> listen;
  std::optional<http::Url> url;
  std::optional<fs::path> certificate_file;
  std::optional<fs::path> key_file;

  std::optional<PublicSettings> whole() const {
    if (listen && url && certificate_file && key_file)
      return PublicSettings{*listen, *url, *certificate_file, *key_file};
    std::vector<std::string> missing;
    if (!listen) missing.emplace_back("--public-listen (public.listen)");
    if (!url) missing.emplace_back("--public-url (public.url)");
    if (!certificate_file) missing.emplace_back("--public-cert (public.cert_file)");
    if (!key_file) missing.emplace_back("--public-key (public.key_file)");
    if (missing.size() == 4) return std::nullopt;
    throw InvalidInput("the public listener also needs " + join(missing, " and "));
  }
};

// The settings while they are being read.
struct SettingsDraft : Settings {
  fs::path base;  // Where a relative path starts. Links are not followed, since a renewal may move one.
  PublicParts public_parts;
};

const SettingsTable<SettingsDraft> kLimitsTable{
    {"prompt_size", "8 MiB", "The size of a prompt. Past it, the reply is 400 or 413",
     [](auto& f, auto& s) { s.limits.task.prompt_bytes = read_size(f, kLargestField); }},
    {"task_size", "1 MiB", "The size of the rest of a task, or of an agent. Past it, 400 or 413",
     [](auto& f, auto& s) { s.limits.task.task_bytes = read_size(f, kLargestField); }},
    {"value_size", "64 KiB", "The size of one argument, variable or secret. Past it, 400 or 413",
     [](auto& f, auto& s) { s.limits.task.value_bytes = read_size(f, kLargestField); }},
    {"tags", "64, the most", "The tags of a task, with its agent's. Past it, 400",
     [](auto& f, auto& s) { s.limits.tags = read_count(f, 1, 64); }},
    // Trimus's own client and peers need a few levels.
    {"json_depth", "64, the most", "A request's nesting, unless it is a worker's. At least 16. Past it, 400",
     [](auto& f, auto& s) { s.limits.json_depth = read_count(f, 16, 64); }},
    {"queued_tasks", "1,000,000",
     "For a company. Past it, 429. Submissions that share a commit can pass it together",
     [](auto& f, auto& s) { s.limits.queued_tasks = read_count(f, 1); }},
    {"rules", "10,000", "The egress rules of a company, or in one request. Past it, 429 or 413",
     [](auto& f, auto& s) { s.limits.rules = read_count(f, 1); }},
    {"workspace_size", "512 MiB",
     "An upload, and in the client its uncompressed files. At most 8 GiB. Past it, 413",
     [](auto& f, auto& s) { s.limits.workspace_size = read_size(f, kLargestFile); }},
    {"artifacts_size", "512 MiB",
     "A run's compressed artifacts, and again its patch. At most 8 GiB. A larger file is dropped and "
     "[listed](tasks.md#what-is-missing), and the outcome stands",
     [](auto& f, auto& s) { s.limits.artifacts_size = read_size(f, kLargestFile); }},
    {"log_size", "256 MiB", "A longer log [keeps its start and its end](tasks.md#long-logs). The run goes on",
     [](auto& f, auto& s) { s.limits.log_size = read_size(f, 1024 * kGiB); }},
    {"denials", "1,000", "The denials listed for a run. The rest are counted under the name `*`",
     [](auto& f, auto& s) { s.limits.denials = read_count(f, 1); }},
    {"unauthenticated_body_size", "64 KiB, the most",
     "A body before authentication. At least 4 KiB. Past it, 413. A chunked one of any size is a 411",
     [](auto& f, auto& s) { s.unauthenticated_limits.body_bytes = read_unauthenticated_size(f); }},
    {"unauthenticated_seconds", "10", "A request before authentication, with the handshake. Past it, 408",
     [](auto& f, auto& s) { s.unauthenticated_limits.timeout = read_period(f); }},
    // Each of these runs is a thread.
    {"lambda_calls", "32",
     "A `lambda` agent's runs at once, at most 1,000. A company has eight times as many. The rest wait",
     [](auto& f, auto& s) { s.limits.lambda_calls = read_count(f, 1, 1000); }},
    {"peer_runs", "32", "The runs at once on a peer that is dialled, at most 1,000. The rest wait",
     [](auto& f, auto& s) { s.limits.peer_runs = read_count(f, 1, 1000); }},
};

const SettingsTable<SettingsDraft> kSettingsTable{
    {"--dir=DIR", "TRIMUS_HOME/coordinator", "Where the store and keys are"},
    {"--config=FILE", "DIR/coordinator.toml, if it exists", "The file of settings and limits"},
    {"listen --listen=ADDR", "127.0.0.1:7443", "Where to listen; port 0 picks a free one",
     [](auto& f, auto& s) { s.listen = read_listen(f); }},
    {"advertise --advertise=NAME[:PORT]...", "the listening address, or the host's name for 0.0.0.0 and [::]",
     "A name that others dial; invitations carry the first. It [can "
     "change](remote-workers.md#moving-the-coordinator)",
     [](auto& f, auto& s) { s.advertise = read_advertise(f); }},
    // A certificate's dates are whole seconds, and some clients refuse a server's that lasts for years.
    {"certificate_seconds --certificate-seconds=N", "24h",
     "How long certificates last. They [renew themselves](remote-workers.md#renewal)",
     [](auto& f, auto& s) { s.certificates.lifetime = read_duration(f, 5, std::chrono::days(365)); }},
    {"certificate_grace_seconds --certificate-grace-seconds=N", "30d",
     "How long after its expiry a worker may renew its certificate",
     [](auto& f, auto& s) { s.certificates.grace = read_duration(f, 0, kLongestDuration); }},
    {"lease_seconds --lease-seconds=N", "120", "How long a run's worker may be silent",
     [](auto& f, auto& s) { s.terms.lease = read_period(f); }},
    {"lost_after_seconds --lost-after-seconds=N", "1800", "The same for a task's last attempt",
     [](auto& f, auto& s) { s.terms.lost_after = read_period(f); }},
    {"retention_seconds", "30d",
     "How long an ended task is kept, with its runs, logs, files, denials and `idempotency_key`",
     [](auto& f, auto& s) { s.retention.tasks = read_period(f); }},
    {"audit_retention_seconds", "400d", "How long an [audit record](operations.md#audit) is kept",
     [](auto& f, auto& s) { s.retention.audit = read_period(f); }},
    {kDatabaseVariable, "", "Keeps the store [in PostgreSQL](operations.md#several-coordinators)",
     [](auto& f, auto& s) { s.database_url = f.text(); }},
    {kKeyVariable, "DIR/encryption.key", "The key that seals the store: 32 bytes, in hex or base64",
     [](auto& f, auto& s) { s.encryption_key = f.text(); }},
    {"console.listen --console-listen=ADDR", "a free port of 127.0.0.1",
     "The console in plain HTTP, on loopback only, or `off`. See [signing in](console.md)",
     [](auto& f, auto& s) { read_console_listen(f, s.console); }},
    {"console.session_seconds", "12h", "How long a browser stays signed in",
     [](auto& f, auto& s) { s.console.session_lifetime = read_period(f); }},
    {"public.listen --public-listen=ADDR", "",
     "Also serve browsers and A2A clients here. It needs [all "
     "four](console.md#a-public-certificate)",
     [](auto& f, auto& s) { s.public_parts.listen = read_listen(f); }},
    {"public.url --public-url=URL", "", "What they dial, which links and agent cards carry",
     [](auto& f, auto& s) { s.public_parts.url = f.parsed(http::Url::parse_coordinator); }},
    {"public.cert_file --public-cert=FILE", "", "Its certificate chain, reread when it changes",
     [](auto& f, auto& s) { s.public_parts.certificate_file = s.base / f.text(); }},
    {"public.key_file --public-key=FILE", "", "Its private key",
     [](auto& f, auto& s) { s.public_parts.key_file = s.base / f.text(); }},
    {"outbound.allow_private --allow-private=TARGET... TRIMUS_ALLOW_PRIVATE", "",
     "A private host or range that it may call. See [outbound calls](coordinator.md#outbound-calls)",
     [](auto& f, auto& s) { s.outbound.private_targets = read_targets(f); }},
    {"outbound.allow_http --allow-http=TARGET... TRIMUS_ALLOW_HTTP", "",
     "A host or range that it may call without TLS. A private one needs both",
     [](auto& f, auto& s) { s.outbound.plain_http = read_targets(f); }},
    {"outbound.ca_file --outbound-ca=FILE TRIMUS_OUTBOUND_CA", "",
     "Authorities to trust in its calls, beside the system's. The file is PEM",
     [](auto& f, auto& s) { s.outbound_ca_pem = read_authorities(f, s.base); }},
    {"limits", "", "", [](auto& f, auto& s) { s = read_keys(kLimitsTable, f, s); },
     describe_rows(kLimitsTable)},
};

}  // namespace

fs::path state_directory_path(const std::optional<std::string>& flag, const Environment& environment) {
  if (flag == "") throw InvalidInput("--dir is empty; name a directory, or leave the flag out");
  return fs::weakly_canonical(
      fs::absolute(flag ? fs::path(*flag) : trimus_home(environment) / "coordinator"));
}

std::vector<SettingInfo> describe_settings() { return describe_rows(kSettingsTable); }

Settings load_settings(const Flags& flags, const Environment& environment) {
  SettingsDraft draft;
  draft.directory = state_directory_path(flag_text(flags, "--dir"), environment);
  const auto named = flag_text(flags, "--config");
  const fs::path file = named ? fs::path(*named) : draft.directory / "coordinator.toml";
  if (named || fs::exists(file)) {
    const Json document = load_document(file);
    draft.base = file.parent_path();
    draft = Field(document, printable(file.native())).blamed([&] {
      return read_keys(kSettingsTable, Field(document), draft);
    });
    draft.base.clear();
  }
  read_overrides(kSettingsTable, flags, environment, draft);
  draft.guardrails = Guardrails::of(environment);
  draft.proxy_variables = http::proxy_variables(environment);
  draft.public_listener = draft.public_parts.whole();
  return static_cast<Settings&&>(draft);
}

}  // namespace trimus::coordinator
