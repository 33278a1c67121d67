// Faults at exact points of a delegation to Trimus, which two real instances cannot be made to hit.
#include <deque>
#include <nlohmann/json.hpp>
#include <set>

#include "coordinator/a2a/client/delegate.h"
#include "coordinator/a2a/client/peer_error.h"
#include "coordinator/a2a/client/trimus_link.h"
#include "shared/text/encoding.h"
#include "tests/coordinator/delegation/stored_job.h"
#include "tests/support/expectations.h"

namespace trimus::coordinator {
namespace {

using Retry = PeerError::Retry;

// A peer whose task logs "0123456789" and leaves a patch, behind a link that fails when it is told to.
class FlakyLink final : public TrimusLink {
 public:
  a2a::Task send(const a2a::SendRequest& request, const std::stop_token& /*stop*/) override {
    message_ids.insert(request.message.message_id);
    metadata = request.message.metadata;
    maybe_fail("send");
    return task();
  }
  a2a::Task get(const std::string& /*id*/, const std::stop_token& /*stop*/) override { return task(); }
  a2a::Task cancel(const std::string& /*id*/, const std::stop_token& /*stop*/) override {
    cancelled = true;
    return task();
  }
  bool has_upload(const std::string& /*sha256*/, const std::stop_token& /*stop*/) override { return true; }
  protocol::PartReply upload(const protocol::FileIdentity& /*file*/, std::uint64_t /*offset*/,
                             std::string /*bytes*/, const std::stop_token& /*stop*/) override {
    return {};
  }
  TurnLog read_log(const TaskId& /*turn*/, std::uint64_t offset, std::chrono::seconds /*wait*/,
                   const std::stop_token& /*stop*/) override {
    if (offset > 0) maybe_fail("log");
    // The fifth to eighth bytes are a notice that is not for callers.
    const LogChunk chunk{offset, offset == 4 ? Stream::notice : Stream::out,
                         std::string("0123   \n456789").substr(offset, 4)};
    return {{chunk}, chunk.end(), chunk.end() == 14};
  }
  void read_file(const TaskId& /*turn*/, FileKind /*kind*/, std::uint64_t offset, const ByteSink& sink,
                 const std::stop_token& /*stop*/) override {
    sink(served_patch.substr(offset, 2));
    maybe_fail("file");
    sink(served_patch.substr(offset + 2));
  }

  std::deque<std::string> failures;  // The calls that fail next, having taken effect.
  std::function<void()> on_failure = [] {};
  std::string served_patch = "a patch";
  Outcome outcome;
  std::set<std::string> message_ids;
  Json metadata;
  bool cancelled = false;

 private:
  void maybe_fail(const std::string& call) {
    if (failures.empty() || failures.front() != call) return;
    failures.pop_front();
    on_failure();
    throw PeerError(reason::kPeerUnreachable, Retry::unsafe, "the link is down");
  }

  a2a::Task task() const {
    const Json files{{"patch", {{"sha256", sha256_hex("a patch")}, {"size", 7}}}};
    return {
        .id = "t",
        .metadata = {{"trimus", {{"turn", turn_.str()}, {"outcome", outcome.to_json()}, {"files", files}}}}};
  }

  const TaskId turn_ = TaskId::generate();
};

const DelegationTerms kTerms{.peer = "hub"};

TEST(ToTrimus, OnlyLayersNeedAPeerOfTheLaterVersion) {
  const auto version_for = [](const WorkspaceSpec& workspace) {
    StoredJob job;
    job.spec().workspace = workspace;
    FlakyLink link;
    delegate(job, kTerms, link);
    return link.metadata.at("trimus").at("version");
  };
  const std::string digest = sha256_hex("");
  EXPECT_EQ(version_for({.upload = digest}), 1);
  EXPECT_EQ(version_for({.layers = {digest}}), 2);
  EXPECT_EQ(version_for({.upload = digest, .changes = digest}), 2);
}

TEST(ToTrimus, ACrashAtAnyWriteGivesOneTaskAndOneCopyOfItsLog) {
  for (int writes = 0;; ++writes) {
    StoredJob job;
    FlakyLink link;
    link.failures = {"log"};
    job.writes_before_crash = writes;
    bool crashed = false;
    try {
      delegate(job, kTerms, link);
    } catch (const Crash&) {
      crashed = true;
      EXPECT_EQ(delegate(job, kTerms, link).state, State::succeeded);
    }
    EXPECT_EQ(job.out, "0123456789") << "after " << writes << " writes";
    EXPECT_EQ(link.message_ids.size(), 1U);
    if (!crashed) break;
  }
}

TEST(ToTrimus, ALostAnswerAndACutDownloadAreTriedAgain) {
  StoredJob job;
  FlakyLink link;
  link.failures = {"send", "file"};
  EXPECT_EQ(delegate(job, kTerms, link).state, State::succeeded);
  EXPECT_EQ(link.message_ids, std::set{job.facts().run.str()});
  EXPECT_EQ(job.patch, "a patch");
  EXPECT_THAT(job.omissions, testing::IsEmpty());
}

TEST(ToTrimus, APeerThatIsLostMidwayLeavesTheResultIncomplete) {
  StoredJob job;
  FlakyLink link;
  link.failures = {"log", "log"};
  delegate(job, {.peer = "hub", .lost_after = std::chrono::seconds(0)}, link);
  ASSERT_EQ(job.omissions.size(), 1U);
  EXPECT_EQ(job.omissions.front().reason, Omission::kInterrupted);
}

TEST(ToTrimus, ACancelThatCrossesALostAnswerStillArrives) {
  StoredJob job;
  FlakyLink link;
  link.failures = {"send"};
  link.on_failure = [&] { job.cancel(); };
  delegate(job, kTerms, link);
  EXPECT_TRUE(link.cancelled);
}

TEST(ToTrimus, FailuresAreTyped) {
  const auto failure_when = [](const std::function<void(FlakyLink&)>& arrange) {
    StoredJob job;
    FlakyLink link;
    arrange(link);
    const Outcome outcome = delegate(job, {.peer = "hub", .lost_after = std::chrono::seconds(0)}, link);
    EXPECT_EQ(outcome.state, State::failed);
    return outcome.failure.value().reason + ", " + outcome.failure.value().message;
  };
  using testing::StartsWith;
  EXPECT_THAT(failure_when([](FlakyLink& link) { link.failures = {"send", "send"}; }),
              StartsWith("peer_outcome_unknown, peer hub: "));
  EXPECT_THAT(failure_when([](FlakyLink& link) { link.failures = {"log", "log"}; }),
              StartsWith("peer_lost, peer hub: "));
  EXPECT_THAT(failure_when([](FlakyLink& link) { link.served_patch = "a fraud"; }),
              StartsWith("peer_bad_reply, peer hub: "));
  EXPECT_EQ(
      failure_when([](FlakyLink& link) { link.outcome = {State::failed, 3, Failure{"exit_code", "3"}}; }),
      "exit_code, peer hub: 3");
  EXPECT_THAT(
      failure_when([](FlakyLink& link) { link.outcome = {State::cancelled, {}, Failure{"cancelled", "x"}}; }),
      StartsWith("peer_failed, peer hub: the task was cancelled there"));
}

}  // namespace
}  // namespace trimus::coordinator
