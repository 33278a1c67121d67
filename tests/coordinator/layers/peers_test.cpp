#include "tests/coordinator/layers/fixture.h"

namespace trimus::coordinator {
namespace {

// The parameter says whether the peer joined by an invitation, or was added by its URL.
class LayersToAPeer : public TaskFiles, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    http::Client& theirs = peer_.as_operator();
    theirs.post(kCompany + "/agents", task_with({{"name", "edit"}, {"accepts_workspaces", true}}));
    theirs.post(kCompany + "/agents/edit/publish", Json::object());
    if (GetParam()) {
      const Json made = admin().post(kCompany + "/peer-invitations", Json::object());
      theirs.post(kCompany + "/peers", {{"name", "hub"},
                                        {"own_name", "lab"},
                                        {"url", made.at("url")},
                                        {"fingerprint", made.at("fingerprint")},
                                        {"invitation", made.at("secret")}});
      return;
    }
    admin().post(kCompany + "/secrets",
                 {{"name", "LAB"}, {"value", peer_.make_token("caller").at("secret")}});
    const http::ClientOptions address = peer_.options();
    admin().post(
        kCompany + "/peers",
        {{"name", "lab"}, {"url", address.url.str()}, {"ca", address.trusted_pem}, {"secret", "LAB"}});
  }

  std::string delegate(Json request) {
    request.update({{"prompt", "Edit"}, {"adapter_config", {{"peer", "lab"}, {"skill", "edit"}}}});
    return id_of(alice_.post(kTasks, request));
  }

  std::string changes_of(const std::string& task) {
    const Json ended = alice_.get(kTasks + "/" + task, {{"wait", "40"}});
    EXPECT_EQ(ended.at("state"), "succeeded") << ended.at("failure");
    return download(alice_, kTasks + "/" + task + "/changes");
  }

  // Leaves the record of our copy, so that a task can still name it.
  void lose_bytes_of(const std::string& content) {
    Store(coordinator_.store.connect()).write([&](Transaction& db) {
      db.execute("DELETE FROM file_chunks WHERE file_id IN (SELECT id FROM files WHERE sha256 = $1)",
                 sha256_hex(content));
    });
  }

  TestCoordinator peer_;
  TestWorker far_worker_{peer_, "far"};
};

TEST_P(LayersToAPeer, GoOnceAndTheChangesComeBackToStartFrom) {
  const Json both = with_layers(alice_, {"first", "second"}, {"commits"});
  EXPECT_THAT(verdict_of([&] { delegate(both); }), IsRefused(400, "never given its first layer"));
  const Json more_commits = with_layers(alice_, {"first"}, {"old commits", "commits"});
  const std::string whole = delegate(with_layers(alice_, {"first"}));
  HeldRun(peer_, far_worker_).leave("nothing");
  EXPECT_EQ(changes_of(whole), "nothing");
  EXPECT_THAT(verdict_of([&] { delegate(more_commits); }), IsRefused(400, "never given its first layer"));
  const std::string earlier = delegate(both);
  HeldRun run(peer_, far_worker_);
  EXPECT_EQ(run.workspace(), both["workspace"]);
  for (const char* content : {"first", "second", "commits"}) EXPECT_EQ(run.fetch(content), content);
  run.leave("early work");
  EXPECT_EQ(changes_of(earlier), "early work");

  // One layer, since several are merged for a task that starts from another, and these are not real ones.
  const Json request = with_layers(alice_, {"first"}, {"commits"});
  lose_bytes_of("first");
  const std::string one = delegate(request);
  HeldRun(peer_, far_worker_).leave("work");
  EXPECT_EQ(changes_of(one), "work");
  const std::string two = delegate(starting_from(one));
  HeldRun next(peer_, far_worker_);
  Json expected = request["workspace"];
  expected["changes"] = sha256_hex("work");
  EXPECT_EQ(next.workspace(), expected);
  for (const char* content : {"first", "work"}) EXPECT_EQ(next.fetch(content), content);
  next.leave("more work", {.resumable = true});
  EXPECT_EQ(changes_of(two), "more work");

  const std::string reply = act(alice_, two, "reply", {{"prompt", "Go on"}});
  HeldRun(peer_, far_worker_).leave("all the work");
  EXPECT_EQ(changes_of(reply), "all the work");
}

INSTANTIATE_TEST_SUITE_P(Either, LayersToAPeer, testing::Bool(),
                         [](const auto& joined) { return joined.param ? "Joined" : "ByUrl"; });

class CallersLayers : public TaskFiles {
 protected:
  void SetUp() override {
    admin().post(kCompany + "/agents", task_with({{"name", "edit"}, {"accepts_workspaces", true}}));
    admin().post(kCompany + "/agents/edit/publish", Json::object());
    caller_.send("POST", "/a2a/trimus/uploads/" + sha256_hex("own") + "?size=3", "own");
  }

  // The refusal, or nothing.
  std::string send(const Json& workspace) {
    const Json message{{"messageId", TaskId::generate().str()},
                       {"role", "ROLE_USER"},
                       {"parts", Json::array({{{"text", "Edit"}}})},
                       {"metadata", {{"trimus", {{"workspace", workspace}}}}}};
    const Json reply =
        caller_.post("/a2a?A2A-Version=1.0",
                     {{"jsonrpc", "2.0"},
                      {"id", 1},
                      {"method", "SendMessage"},
                      {"params", {{"message", message}, {"configuration", {{"returnImmediately", true}}}}}});
    return reply.contains("error") ? reply.at("error").at("message").get<std::string>() : "";
  }

  http::Client caller_ = coordinator_.connect_as("caller");
};

TEST_F(CallersLayers, MustAllBeItsOwnUploads) {
  using testing::HasSubstr;
  const std::string task = submit(alice_, with_layers(alice_, {"first"}));
  next_run().leave("work");
  const Json own = digests_of({"own"});

  EXPECT_EQ(caller_.get("/a2a/trimus/uploads/" + sha256_hex("own"))["complete"], true);
  EXPECT_EQ(caller_.get("/a2a/trimus/uploads/" + sha256_hex("first"))["complete"], false);
  EXPECT_THAT(send({{"layers", digests_of({"first"})}}), HasSubstr("workspace.layers: you have no"));
  EXPECT_THAT(send({{"layers", own}, {"changes", sha256_hex("work")}}),
              HasSubstr("workspace.changes: you have no"));
  EXPECT_THAT(send({{"changes", own[0]}}), HasSubstr("workspace.changes: needs"));
  EXPECT_THAT(send({{"from", task}}), HasSubstr("unknown key"));
  EXPECT_EQ(send({{"layers", own}, {"changes", own[0]}}), "");

  admin().post(kCompany + "/agents/edit", task_with({{"accepts_workspaces", false}}));
  EXPECT_THAT(send({{"layers", own}}), HasSubstr("takes no files"));
}

}  // namespace
}  // namespace trimus::coordinator
