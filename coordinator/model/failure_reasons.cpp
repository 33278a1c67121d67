#include "coordinator/model/failure_reasons.h"

#include "shared/base/storage_codes.h"
#include "shared/model/outcome.h"

namespace trimus::coordinator {

const std::map<std::string_view, std::string_view>& failure_reasons() {
  using namespace reason;
  constexpr const char* kNotSetUp = "the agent cannot run as it is set up; tell its admin";
  constexpr const char* kHostFailed = "the agent's host failed; try again, or tell its admin";
  constexpr const char* kHostLeft = "the agent's host went away during the run, which may have had effects";
  constexpr const char* kServiceAway = "a service that the agent needs could not be reached; try again later";
  constexpr const char* kServiceRefused = "a service that the agent needs refused the task";
  constexpr const char* kServiceFailed = "a service that the agent needs failed";
  constexpr const char* kServiceLeft = "a service that the agent needs broke off, and may have done the work";
  static const std::map<std::string_view, std::string_view> messages{
      {kExitCode, kUnexplainedFailure},
      {kSetupFailed, "the agent's setup command failed"},
      {kCheckFailed, "the agent's check failed"},
      {kPushFailed, "the agent's commits could not be pushed"},
      {kOutOfMemory, "the run passed its memory limit"},
      {kPidsLimit, "the run passed its limit on processes"},
      {kTmpSize, "the run filled its temporary directory"},
      {kShmSize, "the run filled its shared memory"},
      {kTimeout, "the run passed its timeout_seconds"},
      {kQueueTimeout, "no host took the task in time; try again later"},
      {kCancelled, "the task was cancelled"},
      {kRateLimited, "the model's provider is limiting requests; try again later"},
      {kQuotaExhausted, "the agent's account with the model's provider has no quota left; tell its admin"},
      {kProviderUnavailable, "the model's provider is unavailable; try again later"},
      {kTurnLimit, "the agent used all of its turns; give it a smaller task"},
      {kBudget, "the agent used all of its budget; give it a smaller task"},
      {kAgentError, "the agent ended without an answer"},
      {kBadResult, "the agent left a result that cannot be used"},
      {kWorkspaceUnavailable, "the workspace could not be unpacked; send its files again"},
      {kWorkspaceSize, "the workspace is over a size limit; send fewer or smaller files"},
      {kConversationUnavailable, "the conversation is not kept; begin a new one"},
      {kDelegationLoop, "the task came back to an instance that had delegated it"},
      {kRefusedByHost, "the agent's host refused the task; tell its admin"},
      {kStorageFull, "the agent had no room for the task's output; tell its admin"},
      {kCommandNotFound, kNotSetUp},
      {kImageUnavailable, kNotSetUp},
      {kCliMissing, kNotSetUp},
      {kProviderAuth, kNotSetUp},
      {kSecretUnavailable, kNotSetUp},
      {kVolumeUnavailable, kNotSetUp},
      {kEndpointNotAllowed, kNotSetUp},
      {kEndpointCertificate, kNotSetUp},
      {kEndpointRedirect, kNotSetUp},
      {kPeerNotAllowed, kNotSetUp},
      {kPeerCertificate, kNotSetUp},
      {kPeerAuth, kNotSetUp},
      {kEngineError, kHostFailed},
      {kGpuUnavailable, kHostFailed},
      {kDiskFull, kHostFailed},
      {kWorkerError, kHostFailed},
      {kDispatchError, kHostFailed},
      {kSuperseded, kHostLeft},
      {kWorkerRevoked, kHostLeft},
      {kWorkerStopped, kHostLeft},
      {kWorkerRestarted, kHostLeft},
      {kWorkerLost, kHostLeft},
      {kEndpointUnreachable, kServiceAway},
      {kPeerUnreachable, kServiceAway},
      {kEndpointRejected, kServiceRefused},
      {kPeerRejected, kServiceRefused},
      {kEndpointError, kServiceFailed},
      {kEndpointBadReply, kServiceFailed},
      {kEndpointReplySize, kServiceFailed},
      {kPeerFailed, kServiceFailed},
      {kPeerBadReply, kServiceFailed},
      {kEndpointTimeout, kServiceLeft},
      {kEndpointInterrupted, kServiceLeft},
      {kPeerOutcomeUnknown, kServiceLeft},
      {kPeerLost, kServiceLeft},
      {kPeerRevoked, kServiceLeft}};
  return messages;
}

}  // namespace trimus::coordinator
