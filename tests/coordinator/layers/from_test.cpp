#include "tests/coordinator/layers/fixture.h"

namespace trimus::coordinator {
namespace {

using From = TaskFiles;

TEST_F(From, GivesTheEarlierSourceAndTheLatestChanges) {
  const Json source = with_layers(alice_, {"first", "second"}, {"commits"});
  const std::string one = submit(alice_, source);
  next_run().leave("work");
  const std::string two = submit(alice_, starting_from(one));
  next_run().leave("more work");
  submit(alice_, starting_from(two));

  HeldRun run = next_run();
  Json expected = source["workspace"];
  expected.update({{"from", two}, {"changes", sha256_hex("more work")}});
  EXPECT_EQ(run.workspace(), expected);
  for (const char* content : {"first", "second", "commits", "more work"})
    EXPECT_EQ(run.fetch(content), content);
  EXPECT_EQ(verdict_of([&] { run.fetch("work"); }).status, 404);
}

TEST_F(From, KeepsTheFilesUntilItsOwnTaskGoes) {
  const std::string one = submit(alice_, with_layers(alice_, {"first"}));
  next_run().leave("work");
  const std::string two = submit(alice_, starting_from(one));
  alice_.remove(kTasks + "/" + one);
  next_run().finish();
  const std::string again = act(alice_, two, "retry");
  alice_.remove(kTasks + "/" + two);

  HeldRun run = next_run();
  for (const char* content : {"first", "work"}) EXPECT_EQ(run.fetch(content), content);
  run.finish();
  alice_.remove(kTasks + "/" + again);
  EXPECT_THAT(coordinator_.dump(), testing::Not(testing::HasSubstr(sha256_hex("work"))));
}

TEST_F(From, IsForTheTasksOwnTokenAndAdmins) {
  const std::string task = submit(alice_, with_layers(alice_, {"first"}));
  next_run().leave("work");
  EXPECT_THAT(submission(bob_, starting_from(task)), IsRefused(403, "for its submitter and for admins"));
  http::Client foreigner = coordinator_.connect_as("admin", "other");
  EXPECT_EQ(
      verdict_of([&] { foreigner.post("/v1/companies/other/tasks", task_with(starting_from(task))); }).status,
      404);
  const std::string admins = submit(admin(), starting_from(task));
  EXPECT_EQ(next_run().fetch("first"), "first");
  EXPECT_EQ(bob_.get(kTasks + "/" + admins)["spec"]["workspace"],
            Json({{"from", task}, {"layers", nullptr}, {"changes", nullptr}}));
}

TEST_F(From, TakesNoSourceOrChangesFromTheSubmitter) {
  Json request = with_layers(alice_, {"first"});
  const std::string task = submit(alice_, request);
  next_run().leave("work");
  request["workspace"]["changes"] = sha256_hex("first");
  EXPECT_THAT(submission(alice_, request), IsRefused(400, "workspace.changes: the coordinator sets this"));
  request["workspace"].erase("changes");
  request["workspace"]["from"] = task;
  EXPECT_THAT(submission(alice_, request), IsRefused(400, "workspace.layers: workspace.from takes this"));
}

TEST_F(From, SaysWhyATaskCannotBeStartedFrom) {
  const auto after = [&](const std::function<void(HeldRun&)>& work) {
    const std::string task = submit(alice_, with_layers(alice_, {"first"}));
    HeldRun run = next_run();
    work(run);
    return submission(alice_, starting_from(task));
  };
  const auto lacking = [&](Omission::Part part) {
    return after(
        [&](HeldRun& run) { run.leave("work", {.incomplete = {{part, "size_limit", "too large"}}}); });
  };
  EXPECT_THAT(after([](HeldRun& run) { run.store("changes", "early"); }), IsRefused(409, "is still running"));
  EXPECT_THAT(after([](HeldRun& run) { run.finish(); }), IsRefused(409, "left no files"));
  EXPECT_THAT(after([](HeldRun& run) {
                run.store("patch", "a patch");
                run.finish();
              }),
              IsRefused(409, "left a patch alone"));
  EXPECT_THAT(lacking(Omission::Part::patch), IsRefused(409, "left some of its changes out"));
  EXPECT_EQ(lacking(Omission::Part::artifacts).status, 200);
  EXPECT_THAT(submission(alice_, starting_from(TaskId::generate().str())), IsRefused(404, "no task"));
}

TEST_F(From, PinsACloneAndChecksItAgainForTheNewTask) {
  const std::string commit(40, 'c');
  allow_repository();
  set_secret(true, true);
  const std::string task = submit(
      alice_, {{"workspace", {{"git", kRepository}, {"ref", "main"}, {"secret", "GIT"}, {"push", "fix"}}}});
  next_run().leave("work", {.base_commit = commit});

  Json request = starting_from(task);
  submit(alice_, request);
  EXPECT_EQ(next_run().workspace(), Json({{"git", kRepository},
                                          {"ref", commit},
                                          {"secret", "GIT"},
                                          {"from", task},
                                          {"changes", sha256_hex("work")}}));
  request["workspace"]["push"] = "other";
  submit(alice_, request);
  EXPECT_EQ(next_run().workspace()["push"], "other");

  set_secret(false, true);
  EXPECT_THAT(submission(alice_, starting_from(task)), IsRefused(403, "workspace.secret"));
  admin().remove(http::with_query(kEgress + "/rules", {{"rule", "git.example"}}));
  EXPECT_THAT(submission(admin(), starting_from(task)), IsRefused(403, "allowlist"));
}

TEST_F(From, AReplyThatAddedFilesStillGivesTheConversationsSource) {
  const std::string task = submit(alice_, with_layers(alice_, {"first"}));
  next_run().leave("work", {.resumable = true});
  send_upload(alice_, "a tar");
  const std::string reply =
      act(alice_, task, "reply", {{"prompt", "More"}, {"workspace", {{"upload", sha256_hex("a tar")}}}});
  next_run().leave("all the work");

  submit(alice_, starting_from(reply));
  HeldRun run = next_run();
  EXPECT_EQ(
      run.workspace(),
      Json({{"layers", digests_of({"first"})}, {"from", reply}, {"changes", sha256_hex("all the work")}}));
  EXPECT_EQ(run.fetch("first"), "first");
}

}  // namespace
}  // namespace trimus::coordinator
