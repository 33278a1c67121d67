#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "shared/json/field.h"
#include "shared/model/run_result.h"

namespace trimus {

// Of a task or a run. A run starts as `running`.
enum class State { queued, running, succeeded, failed, timed_out, cancelled, lost };

std::string_view to_string(State state);
State parse_state(std::string_view text);
constexpr bool has_ended(State state) { return state != State::queued && state != State::running; }

// The stable words of `failure.reason`. They are strings so that an older reader can pass on a newer word.
namespace reason {
inline constexpr const char* kExitCode = "exit_code";
inline constexpr const char* kSetupFailed = "setup_failed";
inline constexpr const char* kCheckFailed = "check_failed";
inline constexpr const char* kPushFailed = "push_failed";
inline constexpr const char* kCommandNotFound = "command_not_found";  // Or not executable.
inline constexpr const char* kOutOfMemory = "out_of_memory";
inline constexpr const char* kPidsLimit = "pids_limit";
inline constexpr const char* kTmpSize = "tmp_size";
inline constexpr const char* kShmSize = "shm_size";
inline constexpr const char* kTimeout = "timeout";
inline constexpr const char* kCancelled = "cancelled";
inline constexpr const char* kSuperseded = "superseded";
inline constexpr const char* kRefusedByHost = "refused_by_host";
inline constexpr const char* kImageUnavailable = "image_unavailable";
inline constexpr const char* kEngineError = "engine_error";  // Docker failed, not the task.
inline constexpr const char* kCliMissing = "cli_missing";
inline constexpr const char* kProviderAuth = "provider_auth";  // No credential, or one that was refused.
inline constexpr const char* kRateLimited = "rate_limited";
inline constexpr const char* kQuotaExhausted = "quota_exhausted";
inline constexpr const char* kProviderUnavailable = "provider_unavailable";  // Down, or it never answered.
inline constexpr const char* kTurnLimit = "turn_limit";
inline constexpr const char* kBudget = "budget";
inline constexpr const char* kAgentError = "agent_error";  // The CLI failed in some other way.
inline constexpr const char* kSecretUnavailable = "secret_unavailable";
inline constexpr const char* kWorkspaceUnavailable =
    "workspace_unavailable";  // The download or clone failed.
inline constexpr const char* kWorkspaceSize = "workspace_size";
inline constexpr const char* kConversationUnavailable = "conversation_unavailable";
inline constexpr const char* kGpuUnavailable = "gpu_unavailable";
inline constexpr const char* kVolumeUnavailable = "volume_unavailable";
inline constexpr const char* kDiskFull = "disk_full";  // The worker's own writes failed, not the task's.
inline constexpr const char* kQueueTimeout = "queue_timeout";
inline constexpr const char* kWorkerRevoked = "worker_revoked";  // Or removed.
inline constexpr const char* kBadResult = "bad_result";          // What it left in its outbox cannot be used.
inline constexpr const char* kWorkerError = "worker_error";
inline constexpr const char* kWorkerStopped = "worker_stopped";
inline constexpr const char* kWorkerRestarted = "worker_restarted";
inline constexpr const char* kWorkerLost = "worker_lost";
inline constexpr const char* kEndpointNotAllowed = "endpoint_not_allowed";  // The operator has not consented.
inline constexpr const char* kEndpointUnreachable = "endpoint_unreachable";
inline constexpr const char* kEndpointCertificate = "endpoint_certificate";
inline constexpr const char* kEndpointRedirect = "endpoint_redirect";
inline constexpr const char* kEndpointRejected = "endpoint_rejected";  // 4xx.
inline constexpr const char* kEndpointError = "endpoint_error";        // 5xx, or a reply that says it failed.
inline constexpr const char* kEndpointTimeout = "endpoint_timeout";
inline constexpr const char* kEndpointBadReply = "endpoint_bad_reply";
inline constexpr const char* kEndpointReplySize = "endpoint_reply_size";
inline constexpr const char* kEndpointInterrupted = "endpoint_interrupted";  // The call may have had effects.
inline constexpr const char* kPeerNotAllowed = "peer_not_allowed";  // The operator has not consented.
inline constexpr const char* kPeerUnreachable = "peer_unreachable";
inline constexpr const char* kPeerCertificate = "peer_certificate";
inline constexpr const char* kPeerAuth = "peer_auth";
inline constexpr const char* kPeerRejected = "peer_rejected";  // It would not take the task.
inline constexpr const char* kPeerFailed = "peer_failed";      // It took the task, which failed there.
inline constexpr const char* kPeerBadReply = "peer_bad_reply";
inline constexpr const char* kPeerOutcomeUnknown = "peer_outcome_unknown";  // It may have started the task.
inline constexpr const char* kPeerLost = "peer_lost";        // It fell silent, or no longer knows the task.
inline constexpr const char* kPeerRevoked = "peer_revoked";  // Or removed.
inline constexpr const char* kDelegationLoop = "delegation_loop";
inline constexpr const char* kDispatchError =
    "dispatch_error";  // The coordinator failed, not the other side.
}  // namespace reason

struct Failure {
  std::string reason;
  std::string message;

  bool operator==(const Failure&) const = default;
};

// How a run ended.
struct Outcome {
  State state = State::succeeded;
  std::optional<int> exit_code;    // 128 plus the signal if one ended it. Unset if it never started.
  std::optional<Failure> failure;  // Set unless it succeeded.
  std::optional<RunResult> result;

  // Reads `state`, `exit_code`, `failure` and `result`, and ignores other keys. The state must be a final
  // one.
  static Outcome read(const Field& object);
  Json to_json() const;

  bool operator==(const Outcome&) const = default;
};

}  // namespace trimus
