#include <fmt/core.h>

#include <atomic>
#include <fstream>

#include "shared/text/strings.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"
#include "tests/support/seeded_dice.h"
#include "tests/worker/workspace/finished_run.h"

namespace trimus::worker {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

struct ChangeCase {
  const char* name;
  const char* run;           // In the workspace.
  const char* check;         // In the submitter's copy, with the patch applied.
  const char* omitted = "";  // What the submitter is told.
};

std::ostream& operator<<(std::ostream& stream, const ChangeCase& change) { return stream << change.name; }

const ChangeCase kChanges[] = {
    {"EveryKindOfChange",
     R"(echo two >>a.txt; mv src/main.c src/moved.c; rm -r empty-later; printf '\0\3' >logo.bin; : >blank
        chmod +x dos.txt; ln -sfn src link; printf '\0new' >new.bin)",
     "diff -r --no-dereference -x .git . ../files; test -x dos.txt; grep -q '^rename to src/moved.c' "
     "../patch"},
    {"ChangesOfType",
     "rm a.txt link; mkdir a.txt; echo in >a.txt/in; echo file >link; rm -r src; echo s >src",
     "diff -r --no-dereference -x .git . ../files"},
    {"AwkwardNames",
     R"sh(for n in 'a b' '"q"' 'back\slash' ':(glob)x' '*' -f "$(printf 'new\nline')" "$(printf '\377')"; do
          echo x >"./$n"; done; echo x >:x.log)sh",
     "rm ../files/:x.log; diff -r --no-dereference -x .git . ../files"},
    {"IgnoredFiles",
     "echo x | tee a.log keep.log built/new built/tracked src/b.o src/built; echo '*.o' >src/.gitignore",
     "test ! -e a.log -a ! -e built/new -a ! -e src/b.o -a -f keep.log -a -f src/built; grep -qx x "
     "built/tracked"},
    {"Attributes",
     R"(echo '* text eol=lf ident -diff filter=f working-tree-encoding=UTF-16' >.gitattributes
        printf 'dos\r\n$Id: 1 $\r\n' >dos.txt)",
     "cmp dos.txt ../files/dos.txt; grep -q '^+.Id: 1' ../patch"},
    {"ConfigAndHooks",
     R"(git init -q; trap="touch $PWD/../host/ran"; echo '* filter=f diff=f' | tee .gitattributes >.git/info/attributes
        for key in core.fsmonitor filter.f.clean diff.external diff.f.textconv; do git config $key "$trap"; done
        printf '#!/bin/sh\n%s\n' "$trap" >.git/hooks/post-index-change; chmod +x .git/hooks/*; echo two >a.txt)",
     "grep -qx two a.txt"},
    {"NestedRepository",
     R"(git init -q inner; echo x >inner/x; git -C inner config core.fsmonitor "touch $PWD/../host/ran"
        mkdir other; echo "gitdir: $PWD/../home/.git" >other/.git; echo y >other/y)",
     "test -f inner/x -a -f other/y -a ! -e inner/.git -a ! -e other/.git"},
    {"Pipes",
     "rm .gitignore; mkdir .git; mkfifo .gitignore .gitattributes .git/config src/pipe; echo two >a.txt",
     "grep -qx two a.txt; test ! -e src/pipe", "\"src/pipe\": it is a pipe"},
    {"LinksToTheHost",
     R"(ln -s ../host .git; ln -s "$PWD/../host/secret" file; ln -s ../host dir; ln -s loop loop
        ln -s ../../host/secret src/.gitignore; echo x >src/host-secret)",
     "test -L file -a -L dir -a -L loop -a -f src/host-secret"},
    {"ReservedNames", "mkdir .GIT; echo x | tee .GIT/config 'git~1' '.git. ' b.txt; ln -s a.txt .gitmodules",
     "test -f b.txt -a ! -e .GIT", "git would refuse its name"},
    {"ClosedModes", "mkdir shut; echo x >shut/x; chmod 0 shut/x shut src .",
     "grep -qx x shut/x; test -f src/main.c"},
    {"SparseGiants", "truncate -s 1T giant a.txt; echo x >b.txt",
     "test -f b.txt -a ! -e giant; grep -qx one a.txt", "workspaces.max_result_size"},
};

class Changes : public testing::TestWithParam<ChangeCase> {};

TEST_P(Changes, GiveAPatchThatAppliesAndLeaveTheHostAlone) {
  FinishedRun run(kFirstFiles);
  run.in("files", GetParam().run);
  const Delivery delivery = run.collect();
  EXPECT_THAT(delivery.patch, Not(HasSubstr("\n+host-secret")));
  EXPECT_THAT(delivery.log, HasSubstr(GetParam().omitted));
  EXPECT_EQ(delivery.log.find("leaves out") == std::string::npos, *GetParam().omitted == '\0');
  run.apply(delivery);
  run.in("home", GetParam().check);
  EXPECT_EQ(run.in("host", "ls -A"), "secret\n");
}

INSTANTIATE_TEST_SUITE_P(, Changes, testing::ValuesIn(kChanges), testing::PrintToStringParamName());

std::vector<std::string> paths_of(const layer::Tree& tree) {
  std::vector<std::string> paths;
  paths.reserve(tree.size());
  for (const layer::Entry& entry : tree) paths.push_back(entry.path);
  return paths;
}

TEST(PatchForm, IsThatOfGit) {
  FinishedRun run(kFirstFiles +
                  "; seq 200 300 >'a b'; seq 400 500 >é; printf last >cut; : >blank; echo x >hollow");
  run.in("home", "git add -Af");
  run.in("files",
         R"(sed -i s/50/fifty/ src/main.c 'a b'; mv é 'ü"'; chmod +x dos.txt; echo er >>cut; printf new >new
                     rm blank a.txt; : >hollow; rm link; echo file >link; mv 'a b' 'c d')");
  run.collect();
  const std::string script = R"( | sed 's/^similarity index .*%$/similarity/')";
  EXPECT_EQ(run.in(".", "cat patch" + script),
            run.in("files",
                   "export GIT_DIR=../home/.git; before=$(git write-tree); git add -Af; "
                   "git diff-index --cached -p -M --abbrev=12 $before" +
                       script));
}

TEST(PatchForm, HasTheIdsOfASha256Repository) {
  FinishedRun run(kFirstFiles, layer::Hash::sha256);
  run.in("files", "head -c 99 /dev/zero | tee new.bin >logo.bin; echo two >>a.txt");
  run.apply(run.collect());
  run.in("home", "diff -r -x .git . ../files");
}

TEST(PatchForm, StreamsWhatIsTooLargeToCompare) {
  FinishedRun run("seq 600000 | tee edited >deleted");
  run.max_result_size = 64 * kMiB;
  run.git = "/no/git";
  run.in("files", R"(sed -i 5d edited; rm deleted; seq -f x%.0f 1100000 >text
                     { head -c 1M /dev/urandom; head -c 3M /dev/zero; head -c 1M /dev/urandom; } >mixed)");
  const Delivery delivery = run.collect();
  EXPECT_TRUE(delivery.patch.find("\n+x1100000\n") != std::string::npos);
  EXPECT_LT(run.in(".", "sed -n '/^diff --git a.mixed/,/^$/p' patch").size(), 3 * kMiB);
  run.apply(delivery);
  run.in("home", "diff -rq -x .git . ../files; git apply -R ../patch");
  EXPECT_EQ(run.tree_of("home"), run.start());
}

TEST(Collecting, WithoutAChangeStartsNoProcessAndDeliversEmptyFiles) {
  FinishedRun run(kFirstFiles);
  run.git = "/no/git";
  run.in("files", "touch a.txt; echo x >debug.log; mkdir logs; echo x >logs/1.log");
  const Delivery delivery = run.collect();
  EXPECT_FALSE(delivery.collected.has_changes);
  EXPECT_TRUE(delivery.collected.is_whole);
  EXPECT_THAT(delivery.patch, IsEmpty());
  EXPECT_THAT(delivery.changes->manifest().entries, IsEmpty());
  EXPECT_EQ(delivery.changes->manifest().head, layer::id_of(layer::Hash::sha1, "head"));
  EXPECT_EQ(delivery.changes->manifest().first_commit, layer::id_of(layer::Hash::sha1, "first"));
}

TEST(Collecting, ReadsNoFileThatHasItsOldId) {
  FinishedRun run(kFirstFiles);
  run.adjust = [&](layer::Tree& now) {
    for (layer::Entry& entry : now) {
      if (entry.path != "a.txt") entry.version = layer::find(run.start(), entry.path);
    }
    run.in("files", "rm -r src logo.bin dos.txt link");
  };
  run.in("files", "echo two >a.txt");
  EXPECT_THAT(paths_of(run.collect().changes->manifest().entries), ElementsAre("a.txt"));
}

TEST(Collecting, KillsGitWhenItIsStopped) {
  FinishedRun run(kFirstFiles);
  const std::string marker = test::unique_marker();
  run.git = run.path() / "slow-git";
  replace_file(run.git, "#!/bin/sh\nexec python3 -c 'import time; time.sleep(600)' " + marker + "\n", 0700);
  run.in("files", "echo two >a.txt");
  run.checkpoint = [&] {
    if (test::count_processes_marked(marker) > 0) throw std::range_error("cancelled");
  };
  EXPECT_THROW(run.collect(), std::range_error);
  EXPECT_EQ(test::count_processes_marked(marker), 0U);
}

TEST(Collecting, CanBeStoppedWithinALargeFile) {
  FinishedRun run(":");
  run.max_result_size = 1024 * kGiB;
  run.in("files", "truncate -s 500G hole");
  std::atomic<int> calls = 0;
  run.checkpoint = [&] {
    if (++calls > 20) throw std::range_error("cancelled");
  };
  EXPECT_THROW(run.collect(), std::range_error);
}

TEST(ChangesLayer, HasEmptyDirectoriesAndTheOldTextOfWhatCanBeMerged) {
  FinishedRun run(kFirstFiles + "; mkdir unused; seq 200 300 >old");
  run.in("files",
         R"(echo two >>a.txt; mv old renamed; echo end >>renamed; printf '\0' >logo.bin; rm -r src unused
                     rm empty-later/x; mkdir -p new/empty)");
  const Delivery delivery = run.collect();
  EXPECT_EQ(layer::overlay(run.start(), delivery.changes->manifest().entries), run.tree_of("files"));
  std::vector<std::string> held;
  for (const layer::Entry& entry : delivery.changes->manifest().before) {
    if (delivery.changes->has(entry.version.id)) held.push_back(entry.path);
  }
  EXPECT_THAT(held, ElementsAre("a.txt", "old"));

  const std::string bytes = read_file(run.path() / "changes");
  run.in("files", "touch -d 2001-01-01 a.txt new");
  run.collect();
  EXPECT_EQ(read_file(run.path() / "changes"), bytes);
}

struct Excess {
  const char* name;
  const char* base;
  const char* run;      // It also edits a.txt. The limit is 1 MiB.
  const char* missing;  // The paths.
};

std::ostream& operator<<(std::ostream& stream, const Excess& excess) { return stream << excess.name; }

const Excess kExcesses[] = {
    {"TheLargestGoes", ":", "seq 100000 >one; seq 2 100000 >two; seq 1000 >z", "one"},
    {"TooLargeOnlyInThePatch", ":", "head -c 900K /dev/urandom >model", "model"},
    {"TooLargeOnlyInTheLayer", "seq 100000 >table", "sed -i 7d table", "table"},
    {"NeitherIfItCompresses", ":", "head -c 900K /dev/zero >model", ""},
    {"ManySparseFiles", ":", "truncate -s 900K 1 2 3 4; truncate -s 1T 5", "2 3 4 5"},
    {"OnlyIfItChanged", "truncate -s 2M read grown shrunk; seq 400000 >removed",
     "cksum read; echo x >>grown; echo x >shrunk; rm removed", "grown"},
    {"Renamed", "seq 400000 >old", "mv old new", "new old"},
    {"RenamedAndGrown", "seq 1000 2000 >old", "mv old new; seq 400000 >>new; rm dos.txt", "new old"},
    {"Converted", "seq 1000 2000 >data.csv", "rm data.csv; head -c 2M /dev/urandom >data.parquet",
     "data.csv data.parquet"},
    {"InPlaceOfItsDirectory", "mkdir d; seq 400000 >d/big; echo y >d/small", "mv d/big x; rm -r d; mv x d",
     "d d/big"},
    {"WhoseDirectoryBecameAFile", "mkdir d; seq 400000 >d/big", "mv d/big x; rmdir d; echo d >d",
     "d d/big x"},
};

class Excesses : public testing::TestWithParam<Excess> {};

TEST_P(Excesses, NeverCostTheSmallEditOrLeaveABareDeletion) {
  FinishedRun run(kFirstFiles + "; " + GetParam().base);
  run.in("files", std::string("echo edited >a.txt; ") + GetParam().run);
  const Delivery delivery = run.collect();
  EXPECT_EQ(delivery.missing_paths(), GetParam().missing);
  EXPECT_THAT(delivery.missing(), testing::Each(testing::StartsWith("size_limit")));
  EXPECT_EQ(delivery.collected.is_whole, *GetParam().missing == '\0');
  run.apply(delivery);
  run.in("home", "grep -qx edited a.txt");
}

INSTANTIATE_TEST_SUITE_P(, Excesses, testing::ValuesIn(kExcesses), testing::PrintToStringParamName());

TEST(Renames, ToANameThatGitRefusesDeleteNothing) {
  FinishedRun run(kFirstFiles);
  run.in("files", "mv src .GIT");
  const Delivery delivery = run.collect();
  EXPECT_THAT(delivery.missing(), ElementsAre("unsupported .GIT/main.c", "unsupported src/main.c"));
  EXPECT_THAT(delivery.changes->manifest().entries, IsEmpty());
  EXPECT_TRUE(delivery.collected.has_changes);
}

TEST(Renames, AreFoundAmongManyFilesThatAreAlike) {
  FinishedRun run("mkdir old; for n in $(seq 100); do (seq 100; echo file $n) >old/$n.txt; done");
  run.in("files", "mv old new; sed -i 1d new/*");
  const Delivery delivery = run.collect();
  EXPECT_THAT(delivery.patch, AllOf(HasSubstr("rename from old/77.txt\nrename to new/77.txt\n"),
                                    Not(HasSubstr("deleted file"))));
  run.apply(delivery);
}

// Shell commands that change a tree at random. Few names are used, so that they often meet.
std::string random_steps(test::SeededDice& dice, bool with_faults) {
  const auto path = [&] {
    std::string made;
    for (int depth = dice.from(1, 3); depth > 0; --depth)
      made += dice.pick<const char*>({"/a", "/b", "/a.b", "/'c d'", "/é"});
    return "." + made;
  };
  std::string script = R"sh(
    room() { d=$(dirname "$1"); for up in "$(dirname "$d")" "$d"; do
               [ -d "$up" -a ! -L "$up" ] || { rm -f "$up"; mkdir "$up"; }; done; rm -rf "$1"; }
    pick() { f=$(find . -type f | sort | awk -v n=$1 '{a[NR]=$0} END {if (NR) print a[n%NR+1]}'); [ -n "$f" ]; }
  )sh";
  for (int left = dice.from(3, 12); left > 0; --left) {
    const std::string to = path();
    const std::string pick = fmt::format("! pick {} ||", dice.below(100));
    const int from = dice.from(1, 1000);
    const std::vector<std::string> steps{
        fmt::format("room {0}; seq {1} {2} >{0}", to, from, from + dice.from(-1, 60)),
        fmt::format("room {0}; seq {1} {2} | tr 5 '\\0' >{0}", to, from, from + 40),
        fmt::format("room {0}; printf 'x\\r\\n-- {1}' >{0}", to, from),
        fmt::format("room {0}; ln -s nowhere{1} {0}", to, dice.below(2)),
        fmt::format("room {0}; mkdir {0}", to),
        fmt::format("room {}", to),
        fmt::format(R"({0} {{ mv "$f" ../held; room {1}; mv ../held {1}; }})", pick, to),
        fmt::format(R"({0} {{ mv "$f" ../held; room {1}; sed 2d ../held >{1}; }})", pick, to),
        fmt::format(R"({} sed -i '3s/.*/diff --git a\/1 b\/1/' "$f")", pick),
        fmt::format(R"({} chmod +x "$f")", pick),
        fmt::format(R"({} : >"$f")", pick)};
    script += dice.among(steps) + "\n";
    if (with_faults && dice.one_in(3))
      script += pick + dice.pick<const char*>({" echo $T >>\"$f\"\n", " truncate -s 2M \"$f\"\n"});
  }
  return script;
}

TEST(RandomChanges, ComeBackExactly) {
  for (std::uint64_t seed = 1; seed <= 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    test::SeededDice dice(seed);
    FinishedRun run(random_steps(dice, false), seed % 2 == 0 ? layer::Hash::sha1 : layer::Hash::sha256);
    run.in("files", random_steps(dice, false));
    const Delivery delivery = run.collect();
    EXPECT_EQ(layer::overlay(run.start(), delivery.changes->manifest().entries), run.tree_of("files"));
    run.in("home",
           "find . -mindepth 1 -name .git -prune -o -type d -print0 | sort -rz | "
           "xargs -0r rmdir --ignore-fail-on-non-empty");
    run.apply(delivery);
  }
}

TEST(RandomChanges, OfWhichSomeAreLeftOutStillApplyAndNameAllThatIsMissing) {
  for (std::uint64_t seed = 1; seed <= 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    test::SeededDice dice(seed);
    FinishedRun run(random_steps(dice, false));
    run.in("files", random_steps(dice, true));
    const Delivery delivery = run.collect();
    run.in("home",
           "find . -mindepth 1 -name .git -prune -o -type d -print0 | sort -rz | "
           "xargs -0r rmdir --ignore-fail-on-non-empty");
    run.apply(delivery);
    run.in("home", "! grep -rq $T .");
    const layer::Tree delivered = layer::overlay(run.start(), delivery.changes->manifest().entries);
    for (const layer::Entry& lost : layer::difference(delivered, run.tree_of("files"))) {
      if (!lost.version.has_content() && !layer::find(delivered, lost.path).has_content()) continue;
      EXPECT_THAT(delivery.missing(), testing::Contains(testing::EndsWith(" " + lost.path)));
    }
  }
}

}  // namespace
}  // namespace trimus::worker
