// What is one person's stays that person's: a task's hidden values, and an upload.
#include "shared/crypto/sha256.h"
#include "tests/e2e/access/team.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;

using Ownership = Team;

TEST_F(Ownership, ARetryWithHiddenValuesNeedsTheirOwnerOrAnAdmin) {
  instance_.add_worker();
  const Person owner = person("member");
  const Person other = person("member");
  const Person admin = person("admin");
  const auto output_of = [&](const Json& task) {
    instance_.await_end(task.at("id"));
    return instance_.must({"logs", task.at("id")});
  };
  for (const Arguments& flags : {Arguments{"--env", "WORD=hidden", "--", "sh", "-c", "printf $WORD"},
                                 Arguments{"--prompt", "hidden", "--", "cat"},
                                 Arguments{"--workspace", directory_with("f", "hidden"), "--", "cat", "f"}}) {
    const std::string task = submit(owner, flags);
    instance_.await_end(task);
    EXPECT_THAT(as(other, {"retry", task}).err, HasSubstr("only its author and admins"));
    EXPECT_EQ(output_of(json_as(owner, {"retry", task})), "hidden");
    const Json admins = json_as(admin, {"retry", task});
    EXPECT_EQ(output_of(admins), "hidden");
    EXPECT_THAT(as(other, {"retry", admins.at("id")}).err, HasSubstr("only its author and admins"));
    EXPECT_EQ(output_of(json_as(owner, {"retry", admins.at("id")})), "hidden");
  }

  instance_.must({"agent", "create", "greet", "--env", "WORD=open", "--", "sh", "-c", "printf $WORD"});
  for (const Arguments& flags : {Arguments{"--", "printf", "open"}, Arguments{"--agent", "greet"}}) {
    const std::string task = submit(owner, flags);
    instance_.await_end(task);
    EXPECT_EQ(output_of(json_as(other, {"retry", task})), "open");
  }
}

TEST_F(Ownership, AnothersIdempotencyKeyTestsNoGuessAtAHiddenValue) {
  const auto with = [](const std::string& pin) {
    return Arguments{"--set", "idempotency_key=k", "--env", "PIN=" + pin, "--", "true"};
  };
  const Person owner = person("member");
  const Person other = person("member");
  const std::string task = submit(owner, with("1234"));
  EXPECT_EQ(submit(owner, with("1234")), task);
  const CommandResult wrong = as(other, Arguments{"submit"} + with("0000"));
  EXPECT_THAT(wrong.err, HasSubstr("use a new key"));
  EXPECT_EQ(as(other, Arguments{"submit"} + with("1234")).err, wrong.err);

  const Arguments open{"--set", "idempotency_key=open", "--", "true"};
  EXPECT_EQ(submit(owner, open), submit(other, open));
}

TEST_F(Ownership, KnowingTheDigestOfAnUploadGivesNothing) {
  instance_.must({"agent", "create", "cat", "--set", "accepts_workspaces=true", "--", "cat", "f"});
  instance_.must({"agent", "publish", "cat"});
  for (const std::string role : {"member", "admin", "caller"}) {
    SCOPED_TRACE(role);
    const std::string bytes = "the files of a " + role;
    const std::string digest = sha256_hex(bytes);
    const std::string path =
        (role == "caller" ? "/a2a/trimus/uploads/" : "/v1/companies/default/uploads/") + digest;
    const auto send = [&](const Person& who, std::size_t size, const std::string& part) {
      return client_of(who).send("POST", path + "?size=" + std::to_string(size), part);
    };
    const auto name = [&](const Person& who) {
      const Json workspace{{"upload", digest}};
      return refusal_of([&] {
        if (role == "caller") {
          send_message(who, {{"metadata", {{"trimus", {{"workspace", workspace}}}}}});
        } else {
          client_of(who).post("/v1/companies/default/tasks", {{"agent", "cat"}, {"workspace", workspace}});
        }
      });
    };
    const Person sender = person(role);
    const Person other = person(role);
    const Json asked_before = send(other, bytes.size(), "");
    const std::string named_before = name(other);
    EXPECT_THAT(named_before, HasSubstr("no finished upload"));

    send(sender, bytes.size(), bytes.substr(0, 5));
    send(other, 1, "");
    EXPECT_EQ(send(sender, bytes.size(), "").at("received"), 5) << "another cannot start it afresh";
    EXPECT_EQ(send(sender, bytes.size(), bytes).at("complete"), true);
    EXPECT_EQ(name(sender), "(accepted)");

    EXPECT_EQ(send(other, bytes.size(), ""), asked_before);
    EXPECT_EQ(name(other), named_before);
    EXPECT_EQ(send(other, bytes.size(), bytes).at("complete"), true);
    EXPECT_EQ(name(other), "(accepted)") << "it has the bytes itself";
  }
}

TEST_F(Ownership, AnAdminContinuesAMembersConversationInItsFiles) {
  instance_.add_worker();
  const std::string task = submit(person("member"), {"--set", "interactive=true", "--workspace",
                                                     directory_with("f", "kept"), "--", "cat", "f"});
  instance_.await_end(task);
  EXPECT_EQ(as(person("admin"), {"reply", task, "--prompt", "again"}).out, "kept");
}

}  // namespace
}  // namespace trimus::test
