// Which tasks may leave, and for where.
#include <nlohmann/json.hpp>

#include "coordinator/store/dispatch_journal.h"
#include "coordinator/store/results.h"
#include "tests/coordinator/offhost/dispatch_fixture.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

const std::string kForLab = "adapter_config.peer = 'lab'\n";
const HostProfile kJoinedLab{.kind = HostKind::peer, .peer = "lab"};

HostProfile host_of_everything() {
  HostProfile host{.tags = {"far"}, .slots = 9, .default_adapter = Adapter::claude_sandbox};
  for (const Adapter adapter : {Adapter::sandbox, Adapter::claude_sandbox, Adapter::remote, Adapter::lambda})
    host.adapters[adapter] = {};
  return host;
}

using OffHostRouting = DispatchFixture;

TEST_F(OffHostRouting, LambdaComesOnlyThroughAnAgentThatNoTaskOverrides) {
  start();
  EXPECT_THAT(refusal_of("adapter = 'lambda'"), HasSubstr("takes its endpoint from an agent"));
  const std::string url = "adapter_config.endpoint_url = 'https://mine.example'\n";
  EXPECT_THAT(refusal_of(url), HasSubstr("takes its endpoint from an agent"));
  EXPECT_THAT(refusal_of(url + "adapter = 'remote'"), HasSubstr("only the lambda adapter"));
  EXPECT_THAT(refusal_of(url + "agent = 'fn'"), HasSubstr("names an agent cannot set this"));
  EXPECT_THAT(refusal_of("agent = 'fn'\nartifacts = ['*']"), HasSubstr("artifacts: the lambda adapter"));
  EXPECT_THAT(refusal_of("agent = 'fn'\ngpus = 1"), HasSubstr("gpus: the lambda adapter"));
  EXPECT_EQ(failure_of(submit("agent = 'fn'\ntags = ['label']")), "succeeded");

  define_agent(a_, "fn", url + "adapter_config.auth_header = 'GONE'");
  EXPECT_THAT(refusal_of("agent = 'fn'"), HasSubstr("trimus secret set GONE"));
}

TEST_F(OffHostRouting, AnEndpointsSettingsAreChecked) {
  const auto complaint = [&](const std::string& url, const std::string& more = "") {
    return test::complaint_of(
        [&] { define_agent(a_, "new", "[adapter_config]\nendpoint_url = '" + url + "'\n" + more); });
  };
  const std::string good = "https://fn.example/a?b=c";
  EXPECT_EQ(complaint(good, "method = 'put'\nheaders = {X-Team = 7}\ntimeout_seconds = '2m'"), "(accepted)");
  for (const char* url : {"fn.example", "file:///etc/passwd", "https://me:pw@fn.example", "https://"})
    EXPECT_THAT(complaint(url), HasSubstr("adapter_config.endpoint_url: ")) << url;
  EXPECT_THAT(complaint(good, "method = 'POTS'"), HasSubstr("POST"));
  EXPECT_THAT(complaint(good, R"(headers = {X = "a\r\nY: b"})"), HasSubstr("one line"));
  EXPECT_THAT(complaint(good, "headers = {Host = 'other'}"), HasSubstr("sets this header itself"));
  EXPECT_THAT(complaint(good, "headers = {Authorization = 'x'}"), HasSubstr("auth_header"));
  EXPECT_THAT(complaint(good, "command = ['true']"), HasSubstr("adapter_config.command: "));
}

TEST_F(OffHostRouting, ATaskForAPeerBringsNothingOfAWorkers) {
  start();
  dispatchers().put_peer(peer("lab"), succeed);
  for (const std::string field :
       {"adapter_config.command = ['true']", "adapter_config.setup = ['true']",
        "adapter_config.env = {A = 'b'}", "secrets = ['KEY']", "gpus = 1", "adapter_config.model = 'opus'",
        "adapter_config.memory = '1g'", "workspace.git = 'https://git.example/r'"}) {
    EXPECT_THAT(refusal_of(kForLab + field), HasSubstr(field.substr(0, field.find(' ')) + ": a peer runs"));
  }
  EXPECT_THAT(refusal_of(kForLab + "adapter = 'sandbox'"), HasSubstr("only the remote adapter"));
  EXPECT_THAT(refusal_of(kForLab + "via = ['x']"), HasSubstr("the coordinator sets this"));
  EXPECT_THAT(refusal_of("adapter_config.skill = 'fix'"), HasSubstr("--peer"));
  EXPECT_EQ(failure_of(submit(kForLab + "adapter_config.skill = 'Fix it'")), "succeeded");
}

TEST(TaskForAPeer, NeedsAPromptUnlessItNamesASkillOrBringsFiles) {
  const auto complaint = [](const Json& task) {
    return test::complaint_of([&] { TaskSpec::read(Field(task)); });
  };
  EXPECT_THAT(complaint({{"adapter_config", {{"peer", "lab"}}}}), HasSubstr("prompt: "));
  EXPECT_EQ(complaint({{"adapter_config", {{"peer", "lab"}, {"skill", "lint"}}}}), "(accepted)");
  EXPECT_EQ(
      complaint({{"adapter_config", {{"peer", "lab"}}}, {"workspace", {{"upload", std::string(64, 'a')}}}}),
      "(accepted)");
}

TEST_F(OffHostRouting, AnUnknownPeerIsRefusedWithTheNearestOfTheCompanysOwn) {
  start();
  dispatchers().put_peer({b_, WorkerId::generate(), "lab"}, succeed);
  EXPECT_THAT(refusal_of(kForLab), HasSubstr("trimus peer add"));
  dispatchers().put_peer(peer("labs"), succeed);
  EXPECT_THAT(refusal_of(kForLab), HasSubstr(R"(did you mean "labs")"));
}

TEST_F(OffHostRouting, WorkLeavesByATagOnlyIfItAsksForOne) {
  start();
  PeerHost lab = peer("lab", {"far"});
  dispatchers().put_peer(lab, succeed);
  const TaskId near = submit("tags = ['near']");
  EXPECT_THAT(waiting_reason(submit("")), HasSubstr("lab takes only tasks that name it"));
  EXPECT_THAT(waiting_reason(submit("tags = ['!spot']")), HasSubstr("lab takes only tasks that name it"));
  EXPECT_THAT(waiting_reason(submit("tags = ['far']\nadapter_config.env = {A = 'b'}")),
              HasSubstr("lab takes no task with"));
  EXPECT_EQ(await_end(submit("tags = ['far']")).worker_name, "lab");

  EXPECT_EQ(stored(near).status.state, State::queued);
  lab.tags.insert("near");
  dispatchers().put_peer(lab, {});
  EXPECT_EQ(failure_of(near), "succeeded");
  EXPECT_THAT(store_.read([](Snapshot& db) { return total_usage(db, {}); }), testing::IsEmpty());
}

TEST_F(OffHostRouting, TasksWaitForAPeerThatIsUnreachable) {
  start();
  PeerHost lab = peer("lab");
  lab.unreachable = "connection refused";
  dispatchers().put_peer(lab, succeed);
  const TaskId task = submit(kForLab);
  EXPECT_EQ(waiting_reason(task), "the peer lab cannot be reached: connection refused");
  lab.unreachable.reset();
  dispatchers().put_peer(lab, {});
  EXPECT_EQ(failure_of(task), "succeeded");
}

TEST_F(OffHostRouting, AWorkerGetsNoOffHostTaskWhateverItSays) {
  start();
  dispatchers().detach();
  enrol("lab", {}, kJoinedLab);
  const WorkerIdentity worker = enrol("greedy", host_of_everything());
  for (const TaskId& task :
       {submit("agent = 'fn'"), submit(kForLab), submit("adapter_config.skill = 'x'\ntags = ['far']")}) {
    EXPECT_FALSE(claim(worker));
    EXPECT_THROW(test::assignment_in(lifecycle().sync(
                     worker, test::confirming(session_, RunId::generate(), {a_, task}), Clock::now())),
                 std::runtime_error);
  }
  const TaskId own = submit("");
  EXPECT_EQ(claim(worker).value().task, own);
}

TEST_F(OffHostRouting, APeerThatJoinedGetsNoWorkersTaskSecretOrRule) {
  set_secret("ANTHROPIC_API_KEY", "not-for-peers");
  start();
  const WorkerIdentity lab = enrol("lab", host_of_everything(), kJoinedLab);
  for (const TaskId& task : {submit("adapter_config.command = ['true']"),
                             submit("adapter = 'claude_sandbox'"), submit(""), submit("tags = ['far']")}) {
    EXPECT_FALSE(claim(lab));
    EXPECT_THROW(test::assignment_in(lifecycle().sync(
                     lab, test::confirming(session_, RunId::generate(), {a_, task}), Clock::now())),
                 std::runtime_error);
  }
  submit(kForLab);
  const auto reply = test::assignment_in(
      lifecycle().sync(lab, test::confirming(session_, RunId::generate(), claim(lab).value()), Clock::now()));
  EXPECT_THAT(reply.secrets.for_worker, testing::IsEmpty());
  EXPECT_FALSE(reply.policy);
  EXPECT_TRUE(lifecycle().sync(lab, test::beating(session_), Clock::now()).policies.empty());
  EXPECT_TRUE(lifecycle().hello(lab, {.session = session_}, Clock::now()).policies.empty());
}

TEST_F(OffHostRouting, AReplyGoesToTheSamePeerWithTheEarlierRunsState) {
  const auto converse = [](Job& job) {
    job.save_state(job.facts().previous_state + job.facts().spec.prompt + ";");
    job.log(Stream::out, job.state());
    return Outcome{.result = RunResult{.resumable = true}};
  };
  const PeerHost first = peer("first", {"far"});
  start();
  dispatchers().put_peer(first, converse);
  const Task asked = await_end(submit("tags = ['far']"));

  start();
  dispatchers().put_peer(peer("other", {"far"}), converse);
  PeerHost away = first;
  away.unreachable = "down";
  dispatchers().put_peer(away, converse);
  const Json request{{"prompt", "more"}};
  const TaskId reply =
      lifecycle().submit(a_, draft_reply(store_, asked, admin_, Field(request)), Clock::now()).task.id;
  EXPECT_THAT(waiting_reason(reply), HasSubstr("first holds the conversation"));
  dispatchers().put_peer(first, {});
  EXPECT_EQ(await_end(reply).worker_name, "first");
  EXPECT_EQ(log_of(reply), "it;more;");

  const JournalKey key{a_, first.id, last_run(asked.id).id};
  EXPECT_TRUE(test::eventually([&] {
    return store_.write([&](Transaction& db) {
      delete_closed_journal_entries(db, wall_now() + 1h);
      return find_journal_state(db, key).empty();
    });
  }));
}

}  // namespace
}  // namespace trimus::coordinator
