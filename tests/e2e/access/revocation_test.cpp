// What becomes of a token's tasks when it is revoked.
#include "tests/e2e/access/team.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;

class RevokingAToken : public Team {
 protected:
  std::string state_of(const std::string& task) const { return instance_.json({"show", task}).at("state"); }

  const Arguments waiting_{"--tag", "later", "--", "true"};
};

TEST_F(RevokingAToken, CancelsItsUnfinishedTasksAndNoOthers) {
  instance_.add_worker();
  const Person stolen = person("admin");
  const std::string ended = submit(stolen, {"--", "true"});
  instance_.await_end(ended);
  const std::string running =
      submit(stolen, {"--set", "max_attempts=3", "--", "sh", "-c", "echo begun; sleep 600"});
  ASSERT_TRUE(instance_.await_output(running, "begun"));
  const std::string queued = submit(stolen, waiting_);
  const std::string others = submit(person("admin"), waiting_);

  EXPECT_EQ(instance_.json({"token", "revoke", stolen.id}).at("cancelled_tasks"), 2);
  EXPECT_EQ(state_of(queued), "cancelled");
  EXPECT_THAT(instance_.must({"show", queued}), HasSubstr("was revoked"));
  const Json stopped = instance_.await_end(running);
  EXPECT_EQ(stopped.at("state"), "cancelled");
  EXPECT_EQ(stopped.at("attempts"), 1);
  EXPECT_EQ(state_of(ended), "succeeded");
  EXPECT_EQ(state_of(others), "queued");
  EXPECT_THAT(instance_.must({"audit", "--action", "token.revoke"}), HasSubstr("tasks cancelled: 2"));
}

TEST_F(RevokingAToken, KeepsThemIfAskedUntilItIsRevokedAgain) {
  const Person leaver = person("member");
  const std::string kept = submit(leaver, waiting_);
  const std::string later = submit(leaver, {"--tag", "never", "--", "true"});
  EXPECT_EQ(instance_.json({"token", "revoke", leaver.id, "--keep-tasks"}).at("cancelled_tasks"), 0);
  EXPECT_THAT(as(leaver, {"list"}).err, HasSubstr("was revoked"));
  instance_.add_worker({.config = "tags = ['later']"});
  EXPECT_EQ(instance_.await_end(kept).at("state"), "succeeded");

  EXPECT_THAT(instance_.trimus({"token", "revoke", leaver.id}).err, HasSubstr("cancelled: 1"));
  EXPECT_EQ(state_of(later), "cancelled");
}

TEST_F(RevokingAToken, AnOperatorsReachesEveryCompanyAlsoWhenItRevokesItself) {
  instance_.must({"company", "create", "research"});
  const Person stolen = person("operator");
  submit(stolen, waiting_);
  const std::string elsewhere = submit(stolen, Arguments{"--company", "research"} + waiting_);
  EXPECT_EQ(json_as(stolen, {"token", "revoke", stolen.id}).at("cancelled_tasks"), 2);
  EXPECT_EQ(instance_.await_end(elsewhere, "research").at("state"), "cancelled");
}

}  // namespace
}  // namespace trimus::test
