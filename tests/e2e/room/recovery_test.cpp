// What a worker does at its next start with the work of the runs that it had when it was killed.
#include "shared/text/units.h"
#include "tests/e2e/local_tasks.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class KilledWorker : public testing::Test {
 protected:
  explicit KilledWorker(InstanceOptions options = {}) : instance_(std::move(options)) {
    replace_file(project_.path() / "a.txt", "one\n");
  }

  // Its git waits for as long as the file `hold` exists.
  WorkerHost& add_worker_with_slow_git() {
    const std::string hold = signals_.path("hold");
    replace_file(signals_.path("git"),
                 "#!/bin/sh\nif [ -e " + hold + " ]; then touch " + signals_.path("held") +
                     "; fi\nwhile [ -e " + hold + " ]; do sleep 0.02; done\nexec /usr/bin/git \"$@\"\n",
                 0755);
    WorkerOptions options = local_worker("worker", "slots = 2");
    options.environment["PATH"] = signals_.path("") + ":/usr/bin:/bin";
    return instance_.add_worker(options);
  }
  std::string submit_and_hold_its_collection() const {
    return instance_.submit_script(
        "echo two >a.txt; echo kept >notes; git commit -qam two; touch " + signals_.path("hold"),
        kLocal + files() + Arguments{"--artifact", "notes"});
  }
  void kill_while_it_collects(WorkerHost& host) const {
    ASSERT_TRUE(signals_.arrives("held")) << host.process().err();
    host.process().kill_and_wait();
    fs::remove(signals_.path("held"));
  }

  Arguments files() const { return {"--workspace", project_.path()}; }
  std::string begin(const std::string& script, const Arguments& flags) const {
    std::string id = instance_.submit_script(script + "; echo begun; sleep 600", flags);
    EXPECT_TRUE(instance_.await_output(id, "begun"));
    return id;
  }
  std::string reply_to(const std::string& id) const {
    const std::string path = "/v1/companies/default/tasks/" + id + "/reply";
    return http::Client(instance_.api_options()).post(path, {{"prompt", "more"}}).at("id").get<std::string>();
  }
  // What `result.incomplete` lists.
  std::vector<std::string> await_lost(const std::string& id) const {
    const Json task = instance_.await_end(id);
    EXPECT_EQ(task["state"], "lost") << task;
    EXPECT_EQ(task["failure"]["reason"], "worker_restarted") << task;
    std::vector<std::string> missing;
    for (const Json& entry : task.at("result").at("incomplete"))
      missing.push_back(entry.at("part").get<std::string>() + " " + entry.at("reason").get<std::string>());
    return missing;
  }
  std::string artifact(const std::string& id, const std::string& name) const {
    const TemporaryDirectory out;
    instance_.must({"artifacts", id, "--out", out.path()});
    return fs::exists(out.path() / name) ? read_file(out.path() / name) : "(none)";
  }
  static bool is_cleared(const WorkerHost& host) {
    return eventually([&] { return fs::is_empty(host.home() / "worker/workspaces/default"); });
  }

  const Signals signals_;
  const TemporaryDirectory project_;
  Instance instance_;
};

TEST_F(KilledWorker, DeliversThePatchTheChangesAndTheArtifactsButAsksNoQuestion) {
  WorkerHost& host = instance_.add_worker({.config = "slots = 2\nworkspaces.max_cache_size = 0"});
  const std::string with_files = begin("echo two >a.txt; echo kept >notes; echo 'Go on?' >/outbox/question",
                                       files() + Arguments{"--artifact", "notes"});
  const std::string without = begin("echo also >notes", {"--artifact", "notes"});
  host.process().kill_and_wait();
  host.start();

  EXPECT_THAT(await_lost(with_files), ElementsAre("log interrupted"));
  EXPECT_THAT(instance_.must({"patch", with_files}), HasSubstr("-one\n+two\n"));
  EXPECT_EQ(artifact(with_files, "notes"), "kept\n");
  const Json task = instance_.await_end(with_files);
  EXPECT_TRUE(task.at("result").value("question", Json()).is_null()) << task;
  EXPECT_EQ(instance_.run_script("cat a.txt", {"--from", with_files}).out, "two\n");
  EXPECT_THAT(await_lost(without), ElementsAre("log interrupted"));
  EXPECT_EQ(artifact(without, "notes"), "also\n");
  EXPECT_TRUE(is_cleared(host));
}

TEST_F(KilledWorker, WithholdsSecretsThatHaveSinceBeenChangedOrRemoved) {
  WorkerHost& host = instance_.add_worker();
  instance_.must({"secret", "set", "CHANGED"}, "the-earlier-value");
  instance_.must({"secret", "set", "REMOVED"}, "the-removed-value");
  const std::string id =
      begin("echo two >a.txt; echo $CHANGED >changed; echo $REMOVED >removed",
            files() + Arguments{"--secret", "CHANGED", "--secret", "REMOVED", "--artifact", "removed"});
  host.process().kill_and_wait();
  for (const auto& entry : fs::recursive_directory_iterator(host.home() / "worker")) {
    if (!entry.is_regular_file() || entry.path().filename() == "changed") continue;
    EXPECT_EQ(read_file(entry.path(), kGiB).find("the-earlier-value"), std::string::npos) << entry;
  }
  instance_.must({"secret", "set", "CHANGED"}, "the-later-value");
  instance_.must({"secret", "remove", "REMOVED"});
  host.start();

  const std::vector<std::string> missing = await_lost(id);
  EXPECT_THAT(missing, AllOf(Contains("patch secret"), Contains("artifacts secret")));
  EXPECT_THAT(instance_.trimus({"patch", id}).out, AllOf(HasSubstr("+two"), Not(HasSubstr("-value"))));
}

TEST_F(KilledWorker, DeliversNoFileIfItCannotReadWhichSecretsTheRunHad) {
  WorkerHost& host = instance_.add_worker();
  instance_.must({"secret", "set", "TOKEN"}, "the-earlier-value");
  const std::string id = begin("echo $TOKEN >a.txt", files() + Arguments{"--secret", "TOKEN"});
  host.process().kill_and_wait();
  const fs::path directory = *fs::directory_iterator(host.home() / "worker/workspaces/default");
  replace_file(directory / "private/secrets.sealed", "damaged");
  host.start();

  EXPECT_THAT(await_lost(id), Contains("patch interrupted"));
  EXPECT_NE(instance_.trimus({"patch", id}).status, 0);
  EXPECT_TRUE(is_cleared(host));
}

TEST_F(KilledWorker, ACutOffReplyIsDeliveredAndItsConversationGoesOn) {
  WorkerHost& host = instance_.add_worker();
  const std::string first = instance_.submit_script(
      "echo turn >>a.txt; [ $(grep -c turn a.txt) != 2 ] || { echo begun; sleep 600; }",
      files() + Arguments{"--set", "interactive=true"});
  instance_.await_end(first);
  const std::string second = reply_to(first);
  ASSERT_TRUE(instance_.await_output(second, "begun"));
  host.process().kill_and_wait();
  host.start();

  await_lost(second);
  EXPECT_THAT(instance_.must({"patch", second}), HasSubstr(" one\n+turn\n+turn\n"));
  const std::string third = reply_to(first);
  EXPECT_EQ(instance_.await_end(third)["state"], "succeeded");
  EXPECT_THAT(instance_.must({"patch", third}), HasSubstr("+turn\n+turn\n+turn\n"));
}

TEST_F(KilledWorker, LosesNothingToAKillWhileItCollectsAndTakesTasksMeanwhile) {
  WorkerHost& host = add_worker_with_slow_git();
  const std::string id = submit_and_hold_its_collection();
  kill_while_it_collects(host);
  host.start();
  EXPECT_EQ(instance_.run_script("echo meanwhile", kLocal).out, "meanwhile\n");
  kill_while_it_collects(host);
  fs::remove(signals_.path("hold"));
  host.start();

  EXPECT_THAT(await_lost(id), ElementsAre("log interrupted"));
  EXPECT_THAT(instance_.must({"patch", id}), HasSubstr("-one\n+two\n"));
  EXPECT_EQ(artifact(id, "notes"), "kept\n");
}

TEST_F(KilledWorker, GivesUpWorkThatItKeepsBeingKilledOver) {
  WorkerHost& host = add_worker_with_slow_git();
  const std::string id = submit_and_hold_its_collection();
  for (int kills = 0; kills < 4; ++kills) {
    kill_while_it_collects(host);
    host.start();
  }
  EXPECT_THAT(await_lost(id), Contains("patch interrupted"));
  EXPECT_TRUE(is_cleared(host));
}

class GivenUpWorker : public KilledWorker {
 protected:
  GivenUpWorker() : KilledWorker({.serve_flags = {"--lease-seconds", "2", "--lost-after-seconds", "2"}}) {}

  // The task, once the worker has delivered all that it will of the first run.
  Json after_return(WorkerHost& host, const std::string& id) const {
    const std::string run = instance_.json({"show", id})["runs"][0]["id"];
    host.start();
    EXPECT_TRUE(eventually(
        [&] { return !fs::exists(host.home() / "worker/journal" / ("default." + run + ".journal")); }));
    return instance_.json({"show", id});
  }
};

TEST_F(GivenUpWorker, DeliversItsWorkLessItsSecretsAndTheTaskStaysAsItEnded) {
  WorkerHost& host = instance_.add_worker();
  instance_.must({"secret", "set", "CHANGED"}, "the-earlier-value");
  instance_.must({"secret", "set", "REMOVED"}, "the-removed-value");
  const std::string id =
      begin("echo two >a.txt; git commit -qam two; echo kept >notes; echo $CHANGED >one; echo $REMOVED >two",
            files() + Arguments{"--secret", "CHANGED", "--secret", "REMOVED", "--artifact", "notes"});
  host.process().kill_and_wait();
  const Json lost = instance_.await_end(id);
  ASSERT_EQ(lost["failure"]["reason"], "worker_lost");
  instance_.must({"secret", "remove", "REMOVED"});
  instance_.must({"secret", "set", "CHANGED"}, "the-later-value");

  const Json task = after_return(host, id);
  for (const char* key : {"state", "failure", "ended_at", "attempts"}) EXPECT_EQ(task[key], lost[key]);
  EXPECT_THAT(task["runs"][0]["result"]["incomplete"].dump(),
              AllOf(HasSubstr(R"("path":"one")"), HasSubstr(R"("path":"two")"), Not(HasSubstr("commits"))));
  EXPECT_THAT(instance_.trimus({"patch", id}).out, AllOf(HasSubstr("+two"), Not(HasSubstr("-value"))));
  EXPECT_EQ(artifact(id, "notes"), "kept\n");
  instance_.trimus({"apply", id, "--dir", project_.path()});
  EXPECT_EQ(read_file(project_.path() / "a.txt"), "two\n");
  EXPECT_TRUE(is_cleared(host));
}

TEST_F(GivenUpWorker, DeliversItsAttemptBesideALaterOne) {
  WorkerHost& host = instance_.add_worker(local_worker("first", ""));
  const std::string again = signals_.path("again");
  const std::string id = begin("if [ -e " + again + " ]; then echo later >a.txt; exit; fi; echo early >a.txt",
                               kLocal + files() + Arguments{"--set", "max_attempts=2"});
  host.process().kill_and_wait();
  replace_file(again, "");
  instance_.add_worker(local_worker("second", ""));
  const Json ended = instance_.await_end(id);
  ASSERT_EQ(ended["state"], "succeeded") << ended;

  const Json task = after_return(host, id);
  for (const char* key : {"state", "result", "files", "attempts"}) EXPECT_EQ(task[key], ended[key]);
  EXPECT_THAT(instance_.must({"patch", id, "--attempt", "1"}), HasSubstr("+early"));
  EXPECT_THAT(instance_.must({"patch", id}), HasSubstr("+later"));
}

TEST_F(GivenUpWorker, WithholdsAllAndSaysSoIfItsRecordOfTheSecretsIsGone) {
  WorkerHost& host = instance_.add_worker();
  instance_.must({"secret", "set", "TOKEN"}, "the-earlier-value");
  const std::string id = begin("echo $TOKEN >a.txt", files() + Arguments{"--secret", "TOKEN"});
  host.process().kill_and_wait();
  const fs::path directory = *fs::directory_iterator(host.home() / "worker/workspaces/default");
  ASSERT_TRUE(fs::remove(directory / "private/secrets.sealed"));
  instance_.await_end(id);

  const Json task = after_return(host, id);
  EXPECT_THAT(task["files"], testing::IsEmpty());
  EXPECT_THAT(task["runs"][0]["result"]["incomplete"].dump(), HasSubstr("the patch may be missing"));
  EXPECT_TRUE(is_cleared(host));
}

TEST_F(GivenUpWorker, MakesALaterReplyWaitUntilItHasCollectedTheTurnBefore) {
  WorkerHost& host = add_worker_with_slow_git();
  const std::string first = instance_.submit_script(
      "echo turn >>a.txt; [ $(grep -c turn a.txt) != 2 ] || touch " + signals_.path("hold"),
      kLocal + files() + Arguments{"--set", "interactive=true"});
  instance_.await_end(first);
  const std::string second = reply_to(first);
  kill_while_it_collects(host);
  EXPECT_EQ(instance_.await_end(second)["state"], "lost");
  host.start();
  ASSERT_TRUE(signals_.arrives("held"));
  const std::string third = reply_to(first);
  ASSERT_TRUE(eventually([&] { return instance_.json({"show", third})["state"] != "queued"; }));
  fs::remove(signals_.path("hold"));

  EXPECT_EQ(instance_.await_end(third)["state"], "succeeded");
  EXPECT_TRUE(
      eventually([&] { return instance_.trimus({"patch", second}).out.ends_with("one\n+turn\n+turn\n"); }));
}

}  // namespace
}  // namespace trimus::test
