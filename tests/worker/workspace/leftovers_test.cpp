#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"
#include "worker/workspace/artifacts.h"
#include "worker/workspace/base.h"
#include "worker/workspace/clone.h"

namespace trimus::worker {
namespace {

using test::must_run;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;
using testing::UnorderedElementsAreArray;

const Checkpoint kGoOn = [] {};
const std::string kToken = "tk_4f9a1c2d3e5b";  // Scripts have it as $T.

// A workspace as a first run finds it, beside the submitter's copy and a directory of the host's.
class Project {
 public:
  explicit Project(const std::string& further_files = ":") {
    std::signal(SIGPIPE, SIG_IGN);
    in(".", R"(mkdir host files; echo host-secret >host/secret; cd files; mkdir src empty-later built
               seq 100 >src/main.c; echo one >a.txt; echo x >empty-later/x; printf '\0\1\2' >logo.bin
               printf 'dos\r\n' >dos.txt; ln -s a.txt link; echo kept >built/tracked
               printf '*.log\n!keep.log\nbuilt/\n' >.gitignore; )" +
                further_files + "; cp -a . ../home");
    base_.record(Directory(path() / "files"), Repository::Hash::sha1);
    base_.make_repository_of(path() / "files");
  }

  const fs::path& path() const { return root_.path(); }

  std::string in(const std::string& directory, const std::string& script) const {
    return must_run({"sh", "-ec", "cd \"$0\"; T=$1; " + script, path() / directory, kToken});
  }

  std::string patch() {
    measure_tree(path(), kGiB, Directory::Access::take, kGoOn);
    const TemporaryDirectory scratch(path());
    const fs::path file = path() / "patch";
    omitted_ = base_.write_patch(Directory(path() / "files"), SecretScanner({NamedValue{"TOKEN", kToken}}),
                                 scratch.path(), open_file(file, O_WRONLY | O_CREAT | O_TRUNC).get());
    return read_file(file);
  }

  std::string omitted() const {
    std::string lines;
    for (const LeftOut& file : omitted_) lines += quote(file.path) + ": " + file.why + "\n";
    return lines;
  }

  std::string omitted_paths() const {
    std::vector<std::string> paths(omitted_.size());
    std::ranges::transform(omitted_, paths.begin(), &LeftOut::path);
    std::ranges::sort(paths);
    return join(paths, " ");
  }

 private:
  TemporaryDirectory root_;
  Base base_{*find_program("git", test::bare_environment()),
             path() / "base.git",
             {.max_patch_size = kMiB, .deadline = Clock::now() + test::kPatience, .checkpoint = kGoOn}};
  std::vector<LeftOut> omitted_;
};

struct Leftover {
  const char* name;
  const char* run;           // In the workspace.
  const char* check;         // In the submitter's copy, with the patch applied.
  const char* omitted = "";  // What the submitter is told.
};

std::ostream& operator<<(std::ostream& stream, const Leftover& leftover) { return stream << leftover.name; }

const Leftover kLeftovers[] = {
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
    {"Commits", "test -z \"$(git status --porcelain)\"; echo two >a.txt; git commit -qam two; echo 3 >b.txt",
     "grep -qx two a.txt; test -f b.txt"},
    {"RewrittenHistory",
     "echo two >a.txt; git commit -qa --amend -m x; git reflog expire --expire=now --all; git gc -q "
     "--prune=now",
     "grep -qx two a.txt"},
    {"NoRepository", "rm -rf .git; echo two >a.txt", "grep -qx two a.txt; test -f src/main.c"},
    {"IgnoredFiles",
     "echo x | tee a.log keep.log built/new built/tracked src/b.o src/built; echo '*.o' >src/.gitignore",
     "test ! -e a.log -a ! -e built/new -a ! -e src/b.o -a -f keep.log -a -f src/built; grep -qx x "
     "built/tracked"},
    {"Attributes",
     R"(echo '* text eol=lf ident -diff filter=f working-tree-encoding=UTF-16' >.gitattributes
        printf 'dos\r\n$Id: 1 $\r\n' >dos.txt)",
     "cmp dos.txt ../files/dos.txt; grep -q '^+.Id: 1' ../patch"},
    {"ConfigAndHooks",
     R"(trap="touch $PWD/../host/ran"; echo '* filter=f diff=f' | tee .gitattributes >.git/info/attributes
        for key in core.fsmonitor filter.f.clean diff.external diff.f.textconv; do git config $key "$trap"; done
        printf '#!/bin/sh\n%s\n' "$trap" >.git/hooks/post-index-change; chmod +x .git/hooks/*; echo two >a.txt)",
     "grep -qx two a.txt"},
    {"NestedRepository",
     R"(git init -q inner; echo x >inner/x; git -C inner config core.fsmonitor "touch $PWD/../host/ran"
        mkdir other; echo "gitdir: $PWD/../base.git" >other/.git; echo y >other/y)",
     "test -f inner/x -a -f other/y -a ! -e inner/.git -a ! -e other/.git"},
    {"Pipes",
     "rm .gitignore .git/config; mkfifo .gitignore .gitattributes .git/config src/pipe; echo two >a.txt",
     "grep -qx two a.txt; test ! -e src/pipe", "\"src/pipe\": it is a pipe"},
    {"LinksToTheHost",
     R"(rm -rf .git; ln -s ../host .git; ln -s "$PWD/../host/secret" file; ln -s ../host dir; ln -s loop loop
        ln -s ../../host/secret src/.gitignore; echo x >src/host-secret)",
     "test -L file -a -L dir -a -L loop -a -f src/host-secret"},
    {"ReservedNames", "mkdir .GIT; echo x | tee .GIT/config 'git~1' '.git. ' b.txt; ln -s a.txt .gitmodules",
     "test -f b.txt -a ! -e .GIT", "git would refuse its name"},
    {"ClosedModes", "mkdir shut; echo x >shut/x; chmod 0 shut/x shut src .",
     "grep -qx x shut/x; test -f src/main.c"},
    {"SparseGiants", "truncate -s 1T giant a.txt; echo x >b.txt",
     "test -f b.txt -a ! -e giant; grep -qx one a.txt", "workspaces.max_result_size"},
};

class Leftovers : public testing::TestWithParam<Leftover> {};

TEST_P(Leftovers, GiveAPatchThatAppliesAndLeaveTheHostAlone) {
  Project project;
  project.in("files", GetParam().run);
  EXPECT_THAT(project.patch(), Not(HasSubstr("\n+host-secret")));
  EXPECT_THAT(project.omitted(), HasSubstr(GetParam().omitted));
  EXPECT_EQ(project.omitted().empty(), *GetParam().omitted == '\0') << project.omitted();
  project.in("home", std::string("git apply ../patch; ") + GetParam().check);

  remove_tree(project.path() / "files");
  EXPECT_FALSE(fs::exists(project.path() / "files"));
  EXPECT_EQ(project.in("host", "ls -A"), "secret\n");
}

INSTANTIATE_TEST_SUITE_P(, Leftovers, testing::ValuesIn(kLeftovers), testing::PrintToStringParamName());

TEST(Patch, IsEmptyWithoutChangesAndBoundedWithMany) {
  Project project;
  EXPECT_THAT(project.patch(), IsEmpty());
  project.in("files", "seq 100000 >one; seq 100000 >two");
  EXPECT_THAT([&] { project.patch(); }, ThrowsMessage<Oversize>(HasSubstr("workspaces.max_result_size")));
}

TEST(Patch, MissesAFileThatTheBaseCouldNotHoldOnlyIfItChanged) {
  Project project("truncate -s 2M read grown shrunk removed ignored.log");
  project.in("files", "cksum read; echo x >>grown; echo x >shrunk; rm removed");
  EXPECT_THAT(project.patch(), IsEmpty());
  EXPECT_EQ(project.omitted_paths(), "grown removed shrunk");
}

struct Spill {
  const char* name;
  const char* base;      // Adds to the first files.
  const char* run;       // It also edits dos.txt.
  const char* withheld;  // The paths.
  const char* check;     // In the submitter's copy, with the patch applied.
};

std::ostream& operator<<(std::ostream& stream, const Spill& spill) { return stream << spill.name; }

const Spill kSpills[] = {
    {"NewAndChangedFiles", ":", "echo $T >new; echo $T >>a.txt; rm src/main.c", "a.txt new",
     "test ! -e new -a ! -e src/main.c; test $(cat a.txt) = one"},
    {"BinaryAndEncoded", ":", R"(printf '\0%s\0' $T >logo.bin; echo user:$T | base64 -w 7 >encoded)",
     "encoded logo.bin", "test $(wc -c <logo.bin) = 3"},
    {"AcrossTwoReads", ":", "{ head -c 65530 /dev/zero; printf $T; } >long", "long", "test ! -e long"},
    {"NamesAndLinks", ":", "mkdir $T; touch $T/x; ln -sfn $T link", "link tk_4f9a1c2d3e5b/x",
     "test ! -e $T -a $(readlink link) = a.txt"},
    {"Ignored", ":", "echo $T >debug.log", "", ":"},
    {"Renamed", ":", "mv a.txt b.txt; echo token=$T >>b.txt; mv src/main.c src/moved.c", "a.txt b.txt",
     "test -f a.txt -a ! -e b.txt -a -f src/moved.c -a ! -e src/main.c"},
    {"RenamedToIt", ":", "mv a.txt $T", "a.txt tk_4f9a1c2d3e5b", "test -f a.txt"},
    {"MovedOverAnother", ":", "mv src/main.c a.txt; echo $T >>a.txt", "a.txt src/main.c",
     "test -f src/main.c -a $(cat a.txt) = one"},
    {"MovedIntoADirectoryOfItsName", ":",
     "mv a.txt x; mkdir a.txt; mv x a.txt; echo $T >>a.txt/x; echo y >a.txt/y", "a.txt a.txt/x a.txt/y",
     "test $(cat a.txt) = one"},
    {"AlreadyThere", "echo $T | tee edited >copied; (seq 9; echo $T) >moved; mkdir $T; touch $T/old",
     "echo again $T >>edited; mv moved renamed; touch $T/new; cp copied copy", "copy",
     "grep -q again edited; test -f renamed -a ! -e moved -a -f $T/new -a ! -e copy"},
};

class Spills : public testing::TestWithParam<Spill> {};

TEST_P(Spills, AreWithheldAndLeftAsTheyAreWhileTheRestApplies) {
  Project project(GetParam().base);
  project.in("files", std::string("echo edited >dos.txt; ") + GetParam().run + "; cp -a . ../left");
  project.patch();
  EXPECT_EQ(project.omitted_paths(), GetParam().withheld);
  project.in("home", std::string("git apply ../patch; grep -q edited dos.txt; ") + GetParam().check);
  project.in(".", "diff -r --no-dereference files left");
}

INSTANTIATE_TEST_SUITE_P(, Spills, testing::ValuesIn(kSpills), testing::PrintToStringParamName());

TEST(Artifacts, FollowTheirPatternsAndNoLinks) {
  const Project project;
  project.in("files", R"(mkdir -p out/a/b; touch out/1.xml out/a/b/2.xml out/a/3.txt out/.hidden
                         mkfifo out/pipe.xml; ln -s ../host up)");
  const struct {
    const char* pattern;
    std::vector<std::string> paths;
  } cases[] = {
      {"out/*.xml", {"out/1.xml"}},
      {"**/*.xml", {"out/1.xml", "out/a/b/2.xml"}},
      {"out/**/b/?.[x]ml", {"out/a/b/2.xml"}},
      {"out/", {"out/1.xml", "out/a/b/2.xml", "out/a/3.txt", "out/.hidden"}},
      {"out/a/**", {"out/a/b/2.xml", "out/a/3.txt"}},
      {"up", {"up"}},
      {"up/*", {}},
      {"**/HEAD", {}},
  };
  for (const auto& c : cases) {
    const Artifacts found = find_artifacts(Directory(project.path() / "files"), {c.pattern, "none"}, kGoOn);
    EXPECT_THAT(found.paths, UnorderedElementsAreArray(c.paths)) << c.pattern;
    EXPECT_EQ(found.unmatched.size(), c.paths.empty() ? 2U : 1U) << c.pattern;
  }
}

TEST(Trees, AreMeasuredByTheDiskThatTheyTakeWhateverTheirModes) {
  const TemporaryDirectory root;
  must_run({"sh", "-ec",
            "cd $0; mkdir shut; head -c 2M /dev/urandom >shut/a; ln shut/a b; truncate -s 1G c; chmod 0 shut",
            root.path()});
  const auto measure = [&](std::uint64_t cap) {
    return measure_tree(root.path(), cap, Directory::Access::borrow, kGoOn);
  };
  EXPECT_GE(measure(3 * kMiB), 2 * kMiB);
  EXPECT_THAT([&] { measure(kMiB); }, ThrowsMessage<Oversize>(HasSubstr("1 MiB (workspaces.max_size")));
  EXPECT_EQ(fs::status(root.path() / "shut").permissions(), fs::perms::none);
  remove_tree(root.path());
}

TEST(Trees, TooDeepToMeasureAreStillRemoved) {
  const TemporaryDirectory root;
  must_run({"python3", "-c",
            "import os, sys\nos.chdir(sys.argv[1])\n"
            "for _ in range(5000): os.mkdir('d'); os.chdir('d'); os.chmod('..', 0)",
            root.path()});
  fs::permissions(root.path(), fs::perms::owner_all);
  EXPECT_THAT([&] { measure_tree(root.path(), kGiB, Directory::Access::borrow, kGoOn); },
              ThrowsMessage<Oversize>(HasSubstr("too deep")));
  remove_tree(root.path());
  EXPECT_FALSE(fs::exists(root.path()));
}

TEST(GitCredential, IsForTheRepositorysHostAndStaysOneLine) {
  const GitSource source{"https://git.example:8443/a/b.git", Hostname::parse("git.example"), 8443};
  EXPECT_THAT((std::vector{stored_credential(source, "token"), stored_credential(source, "me@x:p:/\n")}),
              ElementsAre("https://x-access-token:token@git.example:8443\n",
                          "https://me%40x:p%3A%2F%0A@git.example:8443\n"));
}

}  // namespace
}  // namespace trimus::worker
