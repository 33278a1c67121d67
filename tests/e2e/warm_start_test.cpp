#include <csignal>

#include "tests/e2e/adapter_setting.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;

class WarmStart : public testing::TestWithParam<AdapterSetting> {
 protected:
  void SetUp() override {
    rig_.prepare(GetParam());
    if (IsSkipped()) return;
    must_run({"sh", "-ec",
              "cd \"$0\"; mkdir -p src/deep docs; echo '*.o' >.gitignore; "
              "for name in same edited removed src/a src/deep/b docs/c; do echo $name >$name; done",
              project_.path()});
    worker_ = &instance_.add_worker(rig_.worker);
  }

  Arguments flags() const { return rig_.flags + Arguments{"--workspace", project_.path()}; }

  std::string output_of(const std::string& script, const std::string& token = {}) const {
    Command command =
        instance_.trimus_command(Arguments{"run"} + flags() + Arguments{"--", "sh", "-ec", script});
    if (!token.empty()) command.environment["TRIMUS_TOKEN"] = token;
    const CommandResult result = run_command(command, Clock::now() + kPatience);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }

  AdapterRig rig_;
  const TemporaryDirectory project_;
  Instance instance_;
  WorkerHost* worker_ = nullptr;
};

constexpr const char* kMischief =
    "echo more >>edited; rm removed; mv src moved; chmod 700 docs; echo junk >docs/junk.o; ln -s / link; "
    "echo junk >.git/hooks/pre-commit; mkdir shut; chmod 0 shut";

TEST_P(WarmStart, ReusesTheFilesOfTheSameTokenAndNothingThatItsLastRunLeft) {
  const std::string look = "find . -exec stat -c '%n %a %F' {} + | sort; cat edited src/deep/b";
  const std::string identity = "stat -c '%i %z' same";
  const std::string cold = output_of(look);
  const std::string first = output_of(identity + "; " + kMischief);
  EXPECT_EQ(output_of(look), cold);
  replace_file(project_.path() / "docs/c", "changed\n", 0644);
  EXPECT_EQ(output_of(identity + "; cat docs/c"), first + "changed\n");
  EXPECT_NE(output_of(identity, instance_.json({"token", "create", "--name", "other"}).at("secret")), first);
}

TEST_P(WarmStart, AReplyFindsItsOwnWorkAfterOtherTasksAndARestart) {
  const std::string script =
      std::string("if [ $TRIMUS_TURN = 1 ]; then ") + kMischief + "; chmod 700 shut; fi; " +
      "find . -path ./.git -prune -o -exec stat -c '%n %a %F' {} + | sort; cat edited .git/hooks/*";
  std::string task = instance_.submit_script(script, flags() + Arguments{"--set", "interactive=true"});
  ASSERT_EQ(instance_.await_end(task)["state"], "succeeded");
  const std::string work = instance_.must({"logs", task});
  const std::string patch = instance_.must({"patch", task});
  EXPECT_THAT(patch, HasSubstr("rename to moved/a"));
  for (const bool restarts : {false, true}) {
    EXPECT_EQ(output_of("cat edited; echo other >edited; rm -r docs"), "edited\n");
    if (restarts) {
      worker_->process().signal(SIGTERM);
      ASSERT_EQ(worker_->process().wait(), 0);
      worker_->start();
    }
    EXPECT_EQ(instance_.must({"reply", task, "--prompt", "go on"}), work);
    task = instance_.json({"list"}).at(0).at("id");
    EXPECT_EQ(instance_.must({"patch", task}), patch);
  }
}

TEST_P(WarmStart, AFileThatWasEditedAndThenGivenAnIgnoredNameComesBack) {
  must_run(
      {"sh", "-ec", "cd \"$0\"; seq 100 >notes; seq 200 300 >later; seq 400 500 >dropped", project_.path()});
  const std::string task = instance_.submit_script(
      "if [ $TRIMUS_TURN = 1 ]; then sed -i s/50/x/ notes; sed -i s/250/x/ later; mv notes notes.o; rm "
      "dropped; seq 900 999 >dropped.o; "
      "else mv later later.o; fi",
      flags() + Arguments{"--set", "interactive=true"});
  ASSERT_EQ(instance_.await_end(task)["state"], "succeeded");
  instance_.must({"reply", task, "--prompt", "go on"});
  EXPECT_THAT(instance_.must({"patch", instance_.json({"list"}).at(0).at("id")}),
              testing::AllOf(HasSubstr("rename to notes.o"), HasSubstr("rename to later.o"),
                             testing::Not(HasSubstr("dropped.o"))));
}

TEST_P(WarmStart, AnEditedFileComesBackFromAnIgnoredDirectoryButACopyOrAPackageDoesNot) {
  must_run({"sh", "-ec",
            "cd \"$0\"; seq 100 >notes; seq 200 300 >built; seq 400 500 >vendored; echo out/ >>.gitignore",
            project_.path()});
  const std::string task = instance_.submit_script(
      "mkdir -p out/old out/site-packages; cp built out; sed s/450/x/ vendored >out/site-packages/vendored; "
      "sed s/50/x/ notes >out/old/notes; rm notes built vendored",
      flags());
  ASSERT_EQ(instance_.await_end(task)["state"], "succeeded");
  EXPECT_THAT(instance_.must({"patch", task}),
              testing::AllOf(HasSubstr("rename to out/old/notes"), testing::Not(HasSubstr("out/built")),
                             testing::Not(HasSubstr("site-packages"))));
}

TEST_P(WarmStart, ARunCannotReadWhatWasSentEarlierAndIsNoLongerInTheTree) {
  const auto edit = [&](const std::string& script) {
    must_run({"sh", "-ec", "cd \"$0\"; " + script, project_.path()});
  };
  const std::string search =
      "cat $(cat .git/objects/info/alternates)/pack/*.pack | grep -ao 'pass-[a-z]*' | sort";
  edit("seq 20000 >bulk; for name in edited removed moved; do echo pass-$name >$name; done");
  EXPECT_EQ(output_of(search), "pass-edited\npass-moved\npass-removed\n");
  edit("echo clean >edited; rm removed; mv moved elsewhere");
  EXPECT_EQ(output_of(search), "pass-moved\n");
  EXPECT_EQ(
      instance_.json({"show", instance_.json({"list"}).at(0).at("id")})["spec"]["workspace"]["layers"].size(),
      2U);
  edit("echo pass-edited >edited");
  EXPECT_EQ(output_of(search), "pass-edited\npass-moved\n");
}

TEST_P(WarmStart, AConfinedRunCannotChangeTheObjectsThatItShares) {
  if (GetParam().adapter == "local") {
    EXPECT_EQ(output_of("git show HEAD:same"), "same\n");
  } else {
    EXPECT_EQ(output_of("for pack in /git-objects/0/pack/*.pack; do head -c 4 $pack; (echo x >>$pack) || rm "
                        "-f $pack || echo ' stays'; done"),
              "PACK stays\n");
  }
}

INSTANTIATE_TEST_SUITE_P(, WarmStart,
                         testing::Values(AdapterSetting{"Local", "local"},
                                         AdapterSetting{"Native", "sandbox"},
                                         AdapterSetting{"NativeAsOrdinaryUser", "sandbox", Account::ordinary},
                                         AdapterSetting{"Docker", "docker", Account::own, true}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace trimus::test
