#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "certs/terms.h"
#include "coordinator/http/outbound/outbound_consent.h"
#include "coordinator/http/server/server.h"
#include "coordinator/model/limits.h"
#include "coordinator/scheduler/lease.h"
#include "coordinator/tasks/retention.h"
#include "shared/http/url.h"
#include "shared/model/guardrails.h"
#include "shared/net/endpoint.h"
#include "shared/os/environment.h"

namespace trimus::coordinator {

struct ConsoleSettings {
  bool listens = true;             // In plain HTTP, on loopback.
  std::optional<Endpoint> listen;  // Unset, a free port, and the same as last time if it can be had.
  std::chrono::seconds session_lifetime = std::chrono::hours(12);
};

// A listener with the operator's own certificate, for browsers and A2A clients.
struct PublicSettings {
  Endpoint listen;
  http::Url url;  // Port 0 stands for the one that is listened on.
  std::filesystem::path certificate_file;
  std::filesystem::path key_file;
};

// docs/coordinator.md describes each.
struct Settings {
  std::filesystem::path directory;  // Absolute.
  Endpoint listen{"127.0.0.1", 7443};
  std::vector<Endpoint> advertise;  // Port 0 stands for the one that is listened on.
  LeaseTerms terms;
  certs::Terms certificates;
  RetentionPeriods retention;
  Limits limits;
  Guardrails guardrails;
  http::UnauthenticatedLimits unauthenticated_limits;
  OutboundConsent outbound;
  std::string outbound_ca_pem;  // Trusted for endpoints and third-party peers, beside the system's.
  std::optional<std::string> encryption_key;  // TRIMUS_ENCRYPTION_KEY, as it was written.
  std::optional<std::string> database_url;    // DATABASE_URL.
  ConsoleSettings console;
  std::optional<PublicSettings> public_listener;
};

// The flags of `serve`, as they were typed.
struct ServeFlags {
  std::optional<std::string> directory;
  std::optional<std::string> config;
  std::optional<std::string> listen;
  std::vector<std::string> advertise;
  std::optional<std::string> lease;
  std::optional<std::string> lost_after;
  std::optional<std::string> certificate_lifetime;
  std::optional<std::string> certificate_grace;
  std::vector<std::string> allow_private;
  std::vector<std::string> allow_http;
  std::optional<std::string> outbound_ca;
  std::optional<std::string> console_listen;
  std::optional<std::string> public_listen;
  std::optional<std::string> public_url;
  std::optional<std::string> public_certificate;
  std::optional<std::string> public_key;
};

// What the flag `--dir`, or its absence, means.
std::filesystem::path state_directory_path(const std::optional<std::string>& flag,
                                           const Environment& environment);

// A flag wins over a variable, and that over the file. Throws InvalidInput, naming the flag, the variable, or
// the file and the key.
Settings load_settings(const ServeFlags& flags, const Environment& environment);

}  // namespace trimus::coordinator
