#include "coordinator/a2a/server/disclosure.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "coordinator/store/logs.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

std::string_view neutral_message(std::string_view why) {
  using namespace reason;
  constexpr const char* kNotSetUp = "the agent cannot run as it is set up; tell its admin";
  constexpr const char* kHostFailed = "the agent's host failed; try again, or tell its admin";
  constexpr const char* kHostLeft = "the agent's host went away during the run, which may have had effects";
  constexpr const char* kServiceAway = "a service that the agent needs could not be reached; try again later";
  constexpr const char* kServiceRefused = "a service that the agent needs refused the task";
  constexpr const char* kServiceFailed = "a service that the agent needs failed";
  constexpr const char* kServiceLeft = "a service that the agent needs broke off, and may have done the work";
  static const std::map<std::string_view, std::string_view> messages{
      {kSetupFailed, "the agent's setup command failed"},
      {kOutOfMemory, "the run passed its memory limit"},
      {kPidsLimit, "the run passed its limit on processes"},
      {kTmpSize, "the run filled its temporary directory"},
      {kShmSize, "the run filled its shared memory"},
      {kTimeout, "the run passed its timeout_seconds"},
      {kQueueTimeout, "no host took the task in time; try again later"},
      {kCancelled, "the task was cancelled"},
      {kRateLimited, "the model's provider is limiting requests; try again later"},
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
  const auto found = messages.find(why);
  return found == messages.end() ? "the task failed; the agent's admin can see why" : found->second;
}

// These tell only of what the caller sent, or of what its run asked for.
bool is_public_notice(std::string_view line) {
  constexpr std::array kPatterns{"denied *: it is not on the allowlist*",
                                 "denied *: that port is not allowed*",
                                 "no file matches the artifact *",
                                 "this patch holds every turn",
                                 "an earlier reply, task *, was cut off; *",
                                 "the run did not succeed, so its question is not asked",
                                 "the prompt is not sent, since this agent's method is GET",
                                 "the log is limited to *",
                                 "* bytes of std* are left out here"};
  return std::ranges::any_of(kPatterns, [&](const char* pattern) { return matches_glob(pattern, line); });
}

// Only a whole line is judged: the caller chooses the offset, and so could choose a line's first word.
void blank_private_lines(std::string& text, bool starts_line) {
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1, starts_line = true) {
    end = std::min(text.find('\n', begin), text.size());
    const std::size_t length = end - begin;
    if (starts_line && end < text.size() && is_public_notice(std::string_view(text).substr(begin, length)))
      continue;
    text.replace(begin, length, length, ' ');
  }
}

bool ends_within_notice(const LogChunk& chunk) {
  return chunk.stream == Stream::notice && !chunk.data.ends_with('\n');
}

}  // namespace

Failure neutral_failure(const std::string& reason, std::optional<int> exit_code) {
  if (reason == reason::kExitCode && exit_code)
    return {reason, fmt::format("the command exited with code {}", *exit_code)};
  return {reason, std::string(neutral_message(reason))};
}

bool is_about_callers_input(std::string_view refusal) {
  constexpr std::array<std::string_view, 8> kFields{"message",   "skill",     "prompt",          "issue",
                                                    "workspace", "artifacts", "timeout_seconds", "via"};
  return std::ranges::count(kFields, refusal.substr(0, refusal.find_first_of(":.["))) > 0 ||
         refusal.starts_with("adapter_config, issue and the other fields") ||
         refusal.starts_with("the conversation has a later turn");
}

std::vector<LogChunk> read_log_as_caller(Snapshot& db, const Run& run, std::uint64_t offset) {
  std::vector<LogChunk> chunks = read_log(db, run, offset);
  bool starts_line = true;
  if (offset > 0 && !chunks.empty() && chunks.front().stream == Stream::notice)
    starts_line = std::ranges::none_of(read_log(db, run, offset - 1, 1), ends_within_notice);
  for (LogChunk& chunk : chunks) {
    if (chunk.stream == Stream::notice) blank_private_lines(chunk.data, starts_line);
    starts_line = !ends_within_notice(chunk);
  }
  return chunks;
}

}  // namespace trimus::coordinator
