#include "coordinator/peering/inviter_executor.h"

#include "coordinator/a2a/client/delegate.h"
#include "coordinator/a2a/client/trimus_link.h"
#include "coordinator/a2a/server/disclosure.h"
#include "coordinator/a2a/server/task_operations.h"
#include "coordinator/a2a/server/turn_output.h"
#include "coordinator/model/refusals.h"
#include "coordinator/offhost/dispatchers.h"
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
      : services_(services), caller_(std::move(caller)), operations_(services) {}

  a2a::Task send(const a2a::SendRequest& request, const std::stop_token& /*stop*/) override {
    return as_if_remote([&] {
      operations_.confirm(caller_);
      return operations_.send(caller_, request);
    });
  }
  a2a::Task get(const std::string& task_id, const std::stop_token& /*stop*/) override {
    return as_if_remote([&] { return operations_.get(caller_, task_id); });
  }
  a2a::Task cancel(const std::string& task_id, const std::stop_token& /*stop*/) override {
    return as_if_remote([&] { return operations_.cancel(caller_, task_id); });
  }

  protocol::PartReply upload(const protocol::FileIdentity& file, std::uint64_t offset, std::string bytes,
                             const std::stop_token& /*stop*/) override {
    require_size_within(file.size, services_.limits.workspace_size, "limits.workspace_size");
    const Part part{.company = caller_.company,
                    .owner = caller_.id,
                    .identity = file,
                    .offset = offset,
                    .bytes = std::move(bytes)};
    return as_if_remote([&] { return receive_part(services_.store, part); });
  }

  TurnLog read_log(const TaskId& turn, std::uint64_t offset, std::chrono::seconds wait,
                   const std::stop_token& /*stop*/) override {
    const Deadline deadline = Clock::now() + std::min(wait, kLongestWait);
    return as_if_remote([&] { return read_turn_log(services_, caller_, turn, offset, deadline); });
  }

  void read_file(const TaskId& turn, FileKind kind, std::uint64_t offset, const ByteSink& sink,
                 const std::stop_token& /*stop*/) override {
    as_if_remote([&] {
      const StoredFile file = find_turn_file(services_, caller_, turn, kind);
      const auto next = [&](Snapshot& db) { return read_file_piece(db, file, offset); };
      for (std::string piece = services_.store.read(next); !piece.empty();
           piece = services_.store.read(next)) {
        sink(piece);
        offset += piece.size();
      }
    });
  }

 private:
  const Services& services_;
  const Caller caller_;
  TaskOperations operations_;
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
