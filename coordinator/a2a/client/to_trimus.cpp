// Delegating to another Trimus instance.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "coordinator/a2a/client/delegation.h"
#include "coordinator/a2a/client/merged_layer.h"
#include "coordinator/a2a/client/peer_http.h"
#include "coordinator/a2a/client/trimus_link.h"
#include "coordinator/tasks/peer_layers.h"
#include "shared/os/io.h"
#include "shared/time/sleep.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using Retry = PeerError::Retry;

constexpr std::chrono::seconds kLogWait{25};
constexpr int kMaxStalledParts = 3;

Field our_fields(const a2a::Task& task) { return Field(task.metadata, "metadata").at("trimus"); }

class TrimusDelegation {
 public:
  TrimusDelegation(Delegation& delegation, TrimusLink& link)
      : delegation_(delegation), link_(link), job_(delegation.job()), state_(delegation.state()) {}

  Outcome run() {
    if (!state_.accepted) send();
    const auto cancel = [&] { link_.cancel(state_.task_id, delegation_.grace()); };
    try {
      return follow(job_.stop_token());
    } catch (const Delegation::Stopped&) {
      if (!delegation_.is_called_off() || !delegation_.call_off(cancel)) throw;
    } catch (const PeerError& error) {
      if (error.retry() == Retry::never) delegation_.abandon(cancel);
      throw;
    }
    return follow(delegation_.grace());
  }

 private:
  void merge_inherited_layers() {
    if (!delegation_.brings_workspace() || !merges_layers_for_peer(delegation_.spec())) return;
    merged_ = merge_layers(job_, delegation_.spec().workspace->layers);
    merged_sha256_ = protocol::FileIdentity::of(merged_.get()).sha256;
  }

  WorkspaceSpec workspace_for_peer() const {
    WorkspaceSpec workspace = delegation_.spec().workspace.value();
    workspace.from.reset();  // The peer knows no task of ours.
    if (!merged_sha256_.empty()) workspace.layers = {merged_sha256_};
    return workspace;
  }

  void upload(const std::string& sha256) {
    const std::stop_token stop = job_.stop_token();
    protocol::PartReply reply;
    // The peer may have it from an earlier task, and then it need not even be read here.
    delegation_.persist(stop, [&] { reply.complete = link_.has_upload(sha256, stop); });
    if (reply.complete) return;
    const UniqueFd copy = sha256 == merged_sha256_ ? std::move(merged_) : job_.fetch_workspace(sha256);
    const auto file = protocol::FileIdentity::of(copy.get());
    delegation_.persist(stop, [&] { reply = link_.upload(file, 0, "", stop); });
    for (int stalls = 0; !reply.complete;) {
      const std::uint64_t offset = reply.received;
      if (offset > file.size || stalls > kMaxStalledParts) throw bad_reply("it does not take the workspace");
      delegation_.persist(
          stop, [&] { reply = link_.upload(file, offset, protocol::read_part(copy.get(), offset), stop); });
      if (reply.received <= offset) ++stalls;
    }
  }

  a2a::SendRequest request() const {
    const TaskSpec& spec = delegation_.spec();
    a2a::SendRequest request = delegation_.begin_request();
    request.history_length = 0;
    request.message.parts.push_back(a2a::text_part(spec.prompt));
    Json& ours = request.message.metadata["trimus"];
    ours["timeout_seconds"] = spec.timeout.count();
    if (delegation_.brings_workspace() || (spec.workspace && !spec.continues)) {
      const WorkspaceSpec workspace = workspace_for_peer();
      ours["workspace"] = workspace.to_json();
      if (!workspace.layers.empty() || workspace.changes) ours["version"] = kTrimusVersionWithLayers;
    }
    // A later turn that is silent on these would keep those of the turn before.
    if (!spec.artifacts.empty() || spec.continues) ours["artifacts"] = spec.artifacts;
    if (spec.continues) ours["issue"] = spec.issue;
    return request;
  }

  // The peer knows a repeat by its id. Once the message may have arrived it is repeated even for a run that
  // has been stopped, since only the answer names the task to cancel.
  void send() {
    if (!job_.stop_token().stop_requested() || !state_.sent) merge_inherited_layers();
    const a2a::SendRequest message = request();
    if (!state_.sent && delegation_.brings_workspace()) {
      for (const std::string& sha256 : workspace_for_peer().stored_files()) upload(sha256);
    }
    a2a::Task task;
    delegation_.persist(delegation_.grace(), [&] {
      const bool is_repeat = state_.sent;
      if (!is_repeat) delegation_.begin_sending();
      try {
        task = link_.send(message, delegation_.grace());
      } catch (const PeerError& error) {
        if (!is_repeat && error.retry() == Retry::safe) delegation_.nothing_was_sent();
        throw;
      }
    });
    state_.turn = read_from_peer([&] { return our_fields(task).at("turn").parsed(TaskId::parse); }).str();
    delegation_.record_acceptance(task.id, task.context_id);
    if (!delegation_.terms().peer.empty()) delegation_.notice("running there as task " + state_.turn);
  }

  // Returns whether the log is complete.
  bool copy_some_log(const std::stop_token& stop) {
    TurnLog log;
    const Deadline asked = Clock::now();
    delegation_.persist(stop, [&] { log = link_.read_log(turn(), state_.turn_offset, kLogWait, stop); });
    for (const LogChunk& chunk : log.chunks) {
      if (chunk.offset != state_.turn_offset) throw bad_reply("its log has a gap or an overlap");
      delegation_.copy_to_log(chunk);
    }
    // A peer that does not hold the poll must not make this spin.
    if (log.chunks.empty() && !log.complete && Clock::now() - asked < 100ms) sleep_for(stop, 100ms);
    return log.complete;
  }

  void copy_file(FileKind kind, const Field& described, const std::stop_token& stop) {
    const auto expected = read_from_peer(
        [&] { return protocol::FileIdentity{described.at("sha256").text(), described.at("size").count()}; });
    if (const std::uint64_t limit = delegation_.terms().max_file_bytes; expected.size > limit) {
      delegation_.omit(
          {part_of(kind), Omission::kSizeLimit, fmt::format("left the {} with the peer", to_string(kind))},
          fmt::format("{} is over the limit of {} (the coordinator's limits.artifacts_size)",
                      format_size(expected.size), format_size(limit)));
      return;
    }
    const UniqueFd file = job_.scratch_file();
    std::uint64_t received = 0;
    const auto append = [&](std::string_view bytes) {
      if (bytes.size() > expected.size - received) throw bad_reply("a file is larger than it said");
      write_all(file.get(), bytes);
      received += bytes.size();
    };
    delegation_.persist(stop, [&] { link_.read_file(turn(), kind, received, append, stop); });
    if (protocol::FileIdentity::of(file.get()) != expected) throw bad_reply("a file has the wrong SHA-256");
    job_.store_file(kind, file.get());
  }

  // A run that was cancelled or lost there has, as seen from here, failed.
  Outcome as_seen_from_here(Outcome theirs) const {
    if (theirs.state == State::succeeded) return theirs;
    Failure failure = theirs.failure.value_or(Failure{reason::kPeerFailed, "it gave no reason"});
    if (theirs.state == State::cancelled || theirs.state == State::lost) {
      failure = {reason::kPeerFailed,
                 fmt::format("the task was {} there: {}", to_string(theirs.state), failure.message)};
      theirs.state = State::failed;
    }
    theirs.failure = delegation_.failure(failure.reason, failure.message).failure;
    return theirs;
  }

  Outcome follow(const std::stop_token& stop) {
    while (!copy_some_log(stop)) {
    }
    a2a::Task task;
    delegation_.persist(stop, [&] { task = link_.get(state_.task_id, stop); });
    Outcome outcome = read_from_peer([&] { return Outcome::read(our_fields(task).at("outcome")); });
    for (const FileKind kind : kFileKinds) {
      const auto described =
          read_from_peer([&] { return our_fields(task).section("files").find(to_string(kind)); });
      if (described) copy_file(kind, *described, stop);
    }
    state_.asks = task.status.state == a2a::State::input_required;
    if (state_.asks) delegation_.save();
    return as_seen_from_here(std::move(outcome));
  }

  TaskId turn() const { return TaskId::parse(state_.turn); }

  Delegation& delegation_;
  TrimusLink& link_;
  Job& job_;
  DelegationState& state_;
  UniqueFd merged_;
  std::string merged_sha256_;  // Empty if the layers go as they are.
};

}  // namespace

Outcome delegate_to_trimus(Delegation& delegation, TrimusLink& link) {
  return TrimusDelegation(delegation, link).run();
}

}  // namespace trimus::coordinator
