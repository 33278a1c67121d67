#include "tests/coordinator/layers/fixture.h"

namespace trimus::coordinator {
namespace {

using Layers = TaskFiles;

TEST_F(Layers, AWorkerGetsEachFileThatItsTaskNamesAndNoOther) {
  send_upload(alice_, "unnamed");
  submit(alice_, with_layers(alice_, {"first", "second"}, {"commits", "first"}));
  HeldRun run = next_run();
  for (const char* content : {"first", "second", "commits"}) EXPECT_EQ(run.fetch(content), content);
  EXPECT_THAT(verdict_of([&] { run.fetch("unnamed"); }), IsRefused(404, "names no such file"));
}

TEST_F(Layers, KnowingADigestGivesNothing) {
  const Json alices = with_layers(alice_, {"first"});
  const Verdict verdict = submission(bob_, alices);
  EXPECT_THAT(verdict, IsRefused(400, "workspace.layers: you have no finished upload"));
  EXPECT_EQ(verdict.code, "missing_upload");

  Json bobs = with_layers(bob_, {"his own"});
  bobs["workspace"]["history"] = digests_of({"first"});
  EXPECT_THAT(submission(bob_, bobs), IsRefused(400, "workspace.history: you have no finished upload"));

  const std::string path = kCompany + "/uploads/" + sha256_hex("first");
  EXPECT_EQ(download(alice_, path, {{"offset", "2"}}), "rst");
  for (http::Client* other : {&bob_, &admin()})
    EXPECT_EQ(verdict_of([&] { download(*other, path); }).status, 404);
}

TEST_F(Layers, OtherMembersCanNeitherSeeNorRetryThem) {
  const std::string task = submit(alice_, with_layers(alice_, {"first"}, {"commits"}));
  next_run().leave("changes");
  EXPECT_EQ(alice_.get(kTasks + "/" + task)["spec"]["workspace"]["layers"], digests_of({"first"}));
  EXPECT_EQ(bob_.get(kTasks + "/" + task)["spec"]["workspace"],
            Json({{"layers", nullptr}, {"history", nullptr}}));
  EXPECT_THAT(verdict_of([&] { act(bob_, task, "retry"); }), IsRefused(403, "only its author"));
  act(admin(), task, "retry");
  EXPECT_EQ(next_run().fetch("commits"), "commits");
}

TEST_F(Layers, ChangesHoldWholeFilesSoOthersGetOnlyThePatch) {
  const std::string task = kTasks + "/" + submit(alice_, with_layers(alice_, {"first"}));
  next_run().leave("changes");
  EXPECT_EQ(column(bob_.get(task)["files"], "kind"), Json({"patch", "changes"}));
  EXPECT_EQ(download(alice_, task + "/changes", {{"offset", "1"}}), "hanges");
  EXPECT_EQ(download(admin(), task + "/changes"), "changes");
  EXPECT_EQ(download(bob_, task + "/patch"), "a patch");
  EXPECT_THAT(verdict_of([&] { download(bob_, task + "/changes"); }), IsRefused(403, "trimus patch"));

  allow_repository();
  set_secret(true, false);
  const std::string open = submit(alice_, {{"workspace", {{"git", kRepository}}}});
  next_run().leave("open");
  const std::string closed = submit(alice_, {{"workspace", {{"git", kRepository}, {"secret", "GIT"}}}});
  next_run().leave("closed");
  EXPECT_EQ(download(bob_, kTasks + "/" + open + "/changes"), "open");
  EXPECT_EQ(verdict_of([&] { download(bob_, kTasks + "/" + closed + "/changes"); }).status, 403);
}

TEST_F(Layers, AProjectNamesItsSendersLatestCompleteLayer) {
  const auto send = [&](const std::string& whole, const std::string& part, const char* project = "ab") {
    alice_.send("POST",
                http::with_query(kCompany + "/uploads/" + sha256_hex(whole),
                                 {{"size", std::to_string(whole.size())}, {"project", project}}),
                part);
  };
  const std::string path = kCompany + "/projects/ab";
  EXPECT_EQ(verdict_of([&] { alice_.get(path); }).status, 404);
  send("old", "old");
  send("newer", "newer");
  send("unfinished", "un");
  send("elsewhere", "elsewhere", "cd");
  EXPECT_EQ(alice_.get(path), Json({{"sha256", sha256_hex("newer")}, {"size", 5}}));
  send("old", "");
  EXPECT_EQ(alice_.get(path)["sha256"], sha256_hex("old")) << "asking marks it too";
  EXPECT_EQ(verdict_of([&] { bob_.get(path); }).status, 404);
  EXPECT_THAT(verdict_of([&] { send("old", "", "AB/"); }), IsRefused(400, "project"));
}

TEST_F(Layers, AnAgentThatAcceptsNoWorkspacesTakesNoneInAnyForm) {
  admin().post(kCompany + "/agents", task_with({{"name", "fixed"}}));
  Json layers = with_layers(alice_, {"first"});
  Json from = starting_from(submit(alice_, layers));
  next_run().leave("changes");
  for (Json* request : {&layers, &from}) {
    request->update({{"agent", "fixed"}, {"adapter_config", nullptr}});
    EXPECT_THAT(submission(alice_, *request), IsRefused(403, "accepts_workspaces is false"));
  }
  admin().post(kCompany + "/agents/fixed", task_with({{"accepts_workspaces", true}}));
  for (const Json* request : {&layers, &from}) EXPECT_EQ(submission(alice_, *request).status, 200);
}

TEST_F(Layers, AReplyKeepsTheLayersAndTheCheckButRunsNoSetup) {
  Json request = with_layers(alice_, {"first"});
  request["adapter_config"] = parse_json(R"({"setup": ["make"], "cache_setup": "lock", "check": ["test"]})");
  const std::string task = submit(alice_, request);
  next_run().leave("changes", {.resumable = true});
  act(admin(), task, "reply", {{"prompt", "Go on"}});
  HeldRun reply = next_run();
  EXPECT_EQ(parse_json(reply.given().spec)["adapter_config"],
            parse_json(R"({"command": ["true"], "check": ["test"]})"));
  EXPECT_EQ(reply.fetch("first"), "first");
}

}  // namespace
}  // namespace trimus::coordinator
