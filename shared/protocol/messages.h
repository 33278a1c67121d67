#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/json/field.h"
#include "shared/model/denial.h"
#include "shared/model/guardrails.h"
#include "shared/model/ids.h"
#include "shared/model/log_chunk.h"
#include "shared/model/outcome.h"
#include "shared/model/placement.h"
#include "shared/model/secrets.h"
#include "shared/net/egress_rule.h"

// What a worker and its coordinator say to each other. The worker always dials, every call is a POST of
// JSON, and every call is safe to repeat. Readers ignore keys that they do not know.
namespace trimus::protocol {

inline constexpr int kVersion = 3;

// Error codes that a worker acts on.
namespace code {
// 409: this coordinator process has had no Hello from the session. Say hello, then repeat the call.
inline constexpr const char* kHelloRequired = "hello_required";
// 409: another process has since said hello with this worker's certificate.
inline constexpr const char* kSessionReplaced = "session_replaced";
// 503, to Hello: a process elsewhere holds this worker's identity, and may or may not be alive. Ask again.
inline constexpr const char* kIdentityContested = "identity_contested";
// 409, to Hello: that process is alive.
inline constexpr const char* kIdentityInUse = "identity_in_use";
// 401: the certificate is good for nothing but Renew. Any other 401 means that the host must enrol again.
inline constexpr const char* kCertificateExpired = "certificate_expired";
// 401: it expired longer ago than the grace period.
inline constexpr const char* kCertificateLapsed = "certificate_lapsed";
// 401: the worker was revoked or removed.
inline constexpr const char* kWorkerRevoked = "worker_revoked";
// 400: the two sides' protocol versions cannot work together.
inline constexpr const char* kProtocolMismatch = "protocol_mismatch";
// 404, to Report: no run with this id was started for this worker.
inline constexpr const char* kUnknownRun = "unknown_run";
}  // namespace code

// Says that the two sides cannot work together, and which to upgrade.
std::string describe_mismatch(std::uint64_t worker_version, std::uint64_t coordinator_version);

// Trades an invitation's secret for a certificate. Repeating it with the same key gives the same worker, so
// a lost reply does not waste the invitation. It needs no certificate; a host that presents that of a revoked
// or lapsed worker becomes that worker again.
struct Join {
  static constexpr const char* kPath = "/v1/join";
  std::string secret;
  std::string name;
  std::string certificate_request_pem;
  int protocol = kVersion;

  static Join read(const Field& object);
  Json to_json() const;
};

struct JoinReply {
  WorkerId worker;
  std::string name;
  std::set<CompanyId> companies;
  std::string certificate_pem;
  std::string authorities_pem;
  int protocol = kVersion;

  static JoinReply read(const Field& object);
  Json to_json() const;
};

// Asks for a new certificate for the same key. It needs no session, and earlier certificates stay good.
struct Renew {
  static constexpr const char* kPath = "/v1/worker/renew";
  std::string certificate_request_pem;

  static Renew read(const Field& object);
  Json to_json() const;
};

struct RenewReply {
  std::string certificate_pem;
  std::string authorities_pem;  // It replaces the worker's bundle.
  // When to ask again. It is a length of time, so that the worker's wall clock plays no part.
  std::chrono::milliseconds renew_in{0};

  static RenewReply read(const Field& object);
  Json to_json() const;
};

// A company's allowlist. Its version grows with every change.
struct Policy {
  CompanyId company;
  std::uint64_t version = 0;
  std::vector<EgressRule> rules;

  static Policy read(const Field& object);
  Json to_json() const;
};
using PolicyVersions = std::map<CompanyId, std::uint64_t>;

// Opens a session, or updates the profile of the current one. It ends any other session of the worker,
// unless that one is alive under another boot id.
struct Hello {
  static constexpr const char* kPath = "/v1/worker/hello";
  SessionId session;
  int protocol = kVersion;
  std::string version;
  HostProfile profile;
  // Stands for one state directory during one boot of its host. The directory's lock admits one process at a
  // time, so a new session with the same boot id is a restart. Another boot id is a reboot, or a copy.
  std::string boot_id;

  static Hello read(const Field& object);
  Json to_json() const;
};

struct HelloReply {
  int protocol = kVersion;
  std::chrono::seconds lease{0};
  std::vector<Policy> policies;  // One for each company served. They replace whatever the worker held.
  std::optional<std::chrono::milliseconds> renew_in;  // For the certificate that came with the Hello.
  std::optional<Timestamp> time;                      // By the coordinator's clock.
  Guardrails guardrails;  // The coordinator's, so that the worker offers nothing that they forbid.

  static HelloReply read(const Field& object);
  Json to_json() const;
};

// Lives in the coordinator's memory, and lapses in 10 s at no cost to the task.
struct Offer {
  CompanyId company;
  TaskId task;
  int attempt = 1;

  static Offer read(const Field& object);
  Json to_json() const;
};

// All that a worker needs for one run.
struct Assignment {
  // The TaskSpec as JSON text. The worker parses it itself, so that it can refuse one that it does not
  // understand as that run's outcome. The coordinator's guardrails that bear on the task are in it too, as
  // `guardrails`, so a worker either keeps them or refuses it.
  std::string spec;
  std::optional<Policy> policy;  // If the worker's is older, so that a run never starts on stale rules.
  RunSecrets secrets;            // One that has been removed since the submission is missing.
  std::string prices;            // The price list as JSON text, for a task that may run claude or codex.
  std::optional<std::uint64_t> max_log_size;  // How much of the run's output the coordinator will store.
  // Stands for whoever chose the task's files. What a worker caches for one submitter serves no other.
  std::string submitter;

  static Assignment read(const Field& object);
  Json to_json() const;
};

// Delivers a run's log, denials and at last its outcome. It needs no session: a restarted worker reports
// what an earlier process ran.
struct Report {
  static constexpr const char* kPath = "/v1/worker/report";
  static constexpr std::size_t kMaxLogBytes = 2 * kMiB;
  CompanyId company;
  RunId run;
  std::vector<LogChunk> chunks;  // Contiguous. Bytes that the store already has are skipped.
  std::vector<DenialTally> denials;
  std::optional<Outcome> outcome;  // Comes with, or after, the last chunk.

  static Report read(const Field& object);
  Json to_json() const;
};

struct ReportReply {
  // How much of the log is stored. If the chunks began past it, none were taken and neither was the
  // outcome: send again from here.
  std::uint64_t log_size = 0;

  static ReportReply read(const Field& object);
  Json to_json() const;
};

// Renews the leases of `runs`.
struct Heartbeat {
  std::set<RunId> runs;       // Every run in the journal, ended ones included.
  std::set<RunId> stopping;   // Runs for which it needs no further Stop.
  std::set<RunId> executing;  // Started, so a coordinator that does not know one has been restored.

  static Heartbeat read(const Field& object);
  Json to_json() const;
};

// How many more tasks a worker would take. Calls can overtake each other, so the statement with the highest
// number in the session stands.
struct Room {
  int slots = 0;
  std::uint64_t number = 0;

  static Room read(const Field& object);
  Json to_json() const;
};

// An id that is in the worker's journal, under which a task of that company may start. Once it has been sent,
// the worker must go on sending it until a call is answered.
struct FreeRun {
  CompanyId company;
  RunId run;
  std::optional<Offer> offer;  // Then no other task may.

  static FreeRun read(const Field& object);
  Json to_json() const;
};

// The one call of a session. Its parts are all optional, and its reports come before its starts.
struct Sync {
  static constexpr const char* kPath = "/v1/worker/sync";
  static constexpr std::size_t kMostItems = 64;  // Of each list, and of a Room.
  SessionId session;
  PolicyVersions policies;  // Those that the worker holds.
  std::vector<Report> reports;
  std::optional<Room> room;
  // Tasks start under these, as far as `room` goes, and any others that it has space for are offered. A
  // repeat gets the same starts, while those runs are their tasks' current ones.
  std::vector<FreeRun> free_runs;
  // It asks for offers, by the latest Room, in place of any earlier call that did.
  bool claims = false;
  // It is told of stops and new rules, in place of any earlier call that had one. A worker always has one
  // open.
  std::optional<Heartbeat> heartbeat;
  // How long it may be held until there is something to say. At most 60 s, and with a heartbeat, a third of a
  // lease.
  std::chrono::seconds wait{0};

  bool starts_runs() const { return !free_runs.empty() || (room && !claims); }
  static Sync read(const Field& object);
  Json to_json() const;
};

struct Start {
  RunId run;
  TaskId task;
  Assignment assignment;

  static Start read(const Field& object);
  Json to_json() const;
};

struct Stop {
  RunId run;
  std::string reason;  // reason::kCancelled or reason::kSuperseded.

  static Stop read(const Field& object);
  Json to_json() const;
};

struct SyncReply {
  // For each report, as in ReportReply. One that was refused has none, and sending it alone gives the cause.
  std::vector<std::optional<std::uint64_t>> log_sizes;
  std::vector<Start> starts;
  std::set<RunId> spent;  // Free runs under which no task runs, and none will.
  std::vector<Offer> offers;
  std::vector<Stop> stop;  // May name a run that started after the heartbeat was sent.
  std::vector<Policy> policies;

  bool is_empty() const {
    return log_sizes.empty() && starts.empty() && spent.empty() && offers.empty() && stop.empty() &&
           policies.empty();
  }
  static SyncReply read(const Field& object);
  Json to_json() const;
};

}  // namespace trimus::protocol
