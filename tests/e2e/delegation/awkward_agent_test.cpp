// Peers that break off, stall, or try to have credentials sent elsewhere.
#include <set>

#include "shared/text/encoding.h"
#include "shared/text/units.h"
#include "tests/e2e/delegation/delegator.h"
#include "tests/e2e/delegation/scripted_agent.h"

namespace trimus::test {
namespace {

using namespace scripted;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::StartsWith;

constexpr const char* kSend = "SendStreamingMessage";

Json snapshot(const std::string& state, const std::vector<Json>& parts = {}) {
  return {{"task", task(state, parts)}};
}

Json text(const std::string& words) { return {{"text", words}}; }
Json file(const std::string& name, const std::string& bytes) {
  return {{"raw", to_base64(bytes)}, {"filename", name}};
}
Json linked(const std::string& name, const std::string& url) { return {{"url", url}, {"filename", name}}; }
Json redirect(const std::string& url) { return {{"status", 307}, {"headers", {{"Location", url}}}}; }

class AwkwardAgent : public testing::Test {
 protected:
  void SetUp() override {
    const CommandResult added = hub_.add_peer("odd", agent_.url());
    ASSERT_EQ(added.status, 0) << added.err;
  }

  std::string submit() const { return hub_.submit("odd", "go"); }
  std::string run() const { return ending_of(hub_.await_end(submit())); }
  bool receives(const std::string& name, std::size_t count = 1) const {
    return eventually([&] { return agent_.requests(name).size() >= count; });
  }

  ScriptedAgent agent_;
  Delegator hub_;
};

TEST_F(AwkwardAgent, AHugeEventCrLineEndsAndSplitCharactersAllArrive) {
  const std::string huge(kMiB + 1, 'x');
  const std::string body = ": hello\r\ndata: " + envelope(snapshot("WORKING")) + "\r\n\r\n" +
                           "data:" + envelope(text_event("5 €", false)) + "\r\r" +
                           "data: " + envelope(text_event(huge)) + "\n\n" +
                           "data: " + envelope(status_event("COMPLETED")) + "\r\r";
  // The connection stays open, so the last CR alone must end its event.
  Json reply = hanging(raw_stream(body));
  reply["cuts"] = {body.find("\r\n\r\n") + 1, body.find("€") + 1, body.find("€") + 2};
  agent_.script(kSend, {reply});
  const std::string id = submit();
  ASSERT_EQ(ending_of(hub_.await_end(id)), "succeeded");
  EXPECT_TRUE(hub_.out_of(id) == "5 €" + huge + "\n");
  EXPECT_TRUE(read_file(hub_.artifacts_of(id) / "result.txt") == "5 €" + huge);
}

TEST_F(AwkwardAgent, BrokenStreamsLoseAndRepeatNothing) {
  Json cut_short = stream({snapshot("WORKING"), text_event("one ", false)});
  cut_short["body"] = cut_short["body"].get<std::string>() + "data: " + envelope(text_event("two "));
  agent_.script(kSend, {cut_short});
  agent_.script("GetTask", {Json{{"status", 502}}, result(task("WORKING", {text("one two ")})),
                            result(task("WORKING", {text("one two three four ")}))});
  agent_.script("SubscribeToTask",
                {stream({snapshot("WORKING", {text("one "), text("two three ")}), text_event("four ")}),
                 stream({snapshot("WORKING", {text("one two three four ")}), text_event("five"),
                         status_event("COMPLETED")})});
  const std::string id = submit();
  EXPECT_EQ(hub_.await_end(id)["result"]["text"], "one two three four five");
  EXPECT_EQ(hub_.out_of(id), "one two three four five\n");
  EXPECT_THAT(agent_.requests(kSend), SizeIs(1));
}

TEST_F(AwkwardAgent, OneThatRefusesSubscriptionsIsPolled) {
  agent_.script(kSend, {stream({snapshot("WORKING")})});
  agent_.script("SubscribeToTask", {rpc_error(-32004, "no")});
  agent_.script("GetTask", {result(task("WORKING")), result(task("WORKING", {text("a draft")})),
                            result(task("COMPLETED", {text("rewritten")}))});
  const std::string id = submit();
  EXPECT_EQ(hub_.await_end(id)["result"]["text"], "rewritten");
  EXPECT_EQ(hub_.out_of(id), "a draft\nrewritten\n");
  EXPECT_THAT(agent_.requests("SubscribeToTask"), SizeIs(1));
}

TEST_F(AwkwardAgent, ASendIsRepeatedOnlyIfItCannotHaveStarted) {
  agent_.script(kSend, {Json{{"status", 0}}, Json{{"status", 503}}, raw_stream(""), Json{{"status", 429}},
                        stream({snapshot("COMPLETED")})});
  for (std::size_t sends = 1; sends <= 3; ++sends) {
    EXPECT_THAT(run(), StartsWith("peer_outcome_unknown: peer odd: "));
    EXPECT_THAT(agent_.requests(kSend), SizeIs(sends));
  }
  EXPECT_EQ(run(), "succeeded");
  EXPECT_THAT(agent_.requests(kSend), SizeIs(5));
}

TEST_F(AwkwardAgent, ACoordinatorKilledBeforeTheAnswerDoesNotSendAgain) {
  agent_.script(kSend, {hanging({{"status", 0}})});
  const std::string id = submit();
  ASSERT_TRUE(receives(kSend));
  hub_.coordinator().kill_and_wait();
  hub_.start_coordinator();
  EXPECT_THAT(ending_of(hub_.await_end(id)), StartsWith("peer_outcome_unknown: peer odd: "));
  EXPECT_THAT(agent_.requests(kSend), SizeIs(1));
}

TEST_F(AwkwardAgent, BadRepliesAreTyped) {
  Json stranger = status_event("COMPLETED");
  stranger["statusUpdate"]["taskId"] = "another";
  agent_.script(kSend, {Json{{"body", "<html>"}}, rpc_error(-32005, "no text\x1b[2J"),
                        stream({snapshot("WORKING"), stranger}), stream({snapshot("WORKING")})});
  agent_.script("GetTask", {rpc_error(-32001, "gone")});
  EXPECT_THAT(run(), StartsWith("peer_bad_reply: peer odd: "));
  EXPECT_EQ(run(), "peer_rejected: peer odd: it refused: no text\\x1b[2J");
  EXPECT_THAT(run(), AllOf(StartsWith("peer_bad_reply: "), HasSubstr("another task")));
  EXPECT_THAT(agent_.requests("CancelTask"), SizeIs(1)) << "a task that is given up is cancelled there";
  EXPECT_THAT(run(), StartsWith("peer_lost: peer odd: "));
}

TEST_F(AwkwardAgent, NoFileNameLeadsOutOrHidesAnother) {
  agent_.script(
      kSend,
      {stream({snapshot(
          "COMPLETED", {file("../../up", "1"), file("/etc/abs", "2"), file(".git/hooks/x", "3"),
                        file("up/under", "4"), file("a\nb", "5"), file("up", "6"), file("..", "7"),
                        file(std::string(5000, 'n'), "8"), file("dir/kept", "9"), file("dir/kept", "0")})})});
  const std::string id = submit();
  ASSERT_EQ(ending_of(hub_.await_end(id)), "succeeded");
  const fs::path out = hub_.artifacts_of(id);
  std::set<std::string> found;
  for (const auto& entry : fs::recursive_directory_iterator(out)) {
    if (entry.is_regular_file()) found.insert(fs::relative(entry, out).string() + "=" + read_file(entry));
  }
  EXPECT_THAT(found, testing::UnorderedElementsAre("up=1", "abs=2", "x=3", "4-under=4", "file=5", "6-up=6",
                                                   "7-file=7", "8-file=8", "dir/kept=90"));
}

TEST_F(AwkwardAgent, AUrlPartGetsTheTokenOnlyAtThePeersOrigin) {
  ScriptedAgent other;
  other.script("/theirs", {Json{{"body", "public"}}});
  agent_.script("/ours", {Json{{"body", "private"}}});
  agent_.script("/moved", {redirect(other.url() + "/lure")});
  agent_.script(
      kSend,
      {stream({snapshot("COMPLETED",
                        {linked("ours", agent_.url() + "/ours"), linked("theirs", other.url() + "/theirs"),
                         linked("moved", agent_.url() + "/moved"), linked("odd", "ftp:nowhere")})})});
  const std::string id = submit();
  ASSERT_EQ(ending_of(hub_.await_end(id)), "succeeded");
  const fs::path out = hub_.directory() / "out";
  hub_.trimus({"artifacts", id, "--out", out});
  EXPECT_EQ(read_file(out / "ours"), "private");
  EXPECT_EQ(read_file(out / "theirs"), "public");
  EXPECT_EQ(read_file(out / "moved.url"), agent_.url() + "/moved\n");
  EXPECT_EQ(read_file(out / "odd.url"), "ftp:nowhere\n");
  const Json missing = hub_.await_end(id)["result"]["incomplete"];
  ASSERT_THAT(missing, SizeIs(2));
  EXPECT_EQ(missing[0]["path"], "moved");
  EXPECT_EQ(agent_.requests("/ours").at(0)["authorization"], std::string("Bearer ") + Delegator::kToken);
  ASSERT_THAT(other.requests(), SizeIs(1));
  EXPECT_EQ(other.requests().at(0)["authorization"], "");
}

TEST_F(AwkwardAgent, NeitherACardNorARedirectLeadsToAnotherOrigin) {
  const ScriptedAgent other;
  agent_.script(kSend, {redirect(other.url())});
  EXPECT_THAT(run(), AllOf(StartsWith("peer_bad_reply: peer odd: "), HasSubstr("redirects")));
  agent_.offer(other.url());
  EXPECT_THAT(run(), AllOf(StartsWith("peer_bad_reply: peer odd: "), HasSubstr(other.url())));
  agent_.script(ScriptedAgent::kCard, {redirect(other.url() + ScriptedAgent::kCard)});
  EXPECT_THAT(hub_.add_peer("moved", agent_.url()).err, HasSubstr("redirects"));
  EXPECT_THAT(other.requests(), IsEmpty());
}

TEST_F(AwkwardAgent, ATokenThatThePeerRepeatsIsNotShown) {
  agent_.script(kSend, {stream({snapshot("COMPLETED", {text(std::string("it is ") + Delegator::kToken)})})});
  const std::string id = submit();
  const std::string shown = to_text(hub_.await_end(id)) + hub_.out_of(id);
  EXPECT_THAT(shown, AllOf(HasSubstr("it is "), testing::Not(HasSubstr(Delegator::kToken))));
}

TEST_F(AwkwardAgent, AFileOrPatchThatHoldsTheTokenIsWithheldAndNamed) {
  const std::string token = Delegator::kToken;
  Json patch = file("changes.patch", "+" + token + "\n");
  patch["mediaType"] = "text/x-diff";
  agent_.script(kSend, {stream({snapshot("COMPLETED", {patch, file("request.txt", "Bearer " + token),
                                                       file("clean.txt", token.substr(0, 9))})})});
  const TemporaryDirectory project;
  replace_file(project.path() / "notes", "");
  const std::string id = hub_.submit("odd", "go", {"--workspace", project.path()});
  const Json missing = hub_.await_end(id)["result"]["incomplete"];
  ASSERT_THAT(missing, SizeIs(2));
  EXPECT_EQ(missing[0]["part"], "patch");
  EXPECT_EQ(missing[1]["path"], "request.txt");
  EXPECT_EQ(hub_.trimus({"patch", id}).out, "");
  const fs::path out = hub_.directory() / "out";
  hub_.trimus({"artifacts", id, "--out", out});
  EXPECT_FALSE(fs::exists(out / "request.txt"));
  EXPECT_EQ(read_file(out / "clean.txt"), token.substr(0, 9));
}

TEST_F(AwkwardAgent, ItsTextReachesAPipeAsItWasSent) {
  const std::string words = "a,b\r\n\f\xE2\x80\x8F\n";
  agent_.script(kSend, {stream({snapshot("COMPLETED", {text(words)})})});
  const std::string id = submit();
  EXPECT_EQ(hub_.await_end(id)["result"]["text"], words);
  EXPECT_EQ(hub_.out_of(id), words);
}

TEST_F(AwkwardAgent, ALongComplaintIsNotCutWithinTheToken) {
  const std::string token = Delegator::kToken;
  agent_.script(kSend, {rpc_error(-32005, std::string(980, '-') + " " + token)});
  EXPECT_THAT(run(), AllOf(StartsWith("peer_rejected: "), testing::Not(HasSubstr(token.substr(0, 8)))));
}

TEST_F(AwkwardAgent, ATokenThatReplacesAnotherDuringTheRunIsNotShownEither) {
  const std::string newer = "a-newer-token-for-the-peer";
  agent_.script(kSend, {stream({snapshot("WORKING")})});
  agent_.script("SubscribeToTask", {rpc_error(-32004, "no")});
  agent_.script("GetTask", {result(task("WORKING"))});
  const std::string id = submit();
  ASSERT_TRUE(receives("GetTask"));
  hub_.must({"secret", "set", hub_.json({"peer", "show", "odd"})["secret"].get<std::string>()}, newer);
  ASSERT_TRUE(
      eventually([&] { return agent_.requests("GetTask").back()["authorization"] == "Bearer " + newer; }));
  agent_.script("GetTask", {result(task("COMPLETED", {text(newer + " after " + Delegator::kToken)}))});
  EXPECT_EQ(hub_.await_end(id)["result"]["text"], "[redacted PEER_TOKEN_2] after [redacted PEER_TOKEN]");
  EXPECT_EQ(hub_.out_of(id), "[redacted PEER_TOKEN_2] after [redacted PEER_TOKEN]\n");
}

TEST_F(AwkwardAgent, AuthRequiredIsNotedAndWaitedOut) {
  agent_.script(kSend, {stream({snapshot("AUTH_REQUIRED")})});
  agent_.script("SubscribeToTask", {stream({snapshot("AUTH_REQUIRED")})});
  agent_.script("GetTask", {result(task("AUTH_REQUIRED")), result(task("COMPLETED", {text("approved")}))});
  const std::string id = submit();
  EXPECT_EQ(hub_.await_end(id)["result"]["text"], "approved");
  EXPECT_THAT(hub_.err_of(id), HasSubstr("it waits for a credential or an approval"));
}

TEST_F(AwkwardAgent, TheTenantOfItsCardIsInEveryRequest) {
  const Json offered{
      {"url", agent_.url()}, {"protocolBinding", "JSONRPC"}, {"protocolVersion", "1.0"}, {"tenant", "acme"}};
  const Json card{{"name", "Shared"}, {"supportedInterfaces", Json::array({offered})}};
  agent_.script(ScriptedAgent::kCard, {Json{{"body", to_text(card)}}});
  agent_.script("SendMessage", {result(snapshot("WORKING"))});
  agent_.script("GetTask", {result(task("COMPLETED"))});
  ASSERT_EQ(run(), "succeeded");
  for (const char* method : {"SendMessage", "GetTask"})
    EXPECT_EQ(agent_.requests(method).at(0)["params"]["tenant"], "acme") << method;
}

TEST_F(AwkwardAgent, TooManyArtifactsFailTheTaskAndCancelItThere) {
  const auto with_artifacts = [](const std::string& state, int count) {
    Json many = task(state);
    for (int i = 0; i < count; ++i)
      many["artifacts"].push_back({{"artifactId", std::to_string(i)}, {"parts", Json::array({text("x")})}});
    return stream({Json{{"task", many}}});
  };
  agent_.script(kSend, {with_artifacts("COMPLETED", 1000), with_artifacts("WORKING", 1001)});
  EXPECT_EQ(run(), "succeeded");
  EXPECT_THAT(run(), AllOf(StartsWith("peer_bad_reply: "), HasSubstr("more than 1000 artifacts")));
  EXPECT_THAT(agent_.requests("CancelTask"), SizeIs(1));
}

// The parameter is the command that ends the peering.
class DroppedAgent : public AwkwardAgent, public testing::WithParamInterface<const char*> {
 protected:
  std::string start() {
    agent_.script(kSend, {hanging(stream({snapshot("WORKING", {text("begun")})}))});
    std::string id = submit();
    EXPECT_TRUE(hub_.await_output(id, "begun"));
    return id;
  }
  void drop() const { hub_.must({"peer", GetParam(), "odd"}); }
  // All that the task says of its end.
  std::string account_of(const std::string& id) const {
    const Json ended = hub_.json({"show", id});
    EXPECT_EQ(ended["state"], "lost");
    EXPECT_THAT(ending_of(ended), StartsWith("peer_revoked: "));
    return ending_of(ended) + "\n" + hub_.err_of(id);
  }

  static constexpr const char* kWarning = "may still be running there";
};

TEST_P(DroppedAgent, GetsACancelForEachTaskAndNothingElse) {
  agent_.script("CancelTask", {result(task("CANCELED"))});
  const std::vector<std::string> ids{start(), start()};
  const auto calls = [&] { return agent_.requests().size() - agent_.requests(ScriptedAgent::kCard).size(); };
  const std::size_t before = calls();
  drop();
  EXPECT_EQ(calls(), before + 2);
  EXPECT_THAT(agent_.requests("CancelTask"), SizeIs(2));
  for (const Json& cancel : agent_.requests("CancelTask")) {
    EXPECT_EQ(cancel["params"]["id"], "t");
    EXPECT_EQ(cancel["authorization"], std::string("Bearer ") + Delegator::kToken);
  }
  for (const std::string& id : ids) EXPECT_THAT(account_of(id), testing::Not(HasSubstr(kWarning)));
}

TEST_P(DroppedAgent, ThatRefusesTheCancelLeavesAWarning) {
  agent_.script("CancelTask", {Json{{"status", 401}}});
  const std::string id = start();
  drop();
  EXPECT_THAT(account_of(id), HasSubstr(kWarning));
}

TEST_P(DroppedAgent, ThatNeverAnswersTheCancelLeavesAWarning) {
  agent_.script("CancelTask", {hanging({{"status", 0}})});
  const std::string id = start();
  drop();
  EXPECT_THAT(account_of(id), HasSubstr(kWarning));
}

INSTANTIATE_TEST_SUITE_P(By, DroppedAgent, testing::Values("revoke", "remove"),
                         [](const auto& command) { return std::string(command.param); });

TEST_F(AwkwardAgent, ASlowOrDeadPeerDelaysNobodyElse) {
  ScriptedAgent dead;
  ScriptedAgent quick;
  ASSERT_EQ(hub_.add_peer("dead", dead.url()).status, 0);
  ASSERT_EQ(hub_.add_peer("quick", quick.url()).status, 0);
  dead.script(kSend, {hanging(stream({snapshot("WORKING", {text("begun")})}))});
  const std::string orphan = hub_.submit("dead", "go");
  ASSERT_TRUE(hub_.await_output(orphan, "begun"));
  dead.kill();
  agent_.script(kSend, {hanging({{"status", 0}}), hanging(stream({snapshot("WORKING")})),
                        stream({snapshot("COMPLETED")})});
  const std::vector<std::string> stalled{orphan, submit(), submit()};
  ASSERT_TRUE(receives(kSend, 2));

  quick.script(kSend, {stream({snapshot("COMPLETED")})});
  EXPECT_EQ(ending_of(hub_.await_end(hub_.submit("quick", "go"))), "succeeded");
  EXPECT_EQ(run(), "succeeded");
  for (const std::string& id : stalled) EXPECT_EQ(hub_.json({"show", id})["state"], "running");

  hub_.must({"cancel", orphan});
  EXPECT_EQ(hub_.await_end(orphan)["state"], "cancelled");
  EXPECT_THAT(hub_.err_of(orphan), HasSubstr("peer dead: it could not be told to cancel"));
}

}  // namespace
}  // namespace trimus::test
