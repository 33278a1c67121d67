#include "coordinator/instance/settings.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "certs/certificate.h"
#include "coordinator/instance/state_directory.h"
#include "shared/http/loopback.h"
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

std::chrono::seconds read_period(const Field& field) {
  const std::chrono::seconds period = field.duration();
  if (period.count() < 1 || period > kLongestDuration) field.fail("must be from 1 s to 36500 days");
  return period;
}

std::chrono::seconds read_certificate_lifetime(const Field& field) {
  // A certificate's dates are whole seconds, and some clients refuse a server's that lasts for years.
  const std::chrono::seconds lifetime = field.duration();
  if (lifetime.count() < 5 || lifetime > std::chrono::days(365)) field.fail("must be from 5 s to 365 days");
  return lifetime;
}

std::chrono::seconds read_grace(const Field& field) {
  const std::chrono::seconds grace = field.duration();
  if (grace.count() < 0 || grace > kLongestDuration) field.fail("must be from 0 to 36500 days");
  return grace;
}

std::uint64_t read_size(const Field& field, std::uint64_t largest) {
  const std::uint64_t size = field.size();
  if (size < 1 || size > largest) field.fail("must be from 1 byte to " + format_size(largest));
  return size;
}

std::size_t read_count(const Field& field) {
  return static_cast<std::size_t>(field.integer(1, 1'000'000'000));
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

void apply_outbound(const Field& section, const fs::path& base, Settings& settings) {
  section.allow_only({"allow_private", "allow_http", "ca_file"});
  if (const auto field = section.find("allow_private"))
    settings.outbound.private_targets = read_targets(*field);
  if (const auto field = section.find("allow_http")) settings.outbound.plain_http = read_targets(*field);
  if (const auto field = section.find("ca_file")) settings.outbound_ca_pem = read_authorities(*field, base);
}

void apply_unauthenticated_limits(const Field& section, http::UnauthenticatedLimits& limits) {
  if (const auto size = section.find("unauthenticated_body_size")) {
    limits.body_bytes = size->size();
    // A worker's request to join has to fit, and no route takes more before authentication.
    if (limits.body_bytes < 4 * kKiB || limits.body_bytes > 64 * kKiB) size->fail("must be from 4 to 64 KiB");
  }
  if (const auto time = section.find("unauthenticated_seconds")) limits.timeout = read_period(*time);
}

void apply_limits(const Field& section, Limits& limits) {
  section.allow_only({"prompt_size", "task_size", "value_size", "queued_tasks", "rules", "log_size",
                      "denials", "workspace_size", "artifacts_size", "lambda_calls", "peer_runs", "tags",
                      "json_depth", "unauthenticated_body_size", "unauthenticated_seconds"});
  if (const auto count = section.find("tags")) limits.tags = static_cast<std::size_t>(count->integer(1, 64));
  // Trimus's own client and peers need a few levels.
  if (const auto depth = section.find("json_depth"))
    limits.json_depth = static_cast<std::size_t>(depth->integer(16, 64));
  if (const auto size = section.find("prompt_size"))
    limits.task.prompt_bytes = read_size(*size, kLargestField);
  if (const auto size = section.find("task_size")) limits.task.task_bytes = read_size(*size, kLargestField);
  if (const auto size = section.find("value_size")) limits.task.value_bytes = read_size(*size, kLargestField);
  if (const auto size = section.find("log_size")) limits.log_size = read_size(*size, 1024 * kGiB);
  if (const auto size = section.find("workspace_size"))
    limits.workspace_size = read_size(*size, kLargestFile);
  if (const auto size = section.find("artifacts_size"))
    limits.artifacts_size = read_size(*size, kLargestFile);
  if (const auto count = section.find("queued_tasks")) limits.queued_tasks = read_count(*count);
  if (const auto count = section.find("rules")) limits.rules = read_count(*count);
  if (const auto count = section.find("denials")) limits.denials = read_count(*count);
  // Each is a thread.
  if (const auto count = section.find("lambda_calls"))
    limits.lambda_calls = static_cast<std::size_t>(count->integer(1, 1000));
  if (const auto count = section.find("peer_runs"))
    limits.peer_runs = static_cast<std::size_t>(count->integer(1, 1000));
}

void apply_console_listen(const Field& field, ConsoleSettings& console) {
  console.listens = to_lower(trim(field.text())) != "off";
  if (!console.listens) return;
  console.listen =
      field.parsed([](std::string_view text) { return http::require_loopback(Endpoint::parse(text)); });
}

void apply_console(const Field& section, ConsoleSettings& console) {
  section.allow_only({"listen", "session_seconds"});
  if (const auto field = section.find("listen")) apply_console_listen(*field, console);
  if (const auto field = section.find("session_seconds")) console.session_lifetime = read_period(*field);
}

http::Url read_public_url(const Field& field) { return field.parsed(http::Url::parse); }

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

// Links are not followed here, since a renewal may point one at a new file.
void apply_public(const Field& section, const fs::path& base, PublicParts& parts) {
  section.allow_only({"listen", "url", "cert_file", "key_file"});
  if (const auto field = section.find("listen")) parts.listen = read_listen(*field);
  if (const auto field = section.find("url")) parts.url = read_public_url(*field);
  if (const auto field = section.find("cert_file")) parts.certificate_file = base / field->text();
  if (const auto field = section.find("key_file")) parts.key_file = base / field->text();
}

void apply_file(const fs::path& file, Settings& settings, PublicParts& public_parts) {
  const Json document = load_document(file);
  try {
    const Field root(document);
    root.allow_only({"listen", "advertise", "certificate_seconds", "certificate_grace_seconds",
                     "lease_seconds", "lost_after_seconds", "retention_seconds", "audit_retention_seconds",
                     "limits", "outbound", "console", "public"});
    if (const auto field = root.find("listen")) settings.listen = read_listen(*field);
    if (const auto field = root.find("advertise")) settings.advertise = read_advertise(*field);
    if (const auto field = root.find("certificate_seconds"))
      settings.certificates.lifetime = read_certificate_lifetime(*field);
    if (const auto field = root.find("certificate_grace_seconds"))
      settings.certificates.grace = read_grace(*field);
    if (const auto field = root.find("lease_seconds")) settings.terms.lease = read_period(*field);
    if (const auto field = root.find("lost_after_seconds")) settings.terms.lost_after = read_period(*field);
    if (const auto field = root.find("retention_seconds")) settings.retention.tasks = read_period(*field);
    if (const auto field = root.find("audit_retention_seconds"))
      settings.retention.audit = read_period(*field);
    apply_limits(root.section("limits"), settings.limits);
    apply_unauthenticated_limits(root.section("limits"), settings.unauthenticated_limits);
    apply_outbound(root.section("outbound"), file.parent_path(), settings);
    apply_console(root.section("console"), settings.console);
    apply_public(root.section("public"), file.parent_path(), public_parts);
  } catch (const InvalidInput& error) {
    throw InvalidInput(printable(file.native()) + ": " + error.what());
  }
}

template <class Read>
auto read_flag(const char* name, const Json& text, Read read) {
  return read(Field(text, name));
}

void override_outbound(const ServeFlags& flags, const Environment& environment, Settings& settings) {
  if (const auto text = variable(environment, "TRIMUS_ALLOW_PRIVATE"))
    settings.outbound.private_targets = read_flag("TRIMUS_ALLOW_PRIVATE", *text, read_targets);
  if (!flags.allow_private.empty())
    settings.outbound.private_targets =
        read_flag("--allow-private", join(flags.allow_private, ","), read_targets);
  if (const auto text = variable(environment, "TRIMUS_ALLOW_HTTP"))
    settings.outbound.plain_http = read_flag("TRIMUS_ALLOW_HTTP", *text, read_targets);
  if (!flags.allow_http.empty())
    settings.outbound.plain_http = read_flag("--allow-http", join(flags.allow_http, ","), read_targets);

  const auto read_ca = [](const Field& field) { return read_authorities(field, {}); };
  if (flags.outbound_ca) {
    settings.outbound_ca_pem = read_flag("--outbound-ca", *flags.outbound_ca, read_ca);
  } else if (const auto text = variable(environment, "TRIMUS_OUTBOUND_CA")) {
    settings.outbound_ca_pem = read_flag("TRIMUS_OUTBOUND_CA", *text, read_ca);
  }
}

void override_public(const ServeFlags& flags, PublicParts& parts) {
  if (flags.public_listen) parts.listen = read_flag("--public-listen", *flags.public_listen, read_listen);
  if (flags.public_url) parts.url = read_flag("--public-url", *flags.public_url, read_public_url);
  if (flags.public_certificate) parts.certificate_file = *flags.public_certificate;
  if (flags.public_key) parts.key_file = *flags.public_key;
}

}  // namespace

fs::path state_directory_path(const std::optional<std::string>& flag, const Environment& environment) {
  if (flag == "") throw InvalidInput("--dir is empty; name a directory, or leave the flag out");
  return fs::weakly_canonical(
      fs::absolute(flag ? fs::path(*flag) : trimus_home(environment) / "coordinator"));
}

Settings load_settings(const ServeFlags& flags, const Environment& environment) {
  Settings settings{.directory = state_directory_path(flags.directory, environment),
                    .encryption_key = variable(environment, kKeyVariable),
                    .database_url = variable(environment, kDatabaseVariable)};

  PublicParts public_parts;
  if (const fs::path usual = settings.directory / "coordinator.toml"; flags.config || fs::exists(usual)) {
    apply_file(flags.config ? fs::path(*flags.config) : usual, settings, public_parts);
  }
  if (flags.listen) settings.listen = read_flag("--listen", *flags.listen, read_listen);
  if (!flags.advertise.empty())
    settings.advertise = read_flag("--advertise", join(flags.advertise, ","), read_advertise);
  if (flags.certificate_lifetime) {
    settings.certificates.lifetime =
        read_flag("--certificate-seconds", *flags.certificate_lifetime, read_certificate_lifetime);
  }
  if (flags.certificate_grace)
    settings.certificates.grace =
        read_flag("--certificate-grace-seconds", *flags.certificate_grace, read_grace);
  if (flags.lease) settings.terms.lease = read_flag("--lease-seconds", *flags.lease, read_period);
  if (flags.lost_after)
    settings.terms.lost_after = read_flag("--lost-after-seconds", *flags.lost_after, read_period);
  settings.guardrails = Guardrails::of(environment);
  override_outbound(flags, environment, settings);
  if (flags.console_listen) {
    read_flag("--console-listen", *flags.console_listen,
              [&](const Field& field) { apply_console_listen(field, settings.console); });
  }
  override_public(flags, public_parts);
  settings.public_listener = public_parts.whole();
  return settings;
}

}  // namespace trimus::coordinator
