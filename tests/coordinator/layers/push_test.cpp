#include "tests/coordinator/layers/fixture.h"

namespace trimus::coordinator {
namespace {

class PushGrant : public TaskFiles {
 protected:
  void SetUp() override { allow_repository(); }

  const Json cloning_{{"workspace", {{"git", kRepository}, {"secret", "GIT"}}}};
  const Json pushing_{{"workspace", {{"git", kRepository}, {"secret", "GIT"}, {"push", "fix"}}}};
};

TEST_F(PushGrant, IsNeededEvenByAnAdminAndLendsMembersNothingMore) {
  set_secret(true, false);
  for (http::Client* client : {&alice_, &admin()}) {
    EXPECT_EQ(submission(*client, cloning_).status, 200);
    EXPECT_THAT(submission(*client, pushing_),
                IsRefused(403, "trimus secret set GIT --allow-push --any-task"));
  }
  set_secret(false, true);
  EXPECT_EQ(submission(admin(), pushing_).status, 200);
  EXPECT_THAT(submission(alice_, pushing_), IsRefused(403, "workspace.secret"));
  set_secret(true, true);
  EXPECT_EQ(submission(alice_, pushing_).status, 200);
  EXPECT_EQ(column(coordinator_.list(kCompany + "/secrets"), "allow_push"), Json::array({true}));
  EXPECT_THAT(to_text(coordinator_.list("/v1/audit")),
              testing::HasSubstr("same value, for any task, may push"));
}

TEST_F(PushGrant, IsCheckedAgainWhenTheRunStarts) {
  set_secret(true, true);
  for (const Json* request : {&pushing_, &pushing_, &cloning_}) submit(alice_, *request);
  EXPECT_TRUE(next_run().given().secrets.for_worker.contains("GIT"));
  set_secret(true, false);
  EXPECT_FALSE(next_run().given().secrets.for_worker.contains("GIT"));
  EXPECT_TRUE(next_run().given().secrets.for_worker.contains("GIT"));
}

TEST_F(PushGrant, AReplyPushesTooSoItIsCheckedAlike) {
  set_secret(true, true);
  const std::string task = submit(alice_, pushing_);
  next_run().leave("work", {.resumable = true});
  const auto reply = [&](const Json& body) { return verdict_of([&] { act(alice_, task, "reply", body); }); };
  const Json words{{"prompt", "Go on"}};

  send_upload(alice_, "a tar");
  EXPECT_THAT(reply({{"prompt", "Go on"}, {"workspace", {{"upload", sha256_hex("a tar")}}}}),
              IsRefused(400, "can take no files"));
  set_secret(true, false);
  EXPECT_THAT(reply(words), IsRefused(403, "may not push"));
  set_secret(true, true);
  admin().remove(http::with_query(kEgress + "/rules", {{"rule", "git.example"}}));
  EXPECT_THAT(reply(words), IsRefused(403, "allowlist"));
  allow_repository();
  EXPECT_EQ(reply(words).status, 200);
}

}  // namespace
}  // namespace trimus::coordinator
