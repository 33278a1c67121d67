// Which files of a directory are sent, and when one is read again.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "coordinator/client/progress_bar.h"
#include "coordinator/client/send/credential_filter.h"
#include "coordinator/client/send/packer.h"
#include "coordinator/client/send/stamp_cache.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/e2e/send/project.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

using cli::WorkingTree;
using testing::ElementsAre;
using testing::HasSubstr;

WorkingTree tree_of(const Project& project, const std::string& subdirectory = ".") {
  Environment environment = bare_environment();
  environment["HOME"] = project.path() / "home";
  return {project.path() / subdirectory, environment};
}

// Without directories.
std::vector<std::string> listing(const Project& project, const std::string& subdirectory = ".") {
  std::vector<std::string> paths;
  const WorkingTree tree = tree_of(project, subdirectory);
  for (const WorkingTree::File& file : tree.files()) {
    if (!file.is_directory()) paths.push_back(file.path);
  }
  return paths;
}

cli::PackedLayer pack_whole(WorkingTree& tree, const cli::OwnCredentials& own = {}) {
  return cli::Packer(tree, own, [](std::string_view, std::uint64_t, std::uint64_t) {}).pack_whole();
}

TEST(WorkingTree, HoldsWhatGitDoesNotIgnoreAsItIsOnDisk) {
  const Project project(
      "git init -q; mkdir sub build; touch kept.log deleted sub/a; commit; rm deleted; "
      "printf '*.log\\nbuild/\\n' >.gitignore; echo private >>.git/info/exclude; "
      "touch untracked private new.log sub/b sub/c.log build/out; ln -s /etc link");
  EXPECT_THAT(listing(project), ElementsAre(".gitignore", "kept.log", "link", "sub/a", "sub/b", "untracked"));
  EXPECT_THAT(listing(project, "sub"), ElementsAre("a", "b")) << "the rules above it still apply";
  EXPECT_THAT(listing(project, "build"), ElementsAre("out")) << "ignored, but asked for by name";
  project.sh("touch build/forced; git add -f build/forced");
  EXPECT_THAT(listing(project, "build"), ElementsAre("forced"));
}

TEST(WorkingTree, HonoursOnlyItsOwnGitignoreInAPlainDirectoryAndLeavesItAlone) {
  const Project project(
      "mkdir -p home/.config/git plain/sub; echo a | tee .gitignore >home/.config/git/ignore; cd plain; "
      "echo .env >.gitignore; echo b >sub/.gitignore; touch .env b sub/a sub/b");
  EXPECT_THAT(listing(project, "plain"), ElementsAre(".gitignore", "b", "sub/.gitignore", "sub/a"));
  EXPECT_FALSE(fs::exists(project.path() / "plain/.git"));
  EXPECT_THAT(complaint_of([&] { listing(project, "plain/b"); }), HasSubstr("is not a directory"));
}

TEST(WorkingTree, HoldsTheFilesOfSubmodulesAndNestedRepositories) {
  const Project project(
      "mkdir library app; (cd library; git init -q; touch lib.c kept.o; commit; echo '*.o' >.gitignore; "
      "commit); "
      "cd app; git init -q; git -c protocol.file.allow=always submodule -q add ../library lib; commit; "
      "echo /mine >>.git/modules/lib/info/exclude; touch lib/new.c lib/lib.o lib/mine mine; "
      "git init -q 'nes ted'; cd nes*; echo notes >>.git/info/exclude; mkdir d; touch n d/notes");
  EXPECT_THAT(listing(project, "app"), ElementsAre(".gitmodules", "lib/.gitignore", "lib/kept.o", "lib/lib.c",
                                                   "lib/new.c", "mine", "nes ted/n"));
}

TEST(WorkingTree, ReadsTheRulesFromOutsideAsGitDoes) {
  const Project project(R"(mkdir -p home/.config/git top; printf 'g\nkept\n/a/b/g2\n' >home/.config/git/ignore
      cd top; git init -q; printf '!kept\na/*/e\n' >>.git/info/exclude; mkdir -p a/b/a/b/d a/b/b a/b/d
      printf '/one\n/a/b/two\n**/b/three\na/**/four\n!/a/b/d/four\na/b/d/\n!a/b/d/\n/x/b/five\n# six\n' >.gitignore
      printf 'b/b/**\n!b/b/one\n/six\n[ab]/seven  \r\n**/a/b/d/\n' >a/.gitignore
      for d in $(find a/b -type d); do for f in g g2 kept e one two three four five six seven; do
      touch $d/$f; done; done)");
  for (const std::string directory : {"top", "top/a", "top/a/b", "top/a/b/a", "top/a/b/b", "top/a/b/d"}) {
    const std::string by_git =
        project.sh("export HOME=$PWD/home; cd " + directory + "; git ls-files -o --exclude-standard");
    EXPECT_EQ(join(listing(project, directory), "\n") + '\n', by_git) << directory;
  }
}

TEST(WorkingTree, RefusesADirectoryWhoseRepositoryIsDamagedOrGone) {
  for (const std::string outer : {"true", "git init -q"}) {
    for (const char* damage : {"rm .git/HEAD", "rm -r .git; echo gitdir: ../gone >.git",
                               "rm -r .git; echo junk >.git", "rm -r .git; ln -s ../gone .git"}) {
      const Project project(
          outer + "; git init -q app; cd app; echo private >.gitignore; mkdir sub; touch sub/a sub/private");
      EXPECT_THAT(listing(project, "app/sub"), ElementsAre("a"));
      project.sh(std::string("cd app; ") + damage);
      for (const char* directory : {"app", "app/sub"})
        EXPECT_THAT(complaint_of([&] { listing(project, directory); }), HasSubstr("app/.git is damaged"))
            << outer << "; " << damage;
    }
  }
}

TEST(WorkingTree, RefusesADirectoryThatGitTakesForABareRepository) {
  const Project project(
      "git init -q; echo private >.gitignore; mkdir -p sub/objects sub/refs; touch sub/private; "
      "echo 'ref: refs/heads/main' >sub/HEAD");
  EXPECT_THAT(complaint_of([&] { listing(project, "sub"); }), HasSubstr("bare repository"));
  EXPECT_THAT(listing(project), ElementsAre(".gitignore", "sub/HEAD"));
}

TEST(WorkingTree, NamesWhatNoLayerCanHold) {
  const Project project("mkdir -p .GIT/deep empty; touch .GIT/deep/a; mkfifo pipe");
  WorkingTree tree = tree_of(project);
  EXPECT_THAT(pack_whole(tree).manifest.entries,
              ElementsAre(layer::Entry{"empty", {layer::Kind::directory}}));
  EXPECT_THAT(tree.report(), ElementsAre(HasSubstr("\".GIT/\" has a name"), HasSubstr("\"pipe\" is a pipe")));
}

TEST(WorkingTree, NamesWhatItMayNotRead) {
  const Project project("mkdir locked; touch locked/a open shut; chmod 0 locked shut; chmod 755 .");
  // Root may read anything.
  const uid_t user = ::geteuid();
  ASSERT_EQ(::seteuid(user == 0 ? 4242 : user), 0);
  WorkingTree tree = tree_of(project);
  const layer::Tree entries = pack_whole(tree).manifest.entries;
  ASSERT_EQ(::seteuid(user), 0);
  project.sh("chmod 700 locked");
  EXPECT_THAT(entries, ElementsAre(testing::Field(&layer::Entry::path, "open")));
  EXPECT_THAT(tree.report(),
              ElementsAre(HasSubstr("\"locked/\" cannot be read"), HasSubstr("\"shut\" cannot be read")));
}

TEST(WorkingTree, NoLayerHoldsTheBytesOfAFileThatIsLeftOut) {
  const Project project("token=trimus_token_" + to_hex(random_bytes(32)) +
                        R"(; git init -q; echo BZh is how bzip2 starts >notes
      (printf '\037\213\010'; seq 100) >damaged.gz
      (head -c 9M /dev/zero; echo $token) >large; echo $token | gzip >small.gz; echo A=1 >.env
      (printf '7z\274\257\047\034'; seq 100) >tracked.7z; git add tracked.7z; (cat tracked.7z; echo) >backup.7z)");
  WorkingTree tree = tree_of(project);
  const layer::Layer layer(pack_whole(tree).file);
  EXPECT_THAT(layer.manifest().entries, ElementsAre(testing::Field(&layer::Entry::path, "notes"),
                                                    testing::Field(&layer::Entry::path, "tracked.7z")));
  EXPECT_EQ(layer.content_size(), layer::size_of(layer.manifest().entries));
  EXPECT_THAT(cli::CredentialFilter({}, {}).report(tree),
              ElementsAre(HasSubstr("\"large\" holds a Trimus"), HasSubstr("\"small.gz\" holds a Trimus"),
                          HasSubstr("\".env\" may hold"), HasSubstr("\"backup.7z\" may hold"),
                          HasSubstr("\"damaged.gz\" may hold"), HasSubstr("--include")));
}

TEST(StampCache, TrustsNoTimeWithinTheTickOfTheReading) {
  constexpr std::int64_t kSecond = 1'000'000'000;
  EXPECT_TRUE(cli::is_past_tick(kSecond + 5, kSecond + 6));
  EXPECT_FALSE(cli::is_past_tick(kSecond + 5, kSecond + 5));
  EXPECT_FALSE(cli::is_past_tick(kSecond + 5, kSecond)) << "in the future";
  EXPECT_FALSE(cli::is_past_tick(kSecond, 2 * kSecond - 1)) << "whole seconds";
  EXPECT_TRUE(cli::is_past_tick(kSecond, 2 * kSecond));
}

TEST(StampCache, KnowsAFileUntilItOrTheKnownKeysChange) {
  const Project project("mkdir tree cache; echo 1 >tree/a; echo 2 >tree/b");
  cli::OwnCredentials own;
  const auto unread = [&] {
    WorkingTree tree = tree_of(project, "tree");
    cli::StampCache cache(project.path() / "cache", tree, own);
    cache.recall(tree);
    std::string names;
    for (const WorkingTree::File& file : tree.files())
      names += file.state == WorkingTree::File::State::unread ? file.path : "";
    pack_whole(tree, own);
    cache.remember(tree);
    return names;
  };
  EXPECT_EQ(unread(), "ab");
  if (project.sh("stat -fc %T .") == "tmpfs\n") {
    EXPECT_EQ(unread(), "ab") << "its times are not trusted";
    return;
  }
  ASSERT_TRUE(eventually([&] { return unread().empty(); }));
  project.sh("touch -r tree/b time; echo 3 >tree/b; touch -r time tree/b");
  EXPECT_EQ(unread(), "b") << "with the same size and mtime";
  own.add_encryption_key(to_hex(random_bytes(32)));
  EXPECT_EQ(unread(), "ab");
  ASSERT_TRUE(eventually([&] { return unread().empty(); }));
  project.sh("printf damage | dd of=$(echo cache/*) bs=1 seek=140 conv=notrunc status=none");
  EXPECT_EQ(unread(), "ab");
}

TEST(StampCache, ReadsAgainAFileThatWasMappedForWriting) {
  const Project project("mkdir tree cache; printf ... >tree/mapped; touch tree/witness");
  const cli::OwnCredentials own;
  void* page =
      ::mmap(nullptr, 3, PROT_WRITE, MAP_SHARED, open_file(project.path() / "tree/mapped", O_RDWR).get(), 0);
  ASSERT_NE(page, MAP_FAILED);
  bool knows_witness = false;
  const auto content_sent = [&] {
    WorkingTree tree = tree_of(project, "tree");
    cli::StampCache cache(project.path() / "cache", tree, own);
    cache.recall(tree);
    knows_witness = tree.files().at(1).state == WorkingTree::File::State::read;
    const layer::ObjectId recalled = tree.files().at(0).id;
    const layer::ObjectId read = pack_whole(tree, own).manifest.entries.at(0).version.id;
    cache.remember(tree);
    return (recalled.empty() ? read : recalled).hex() + '\n';
  };
  std::ranges::copy(std::string_view("old"), static_cast<char*>(page));
  project.sh("touch tree/witness");
  const bool keeps_stamps = project.sh("stat -fc %T .") != "tmpfs\n";
  ASSERT_TRUE(eventually([&] { return !content_sent().empty() && knows_witness == keeps_stamps; }));
  std::ranges::copy(std::string_view("new"), static_cast<char*>(page));
  ::msync(page, 3, MS_SYNC);
  ::munmap(page, 3);
  EXPECT_EQ(content_sent(), project.sh("git hash-object --stdin", "new"));
}

TEST(ProgressBar, PrintsALineNowAndThenWhereStderrIsNoTerminal) {
  testing::internal::CaptureStderr();
  const Deadline start = Clock::now();
  cli::ProgressBar bar("uploading", 2048, start);
  for (const int second : {0, 4, 5, 6}) bar.show(1024, start + std::chrono::seconds(second));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "trimus: uploading: 1 KiB of 2 KiB\n");
}

}  // namespace
}  // namespace trimus::test
