// Each result holds the earlier ones' work, which the user's files may have already.
#include <fmt/core.h>

#include "tests/e2e/apply/laptop.h"

namespace trimus::test {
namespace {

class ApplyTurns : public Laptop {
 protected:
  ApplyTurns() {
    sh("git init -q; seq 20 | tee rewritten undone untouched >edited; echo x >restored; commit");
  }

  static constexpr const char* kFirstTurn =
      "sed -i s/^2$/first/ rewritten undone untouched edited; rm restored; echo first | tee passing >added";
  static constexpr const char* kSecondTurn =
      "sed -i s/first/second/ rewritten added; sed -i s/first/2/ undone; sed -i s/^10$/second/ edited; "
      "rm passing; echo x >restored";
  static constexpr const char* kUsersEdits =
      "sed -i s/^19$/mine/ rewritten undone; sed -i s/^5$/mine/ edited; ";
  static constexpr const char* kBoth =
      "added:second edited:first edited:mine edited:second restored:x rewritten:second rewritten:mine "
      "undone:mine "
      "untouched:first\n";

  std::string words() const { return sh("grep '[a-z]' * | xargs"); }
};

TEST_F(ApplyTurns, TheSecondFollowsTheFirstHoweverThatWasApplied) {
  const std::string first = task(kFirstTurn);
  const std::string turn = reply(first, kSecondTurn);
  const std::string other_task = task(kSecondTurn, "--from " + first);
  int machine = 0;
  for (const std::string& second : {turn, other_task}) {
    for (const std::string& way : {"trimus apply " + first, "trimus patch " + first + " | git apply",
                                   "TRIMUS_HOME=$HOME/laptop trimus apply " + first}) {
      const std::string home = "export TRIMUS_HOME=$HOME/" + std::to_string(++machine);
      sh(join({home, "git reset -q --hard; git clean -fdq", way, kUsersEdits}, "; "));
      EXPECT_THAT(attempt(join({home, "trimus apply " + second}, "; ")), Says(0, "applied task")) << way;
      EXPECT_EQ(words(), kBoth) << way;
    }
  }
  sh("git reset -q --hard; git clean -fdq; cd /; trimus apply " + other_task);
  EXPECT_THAT(apply(first), Says(0, "nothing to change")) << "an earlier turn does not undo a later one";
}

TEST_F(ApplyTurns, TheSecondAloneBringsBoth) {
  const std::string second = reply(task(kFirstTurn), kSecondTurn);
  sh("sed -i s/^19$/mine/ rewritten undone");
  EXPECT_EQ(apply(second).status, 0);
  EXPECT_EQ(words(),
            "added:second edited:first edited:second restored:x rewritten:second rewritten:mine undone:mine "
            "untouched:first\n");
}

TEST_F(ApplyTurns, AnEditOfTheSameLineConflictsIfTheFirstWasNeverApplied) {
  const std::string second = reply(task("sed -i s/^2$/first/ edited"), "echo x >other");
  sh("sed -i s/^2$/mine/ edited");
  EXPECT_EQ(apply(second).status, 3);
}

TEST_F(ApplyTurns, OnlyTheRecordShowsThatALineWhichTheUserRewroteWasApplied) {
  const std::string first = task("sed -i s/^2$/first/ edited");
  const std::string second = reply(first, "sed -i s/^10$/second/ edited");
  sh("trimus apply " + first + "; sed -i s/first/mine/ edited");
  EXPECT_EQ(attempt("TRIMUS_HOME=$HOME/other trimus apply --dry-run " + second).status, 3);
  EXPECT_EQ(apply(second).status, 0);
  EXPECT_EQ(words(), "edited:mine edited:second restored:x\n");
}

TEST_F(ApplyTurns, TheSameLineInAnotherPlaceIsNotTheTasksEdit) {
  const std::string first = task("sed -i '2a lock' edited");
  for (const std::string& id : {first, reply(first, "echo x >other")}) {
    sh(fmt::format("git restore .; sed -i '15a lock' edited; TRIMUS_HOME=$HOME/{0} trimus apply {0}", id));
    EXPECT_EQ(sh("grep -n lock edited"), "3:lock\n17:lock\n");
  }
  sh("git restore .; sed -i -e '2a lock' -e '15a lock' edited");
  EXPECT_THAT(apply(first), Says(0, "nothing to change"));
}

TEST_F(ApplyTurns, OneFileThatMatchesAnEarlierTurnSaysNothingOfTheOthers) {
  sh(R"(printf '\0old' >img)");
  const std::string second =
      task("echo x >other", "--from " + task(R"(printf '\0run' >img; : >__init__.py)"));
  sh(R"(printf '\0mine' >img; : >__init__.py)");
  EXPECT_THAT(apply(second), Ends(3, testing::HasSubstr("conflict  img")));
  EXPECT_EQ(sh(R"(cat img img.trimus-* | tr -d '\0')"), "minerun");
}

TEST_F(ApplyTurns, WhatItUndidOfADeletedTaskIsTakenOut) {
  const std::string first = task(kFirstTurn);
  const std::string second = task(kSecondTurn, "--from " + first);
  sh("trimus apply " + first + "; trimus delete " + first + "; " + kUsersEdits +
     "sed -i s/first/own/ untouched");
  EXPECT_THAT(apply(second), Says(0, "applied task"));
  EXPECT_EQ(words(),
            "added:second edited:first edited:mine edited:second restored:x rewritten:second rewritten:mine "
            "undone:mine untouched:own\n");
}

TEST_F(ApplyTurns, AChainWithDeletedTasksGivesTheRightFilesOrIsRefused) {
  const std::string first = task(kFirstTurn);
  const std::string second = task(kSecondTurn, "--from " + first);
  const std::string third = task("sed -i s/second/third/ added", "--from " + second);
  sh(
      fmt::format("cp -a . ../fresh; cp -a . ../behind; trimus apply {0}; trimus apply {1}; "
                  "trimus apply {0} --dir ../behind; trimus delete {0}; trimus delete {1}",
                  first, second));
  EXPECT_THAT(attempt("cd /; trimus apply " + third), Ends(0, "modified  added\n"));
  const std::string right = sh("snapshot");

  const std::string behind = sh("cd ../behind; snapshot");
  for (const std::string start : {"", "TRIMUS_HOME=$HOME/other "})
    EXPECT_THAT(attempt(fmt::format("{}trimus apply --dir ../behind {}", start, third)),
                Says(1, "has been deleted"));
  EXPECT_EQ(sh("cd ../behind; snapshot"), behind);
  EXPECT_EQ(sh("cd ../fresh; trimus apply --dir . --force " + third + " >&2; snapshot"), right);
}

TEST_F(ApplyTurns, WhatTheUserUndidStaysUndoneUnlessAllOfItWas) {
  const std::string first = task(kFirstTurn);
  sh("trimus apply " + first + "; rm added; git restore untouched");
  const std::string second = reply(first, "echo x >other");
  const std::string why = ": you undid the task's change, or did not take it; --again brings it back\n";
  EXPECT_THAT(apply(second), Ends(0, "kept      added" + why + "added     other\nkept      untouched" + why));
  EXPECT_THAT(apply(second + " --again"), Ends(0, "added     added\nmodified  untouched\n"));

  const std::string whole = words();
  for (const char* reset : {"git restore .; rm other", "git stash -qu"}) {
    sh(reset + ("; trimus apply " + second));
    EXPECT_EQ(words(), whole) << reset;
  }
}

TEST_F(ApplyTurns, ATurnThatUndoesEverythingIsAppliedToo) {
  const std::string before = sh("rm -r .git; head -c 9 /dev/zero >binary; snapshot");
  const std::string first = task("echo x | tee -a edited binary; mkdir new; echo x >new/file");
  sh("trimus apply " + first);
  EXPECT_THAT(attempt("trimus reply " + first +
                      " --prompt 'seq 20 >edited; truncate -s 9 binary; rm -r new' 2>&1 | sed -n "
                      "'s/.*applied: //p' | sh"),
              Says(0, "applied task"));
  EXPECT_EQ(sh("snapshot"), before);
}

}  // namespace
}  // namespace trimus::test
