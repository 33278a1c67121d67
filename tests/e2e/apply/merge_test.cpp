// `trimus apply`, for the result of one turn.
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "tests/e2e/apply/laptop.h"
#include "tests/support/machine.h"
#include "tests/support/small_disk.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using Apply = Laptop;

TEST_F(Apply, MergesWithLocalEditsAndPermissionsAndOnlyOnce) {
  sh("seq 20 >both; echo old >private; echo gone >gone; echo x >tool; chmod 600 private; chmod 640 tool; "
     "seq 30 >moved; seq 100 130 >reworked; printf '\\0one' >image; chmod 600 moved");
  const std::string id = task(
      "sed -i s/^2$/two/ both; echo new >private; rm gone; chmod +x tool; mkdir -p a/b empty; echo x "
      ">a/b/new; "
      "ln -s both link; mv moved a/; mv reworked other; sed -i s/101/run/ other; mv image picture");
  sh("sed -i s/19/nineteen/ both; echo mine | tee -a moved reworked image");
  const std::string before = sh("snapshot");
  const std::string listing =
      "added     a/b/new\nmerged    moved -> a/moved\nmerged    both\nadded     empty\ndeleted   gone\n"
      "added     link\nmerged    reworked -> other\nmerged    image -> picture\nmodified  private\n"
      "modified  tool\n";
  EXPECT_THAT(apply(id + " --dry-run"), Ends(0, listing));
  EXPECT_EQ(sh("snapshot"), before);

  EXPECT_THAT(attempt("cd /; trimus apply " + id), Ends(0, listing));
  EXPECT_EQ(sh("grep -h '[a-z]' both a/moved other private; tr -d '\\0' <picture; ls -A | xargs"),
            "two\nnineteen\nmine\nrun\nmine\nnew\nonemine\na both empty link other picture private tool\n");
  EXPECT_EQ(sh("stat -c %a private tool a/moved"), "600\n750\n600\n");

  sh("sed -i s/two/TWO/ both");
  const std::string after = sh("snapshot");
  EXPECT_THAT(apply(id), AllOf(Ends(0, ""), Says(0, "nothing to change")));
  EXPECT_EQ(sh("snapshot"), after);
}

TEST_F(Apply, AConflictLosesNeitherSide) {
  sh("echo a | tee text removed dropped grows; printf '\\0a' >binary; ln -s a link; mkdir shrinks built; "
     "echo a | tee shrinks/a built/a");
  const std::string id = task(
      "echo run | tee text dropped twice; printf '\\0run' >binary; ln -sfn run link; rm -r removed grows "
      "shrinks built; "
      "mkdir grows; echo run | tee grows/inner shrinks; echo x >clean");
  sh("echo mine | tee text removed grows twice shrinks/mine built/a.o; printf '\\0mine' >binary; "
     "ln -sfn mine link; rm dropped");
  const std::string tag = ".trimus-" + id.substr(0, 8);
  const CommandResult applied = apply(id + " --json");
  ASSERT_EQ(applied.status, 3) << applied.err;
  std::string conflicts;
  const Json report = Json::parse(applied.out);
  for (const Json& file : report.at("files"))
    conflicts += file.at("action") == "conflict" ? file.at("path").get<std::string>() + " " : "";
  EXPECT_EQ(conflicts, "binary dropped grows grows/inner link removed shrinks text twice ");
  EXPECT_EQ(sh("cat text"), "<<<<<<< yours\nmine\n=======\nrun\n>>>>>>> task " + id.substr(0, 8) + "\n");
  EXPECT_EQ(sh("cat twice twice" + tag), "mine\nrun\n");
  EXPECT_EQ(sh("cat removed grows shrinks/mine built/* clean; tr -d '\\0' <binary; readlink link"),
            "mine\nmine\nmine\nmine\nx\nminemine\n");
  EXPECT_EQ(
      sh("t=" + tag + "; cat dropped$t grows$t/inner shrinks$t; tr -d '\\0' <binary$t; readlink link$t"),
      "run\nrun\nrun\nrunrun\n");

  const std::string after = sh("snapshot");
  EXPECT_THAT(apply(id), Ends(3, HasSubstr("text: it still has conflict markers")));
  EXPECT_EQ(attempt("TRIMUS_HOME=$HOME/other trimus apply --force " + id).status, 3);
  EXPECT_EQ(sh("snapshot"), after);
}

TEST_F(Apply, AWithheldFileStaysAsItIsWhenTheTaskMakesItsOwn) {
  sh("echo KEY= >.env.example; echo KEY=live >.env");
  const std::string first = task("cp .env.example .env");
  EXPECT_THAT(apply(first), Ends(3, HasSubstr("conflict  .env: ")));
  EXPECT_EQ(apply(reply(first, "echo KEY=test >.env")).status, 3);
  EXPECT_EQ(sh("cat .env; sort .env.trimus-*"), "KEY=live\nKEY=\nKEY=test\n");
}

TEST_F(Apply, NoDirectoryBecomesARepository) {
  sh("git init -q; mkdir -p app half/objects half/refs; echo a | tee app/a half/HEAD; commit");
  const std::string head = "; echo 'ref: refs/heads/m' >HEAD";
  const std::string whole = "mkdir objects refs" + head;
  const std::string repositories =
      "for d in $(find * -type d); do git rev-parse --resolve-git-dir $d 2>/dev/null || true; done";
  for (const std::string& id : {task(whole, "--workspace app"), task("mkdir new; cd new; " + whole),
                                task("cd half" + head), task("cd app; echo ../half >commondir" + head)}) {
    EXPECT_THAT(apply(id), Ends(3, HasSubstr("HEAD: it would make its directory a git repository")));
    EXPECT_EQ(sh(repositories), "");
    sh("git clean -fdq app new");
  }
  sh("mkdir headed; cd headed" + head);
  EXPECT_THAT(apply(task("cd headed; mkdir objects refs; echo x >refs/x")),
              Ends(3, HasSubstr("headed/refs: it would make")));
  EXPECT_EQ(sh(repositories + "; cat headed/refs.trimus-*/x"), "x\n");
  EXPECT_THAT(apply(task(whole + "; cd app; mkdir objects refs; echo prose >HEAD")), Says(0, "applied task"));
}

TEST_F(Apply, ABareRepositoryAmongTheWorkLacksOnlyTheNameOfItsHead) {
  sh("echo old >code");
  const std::string id = task("echo new >code; git init -q --bare fixture.git");
  const std::string head = "fixture.git/HEAD.trimus-" + id.substr(0, 8);
  EXPECT_THAT(apply(id), Ends(3, AllOf(HasSubstr("modified  code"), HasSubstr("the task's is " + head))));
  const std::string ask = "git --git-dir=fixture.git rev-parse --is-bare-repository";
  EXPECT_NE(attempt(ask).status, 0);
  EXPECT_EQ(sh("cat code; mv " + head + " fixture.git/HEAD; " + ask), "new\ntrue\n");
  EXPECT_THAT(apply(id), Says(0, "nothing to change"));
}

// SIGKILL could come between any two of the renames.
TEST_F(Apply, AnEditToARenamedFileIsNeverInTemporaryFilesAlone) {
  sh("seq 20 >moved; seq 100 120 >grows");
  const std::string id = task("mv moved renamed; mv grows inner; mkdir grows; mv inner grows/");
  sh("echo mine | tee -a moved grows");
  const UniqueFd watch(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  ASSERT_GE(::inotify_add_watch(watch.get(), project().c_str(), IN_MOVE), 0);
  EXPECT_EQ(apply(id).status, 0);

  alignas(inotify_event) std::array<char, 8192> events{};
  const auto size =
      static_cast<std::size_t>(std::max<ssize_t>(::read(watch.get(), events.data(), events.size()), 0));
  std::string moves;
  for (std::size_t at = 0; at < size;) {
    const auto* event = reinterpret_cast<const inotify_event*>(&events.at(at));
    moves +=
        ((event->mask & IN_MOVED_TO) != 0 ? " to " : " from ") + std::string(&events.at(at + sizeof(*event)));
    at += sizeof(*event) + event->len;
  }
  EXPECT_THAT(moves, testing::ContainsRegex("to renamed .*from moved .*from grows to grows.yours-"));
  EXPECT_EQ(sh("grep -rl mine . | sort"), "./grows/inner\n./renamed\n");
}

TEST_F(Apply, NothingIsWrittenThroughALink) {
  sh("mkdir inner ../outside; echo a | tee inner/a inner/b file ../outside/a ../outside/b");
  const std::string id = task("echo run | tee inner/a inner/new file; rm inner/b");
  sh("rm -r inner file; ln -s ../outside inner; ln -s ../outside/a file");
  const std::string outside = sh("cd ../outside; snapshot");
  EXPECT_EQ(apply(id).status, 3);
  EXPECT_EQ(sh("cd ../outside; snapshot"), outside);
  EXPECT_EQ(sh("cat inner.trimus-*/* file.trimus-*"), "run\nrun\nrun\n");
}

TEST_F(Apply, WorksInASubdirectoryOfASha256RepositoryWithFiltersAndASubmodule) {
  sh(R"sh(git init -q --object-format=sha256 ../library; (cd ../library; echo old >lib.c; commit)
    git init -q --object-format=sha256; mkdir app; cd app; git submodule -q add "$HOME/library" lib
    git config filter.turn.clean 'tr a-z n-za-m'; git config filter.turn.smudge 'tr a-z n-za-m'
    printf 'secret filter=turn\ndos eol=crlf\nwide working-tree-encoding=UTF-16LE\n' >.gitattributes
    echo old >secret; printf 'old\r\n' >dos; printf 'a\0\n\0' >wide; commit)sh");
  const std::string edits =
      R"(echo new | tee -a secret lib/lib.c; printf 'new\r\n' >>dos; printf 'b\0\n\0' >>wide)";
  const std::string expected = sh("cp -a app ../copy; cd ../copy; (" + edits + ") >/dev/null; snapshot");
  EXPECT_THAT(apply(task(edits, "--workspace app")), Says(0, "applied task"));
  EXPECT_EQ(sh("cd app; snapshot"), expected);
}

TEST_F(Apply, AClonesResultGoesIntoACheckoutOfThatRepositoryAlone) {
  instance_.must({"egress", "allow", "allowed.example"});
  sh("git init -q; mkdir sub; seq 9 >sub/a; commit; git clone -q --mirror . $SERVED/open.git; "
     "git clone -qc core.autocrlf=true . ../windows; git init -q ../other; cd ../other; echo x >x; commit");
  const std::string id = task("sed -i s/1/one/ sub/a", "--git http://allowed.example/open.git");
  EXPECT_THAT(attempt("cd ../other; trimus apply " + id), Says(1, "does not look like a checkout"));
  EXPECT_THAT(attempt("cd ..; trimus apply " + id), Says(1, "in no git repository"));
  EXPECT_THAT(attempt("cd sub; trimus apply " + id), Ends(0, "modified  sub/a\n"));
  EXPECT_EQ(sh("cd ../windows; sed -i s/9/nine/ sub/a; trimus apply " + id + "; grep '[a-z]' sub/a"),
            "merged    sub/a\none\r\nnine\r\n");
}

TEST_F(Apply, ManyFilesTakeNoMoreProcessesThanAFew) {
  instance_.must({"egress", "allow", "allowed.example"});
  sh(R"sh(git init -q; for n in $(seq 300); do echo $n >f$n; done; commit
      git clone -q --mirror . $SERVED/open.git; git clone -q -c core.autocrlf=true . ../windows; mkdir ../bin
      printf '#!/bin/sh\necho >>$HOME/calls; exec %s "$@"\n' $(command -v git) >../bin/git; chmod +x ../bin/git)sh");
  const std::string id = task("for f in f*; do echo run >>$f; done", "--git http://allowed.example/open.git");
  EXPECT_EQ(sh("cd ../windows; PATH=$HOME/bin:$PATH trimus apply " + id + " | grep -c modified; cat f7"),
            "300\n7\r\nrun\r\n");
  EXPECT_LT(std::stoi(sh("wc -l <../calls")), 20);
}

TEST_F(Apply, EditsInManyFilesAreAllKept) {
  sh("for n in $(seq 120); do seq $n 200 >f$n; done");
  const std::string id = task("mkdir moved; mv f* moved");
  sh("echo mine | tee -a f*");
  EXPECT_EQ(sh("trimus apply " + id + " >&2; ls -A; grep -l mine moved/* | wc -l"), "moved\n120\n");
}

TEST_F(Apply, OnAnotherMachineItRefusesFilesThatAreNotTheOnesSent) {
  sh("git init -q; mkdir app; seq 9 >app/README; commit; cp -r app ../copy; mkdir ../foreign; echo x "
     ">../foreign/README");
  const std::string id = task("echo new >>README; echo x >added", "--workspace app");
  const std::string elsewhere = "TRIMUS_HOME=$HOME/elsewhere trimus apply " + id;
  const std::string before = sh("snapshot; cd ../foreign; snapshot");
  EXPECT_THAT(attempt(elsewhere), Says(1, "it lacks \"README\""));
  EXPECT_THAT(attempt(elsewhere + " --dir ../foreign"),
              Says(1, "does not look like the directory that was sent"));
  EXPECT_THAT(attempt(elsewhere + " --dir absent"), Says(1, "is not a directory"));
  EXPECT_THAT(attempt(elsewhere + " --dir .git --force"), Says(1, "within a .git"));
  EXPECT_EQ(sh("snapshot; cd ../foreign; snapshot"), before);
  EXPECT_EQ(attempt("sed -i s/1/one/ ../copy/README; " + elsewhere + " --dir ../copy").status, 0);
  EXPECT_EQ(attempt(elsewhere + " --dir ../foreign --force").status, 3);
}

TEST_F(Apply, EachTaskGoesToItsOwnDirectoryThoughTwoHadTheSameFiles) {
  sh("mkdir one two; echo a | tee one/a two/a");
  const std::string first = task("echo first >a", "--workspace one");
  const std::string second = task("echo second >a", "--workspace two");
  sh("id=$(trimus retry " + first + "); trimus wait $id; trimus apply $id; trimus apply " + second);
  EXPECT_EQ(sh("cat one/a two/a"), "first\nsecond\n");
}

TEST_F(Apply, TheAdviceOfRunAndReplyWorksAsPrinted) {
  sh("git init -q; mkdir \"it's\"; echo a >\"it's/a\"; commit");
  const std::string follow = " 2>&1 | sed -n 's/.*changed: //p' >../advice; . ../advice >/dev/null; cat */a";
  const std::string run =
      R"(trimus run --workspace "it's" --set interactive=true -- sh -c 'echo $TRIMUS_TURN >a')";
  EXPECT_EQ(sh(run + follow), "1\n");
  EXPECT_EQ(sh("id=$(cut -d' ' -f3 ../advice); trimus reply $id --prompt more" + follow), "2\n");
  EXPECT_EQ(sh("export TRIMUS_HOME=/dev/null/home; " + run + follow), "1\n") << "with nowhere to remember it";
}

TEST_F(Apply, NamesWhatIsMissingAndKeepsNamesOffTheTerminal) {
  instance_.must({"secret", "set", "TOKEN"}, "dummy-0123456789abcdef");
  const std::string first =
      task("echo plain >file; echo x >$(printf 'a\\033[2J')", "--workspace . --secret TOKEN");
  EXPECT_THAT(apply(first), Ends(0, "added     a\\x1b[2J\nadded     file\n"));
  const std::string second = reply(first, "echo $TOKEN >>file; echo x >other");
  EXPECT_THAT(apply(second), AllOf(Ends(4, "added     other\n"), Says(4, "incomplete patch: ")));
  EXPECT_EQ(sh("cat file"), "plain\n") << "a file that is withheld was not deleted";
  EXPECT_THAT(apply(task("true", "")), Says(1, "trimus: "));
}

TEST_F(Apply, AFullDiskOrADirectoryThatCannotChangeLeavesTheFilesAsTheyWere) {
  SKIP_UNLESS_ROOT();
  const SmallDisk disk(project(), 8 << 20);
  sh("mkdir busy; echo old | tee a busy/file gone z");
  const std::string id = task("echo new | tee a z; rm -r gone busy; mkdir d; seq 300000 >d/large");
  const std::string before = sh("snapshot");
  disk.leave_bytes(1 << 20);
  EXPECT_THAT(apply(id), Says(1, "No space left on device; nothing was changed"));
  disk.empty();
  sh("rm -f .filler");
  EXPECT_EQ(sh("snapshot"), before);
  sh("chmod 555 busy");
  EXPECT_THAT(attempt("setpriv --bounding-set=-dac_override trimus apply " + id),
              Says(1, "Permission denied; nothing was changed"));
  EXPECT_EQ(sh("chmod u+w busy; snapshot"), before);
  {
    // A mount point cannot be moved, and that shows only after other files have been.
    const SmallDisk mounted(project() / "busy", 1 << 20);
    const std::string with_mount = sh("snapshot");
    EXPECT_THAT(apply(id), Says(1, "cannot write \"busy"));
    EXPECT_EQ(sh("snapshot"), with_mount);
  }
  EXPECT_EQ(apply(id).status, 0);
}

TEST_F(Apply, ASignalMidwayLeavesTheFilesAsTheyWere) {
  sh("echo old >a");
  const std::string id = task("echo new >a; seq 300000 >large");
  const std::string before = sh("snapshot");
  // The kernel sends SIGXFSZ as `large` passes the limit. The download is compressed, and fits.
  EXPECT_EQ(attempt("ulimit -c 0; ulimit -f 3000; exec trimus apply " + id).status, 128 + SIGXFSZ);
  EXPECT_EQ(sh("snapshot"), before);
}

}  // namespace
}  // namespace trimus::test
