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
#include "shared/program/settings_table.h"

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

// The table in settings.cpp describes each.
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
  Environment proxy_variables;
  std::optional<std::string> encryption_key;  // TRIMUS_ENCRYPTION_KEY, as it was written.
  std::optional<std::string> database_url;    // DATABASE_URL.
  ConsoleSettings console;
  std::optional<PublicSettings> public_listener;
};

std::vector<SettingInfo> describe_settings();

// What the flag `--dir`, or its absence, means.
std::filesystem::path state_directory_path(const std::optional<std::string>& flag,
                                           const Environment& environment);

// A flag wins over a variable, and that over the file. Throws InvalidInput, naming the flag, the variable, or
// the file and the key.
Settings load_settings(const Flags& flags, const Environment& environment);

}  // namespace trimus::coordinator
