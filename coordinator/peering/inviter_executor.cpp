#include "coordinator/a2a/client/delegate.h"
#include "coordinator/a2a/client/trimus_link.h"
#include "coordinator/a2a/server/disclosure.h"
#include "coordinator/a2a/server/task_operations.h"
#include "coordinator/a2a/server/turn_output.h"
#include "coordinator/model/refusals.h"
#include "coordinator/offhost/dispatchers.h"
#include "coordinator/peering/inviter.h"
#include "coordinator/tasks/file_parts.h"
#include "shared/log/log.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// Nothing interrupts a wait for the log, so this is how soon a stop is noticed.
constexpr std::chrono::seconds kLongestWait{1};

// To the delegation, a store that fails is a peer that is away for a moment.
template <class Call>
auto as_if_remote(const Call& call) {
  try {
    return call();
  } catch (const StoreError&) {
    throw unavailable("the coordinator cannot use its store");
  }
}

class InProcessLink final : public TrimusLink {
 public:
  InProcessLink(const Services& services, Caller caller)
      : services_(services), caller_(std::move(caller)), operations_(services, caller_) {}

  a2a::Task send(const a2a::SendRequest& request, const std::stop_token& /*stop*/) override {
    return as_if_remote([&] {
      operations_.confirm();
      return operations_.send(request);
    });
  }
  a2a::Task get(const std::string& task_id, const std::stop_token& /*stop*/) override {
    return as_if_remote([&] { return operations_.get(task_id); });
  }
  a2a::Task cancel(const std::string& task_id, const std::stop_token& /*stop*/) override {
    return as_if_remote([&] { return operations_.cancel(task_id); });
  }

  bool has_upload(const std::string& sha256, const std::stop_token& /*stop*/) override {
    return as_if_remote(
        [&] { return renew_upload(services_.store, caller_.company, caller_.id, sha256).complete; });
  }
  protocol::PartReply upload(const protocol::FileIdentity& file, std::uint64_t offset, std::string bytes,
                             const std::stop_token& /*stop*/) override {
    require_size_within(file.size, services_.limits.workspace_size, "limits.workspace_size");
    const Part part{caller_.company, caller_.id, file, offset, std::move(bytes)};
    return as_if_remote([&] { return receive_part(services_.store, part); });
  }

  TurnLog read_log(const TaskId& turn, std::uint64_t offset, std::chrono::seconds wait,
                   const std::stop_token& /*stop*/) override {
    return as_if_remote([&] {
      Watchers::Watch watch(services_.event_bus.logs(), turn, Clock::now() + std::min(wait, kLongestWait));
      TurnLog log = read_turn_log(services_, caller_, turn, offset);
      while (log.chunks.empty() && !log.complete && watch.wait())
        log = read_turn_log(services_, caller_, turn, offset);
      return log;
    });
  }

  void read_file(const TaskId& turn, FileKind kind, std::uint64_t offset, const ByteSink& sink,
                 const std::stop_token& /*stop*/) override {
    as_if_remote([&] {
      const StoredFile file = find_turn_file(services_, caller_, turn, kind);
      for (std::string piece; !(piece = next_piece(services_.store, file, offset)).empty();) sink(piece);
    });
  }

 private:
  const Services& services_;
  const Caller caller_;
  const TaskOperations operations_;
};

}  // namespace

Executor inviter_executor(const Services& services, const Peer& inviter) {
  const DelegationTerms terms{.hop = inviter.hop,
                              .max_file_bytes = services.limits.artifacts_size,
                              .scratch_directory = services.dispatchers.scratch_directory()};
  return [&services, terms, caller = Caller::of_peer(inviter.company, inviter.id)](Job& job) {
    InProcessLink link(services, caller);
    try {
      return delegate(job, terms, link);
    } catch (const http::Error&) {
      throw;  // The inviter's own refusal, or a limit that its workspace is over.
    } catch (const std::exception& error) {
      // The outcome goes to the inviter, and this may name a file of ours.
      if (!job.stop_cause()) log::warn("a peer's task failed here: {}", printable(error.what()));
      return Outcome{.state = State::failed, .failure = neutral_failure(reason::kDispatchError)};
    }
  };
}

}  // namespace trimus::coordinator
