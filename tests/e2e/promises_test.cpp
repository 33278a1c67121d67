#include <csignal>
#include <set>

#include "shared/text/strings.h"
#include "tests/e2e/local_tasks.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;

TEST(PromisesSerial, ThirtyWorkersRacingForAThousandTasksRunEachOnce) {
  Instance instance;
  const Signals signals;
  for (int i = 0; i < 30; ++i) instance.add_worker(local_worker("racer-" + std::to_string(i), "slots = 2"));

  http::Client api(instance.api_options());
  const Json request{
      {"adapter", "local"},
      {"max_attempts", 3},
      {"adapter_config", {{"command", {"sh", "-c", "echo $TRIMUS_TASK_ID >>" + signals.path("starts")}}}}};
  std::multiset<std::string> submitted;
  while (submitted.size() < 1000) {
    submitted.insert(api.post("/v1/companies/default/tasks", request)["id"].get<std::string>());
  }
  std::set<std::string> winners;
  for (const std::string& id : submitted) {
    const Json task = api.get("/v1/companies/default/tasks/" + id, {{"wait", "60"}});
    ASSERT_EQ(task["state"], "succeeded") << task;
    ASSERT_EQ(task["runs"].size(), 1U) << task;
    winners.insert(task["worker"].get<std::string>());
  }
  const std::vector<std::string> starts = split(trim(read_file(signals.path("starts"))), '\n');
  EXPECT_TRUE(std::multiset<std::string>(starts.begin(), starts.end()) == submitted)
      << starts.size() << " starts";
  EXPECT_GT(winners.size(), 15U);
}

TEST(Promises, KillingTheCoordinatorMidRunLosesNeitherLogNorResult) {
  Instance instance;
  const Signals signals;
  instance.add_worker(local_worker());
  BackgroundProcess& client =
      instance.start_trimus({"run", "--adapter", "local", "--", "sh", "-c",
                             "echo task $TRIMUS_TASK_ID; " + signals.await("down") + "seq 200000; echo >>" +
                                 signals.path("done") + "; exit 3"});
  const std::string id = client.await_line("task ");
  const std::string queued = instance.submit_script("true", {"--tag", "nobody", "--idempotency-key", "once"});

  instance.coordinator().kill_and_wait();
  signals.raise("down");
  ASSERT_TRUE(signals.arrives("done"));
  instance.start_coordinator();

  const std::string expected = "task " + id + "\n" + must_run({"seq", "200000"});
  EXPECT_EQ(client.wait(), 3);
  EXPECT_TRUE(client.out() == expected);
  EXPECT_TRUE(instance.must({"logs", id}) == expected);
  EXPECT_EQ(instance.json({"show", id})["runs"].size(), 1U);
  EXPECT_EQ(read_file(signals.path("done")), "\n");
  EXPECT_EQ(instance.submit_script("true", {"--tag", "nobody", "--idempotency-key", "once"}), queued);
}

TEST(Promises, AResultOutlivesBothTheCoordinatorAndItsWorker) {
  Instance instance;
  const Signals signals;
  WorkerHost& host = instance.add_worker(local_worker());
  const std::string id =
      instance.submit_script("echo before; " + signals.await("down") + "echo after", kLocal);
  ASSERT_TRUE(instance.await_output(id, "before"));
  instance.coordinator().kill_and_wait();
  signals.raise("down");
  ASSERT_TRUE(eventually([&] { return host.process().err().find("succeeded") != std::string::npos; }));
  host.process().kill_and_wait();

  instance.start_coordinator();
  host.start();
  EXPECT_EQ(instance.await_end(id)["state"], "succeeded");
  EXPECT_EQ(instance.must({"logs", id}), "before\nafter\n");
}

TEST(Promises, AFrozenWorkersRunIsRetriedElsewhereAndFencedWhenItThaws) {
  Instance instance({.serve_flags = {"--lease-seconds", "3"}});
  const Signals signals;
  WorkerHost& first = instance.add_worker(local_worker("first"));
  const std::string marker = unique_marker();
  const std::string id =
      instance.submit_script("if mkdir " + signals.path("taken") + " 2>/dev/null; then echo old; " +
                                 signals.await(marker) + "else echo new; fi",
                             kLocal + Arguments{"--max-attempts", "2"});
  ASSERT_TRUE(instance.await_output(id, "old"));
  first.process().signal(SIGSTOP);
  instance.add_worker(local_worker("second"));
  EXPECT_EQ(instance.await_end(id)["worker"], "second");
  EXPECT_GT(count_processes_marked(marker), 0U);

  first.process().signal(SIGCONT);
  EXPECT_TRUE(eventually([&] { return count_processes_marked(marker) == 0; }));
  const Json task = instance.json({"show", id});
  EXPECT_EQ(task["state"], "succeeded");
  EXPECT_EQ(task["runs"].size(), 2U);
  EXPECT_EQ(instance.must({"logs", id}), "new\n");
}

TEST(Promises, ALastAttemptIsShownAsUnreachableAndThenFinishes) {
  Instance instance({.serve_flags = {"--lease-seconds", "3"}});
  const Signals signals;
  WorkerHost& host = instance.add_worker(local_worker());
  const std::string id = instance.submit_script("echo began; " + signals.await("thawed"), kLocal);
  ASSERT_TRUE(instance.await_output(id, "began"));
  host.process().signal(SIGSTOP);
  ASSERT_TRUE(eventually([&] { return instance.json({"show", id})["unreachable"] == true; }));
  EXPECT_EQ(instance.json({"show", id})["state"], "running");
  host.process().signal(SIGCONT);
  signals.raise("thawed");
  EXPECT_EQ(instance.await_end(id)["state"], "succeeded");
}

// No packet of either side arrives, and neither is told.
void cut_silently(const NetworkNamespace& site) {
  must_run(
      site.enter({"nft", "-f", "-"}),
      "table inet cut {\n chain in {\n type filter hook input priority 0; iifname != \"lo\" drop\n }\n}\n");
}

TEST(Promises, AWorkerCutOffForLongerThanALeaseComesBackAndFinishesItsOnlyAttempt) {
  SKIP_UNLESS_ROOT();
  const NetworkNamespace centre;
  const NetworkNamespace site;
  centre.link("10.0.0.1", site, "10.0.0.2");
  Instance instance({.serve_flags = {"--lease-seconds", "3"}, .listen = "10.0.0.1:7443", .network = &centre});
  const Signals signals;
  WorkerOptions options = local_worker("far", "slots = 3");
  options.network = &site;
  const WorkerHost& host = instance.add_worker(options);
  const std::string outlasting = instance.submit_script(
      "echo before; " + signals.await("cut") + "echo during; " + signals.await("mended") + "echo after",
      kLocal);
  const std::string ending =
      instance.submit_script("echo before; " + signals.await("cut") + "seq 50000", kLocal);
  ASSERT_TRUE(instance.await_output(outlasting, "before"));
  ASSERT_TRUE(instance.await_output(ending, "before"));

  for (const NetworkNamespace* side : {&centre, &site}) cut_silently(*side);
  signals.raise("cut");
  const std::string offered_into_the_cut = instance.submit_script("true", kLocal);
  ASSERT_TRUE(eventually([&] { return instance.json({"show", outlasting})["unreachable"] == true; }));
  ASSERT_TRUE(comes_to_say(host, "the worker keeps trying")) << "its connections must time out";
  EXPECT_EQ(instance.json({"show", ending})["state"], "running");

  for (const NetworkNamespace* side : {&centre, &site})
    must_run(side->enter({"nft", "delete table inet cut"}));
  EXPECT_TRUE(eventually([&] { return instance.json({"show", outlasting})["unreachable"] != true; }));
  signals.raise("mended");
  for (const std::string& id : {outlasting, ending, offered_into_the_cut}) {
    const Json task = instance.await_end(id);
    EXPECT_EQ(task["state"], "succeeded") << task;
    EXPECT_EQ(task["runs"].size(), 1U) << task;
  }
  EXPECT_EQ(instance.must({"logs", outlasting}), "before\nduring\nafter\n");
  EXPECT_TRUE(instance.must({"logs", ending}) == "before\n" + must_run({"seq", "50000"}));
}

class ProcessTree : public testing::TestWithParam<std::string> {
 protected:
  ProcessTree()
      : host_(instance_.add_worker(
            {.config = "grace_seconds = 1", .environment = {{"TRIMUS_LOCAL_ADAPTERS", "allow"}}})) {}

  // A task whose grandchild has left its session and ignores TERM.
  std::string start_stubborn_task() {
    std::string id = instance_.submit_script(
        R"((setsid sh -c 'trap "" TERM; echo ready; sleep 600; :' "$MARKER" &); exec sleep 600)",
        {"--adapter", GetParam(), "--env", "MARKER=" + marker_});
    EXPECT_TRUE(instance_.await_output(id, "ready"));
    EXPECT_GT(count_processes_marked(marker_), 0U);
    return id;
  }

  const std::string marker_ = unique_marker();
  Instance instance_;
  WorkerHost& host_;
};

TEST_P(ProcessTree, IsGoneWhenTheStateSaysCancelled) {
  const std::string id = start_stubborn_task();
  http::Client api(instance_.api_options());
  api.post("/v1/companies/default/tasks/" + id + "/cancel", Json::object());
  EXPECT_EQ(api.get("/v1/companies/default/tasks/" + id, {{"wait", "60"}})["state"], "cancelled");
  EXPECT_EQ(count_processes_marked(marker_), 0U);
}

TEST_P(ProcessTree, IsGoneWhenAKilledWorkerHasRestartedAndReportedIt) {
  const std::string id = start_stubborn_task();
  host_.process().kill_and_wait();
  host_.start();
  const Json task = instance_.await_end(id);
  EXPECT_EQ(count_processes_marked(marker_), 0U);
  EXPECT_EQ(task["state"], "lost");
  EXPECT_EQ(task["failure"]["reason"], "worker_restarted");
  const CommandResult log = instance_.trimus({"logs", id});
  EXPECT_THAT(log.out, HasSubstr("ready"));
  EXPECT_THAT(log.err, HasSubstr("incomplete log"));
}

INSTANTIATE_TEST_SUITE_P(Adapter, ProcessTree, testing::Values("local", "sandbox"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace trimus::test
