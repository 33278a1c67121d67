// Commands that Trimus advises, pasted into a real shell.
#include "shared/model/denial.h"
#include "shared/net/egress_advice.h"
#include "shared/text/strings.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"

namespace trimus::test {
namespace {

// Runs the command in the instance's directory, and returns the company's rules afterwards.
Arguments rules_after_pasting(const Instance& instance, const std::string& advice) {
  Command shell = instance.trimus_command({});
  shell.argv = {"sh", "-c", "PATH=" + fs::path(shell.argv.front()).parent_path().string() + "; " + advice};
  shell.directory = instance.directory();
  const CommandResult result = run_command(shell, Clock::now() + kPatience);
  EXPECT_EQ(result.status, 0) << advice << ": " << result.err;
  Arguments rules;
  for (const Json& rule : instance.json({"egress", "list"})) rules.push_back(rule.at("rule"));
  return rules;
}

TEST(Advice, AllowsTheNameThatARunLookedUpAndNothingElse) {
  Instance instance;
  instance.add_worker();
  replace_file(instance.directory() / "hosts.txt", "never-asked-for.example\n");
  // The C library would refuse to send this name.
  const CommandResult run = instance.trimus({"run", "--", "python3", "-c", R"(import socket
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
s.sendto(b'\0\1\1\0\0\1' + bytes(6) + b'\7-fhosts\3txt\0\0\1\0\1', ('127.0.0.53', 53))
s.recv(512))"});
  EXPECT_THAT(rules_after_pasting(instance, split(run.err, '`').at(1)), testing::ElementsAre("-fhosts.txt"));

  instance.must({"egress", "remove", "--", "-fhosts.txt"});
  const Json denied = instance.json({"egress", "denials"}).at(0);
  EXPECT_EQ(denied.at("allowed"), false);
  EXPECT_EQ(denied.at("suggested_rules"), Json::array());
}

TEST(Advice, NoNameBecomesAnOptionACommandOrShellSyntax) {
  const Instance instance;
  Arguments expected;
  for (const char* name : {"--private", "--help", "-h", "list", "dev", "egress.list"}) {
    const std::string words = Denial{name, 0, denial_reason::kPrivateAddress}.explain();
    expected.emplace_back(name);
    EXPECT_THAT(rules_after_pasting(instance, split(words, '`').at(1)),
                testing::UnorderedElementsAreArray(expected));
  }
  replace_file(instance.directory() / "file.a.example", "");
  EXPECT_THAT(rules_after_pasting(instance, allow_command(EgressRule::parse("*.a.example"), "default")),
              testing::Contains("*.a.example"));
  EXPECT_THAT((Denial{"a;$(id)", 0, denial_reason::kNotAllowed}.explain()),
              testing::EndsWith("`trimus egress allow HOST`"));
}

TEST(Advice, TheHostOfARepositoryIsNoOptionEither) {
  const Instance instance;
  const CommandResult refused = instance.run_script("true", {"--git", "https://-fhosts.txt/a"});
  EXPECT_THAT(rules_after_pasting(instance, split(refused.err, '`').at(1)),
              testing::ElementsAre("-fhosts.txt"));
}

}  // namespace
}  // namespace trimus::test
