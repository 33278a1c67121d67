#include "tests/support/expectations.h"
#include "tests/worker/workspace/finished_run.h"

namespace trimus::worker {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;
using testing::UnorderedElementsAreArray;

constexpr Omission::Part kArtifacts = Omission::Part::artifacts;

TEST(ArtifactPatterns, MatchFilesAndEmptyDirectoriesAndFollowNoLinks) {
  FinishedRun run(kFirstFiles);
  run.in("files",
         R"(mkdir -p out/a/b out/cache/empty .git; touch out/1.xml out/a/b/2.xml out/a/3.txt out/.hidden
                     touch .git/HEAD; mkfifo out/pipe.xml; ln -s ../host up; chmod 0 out/1.xml out/a)");
  const struct {
    const char* pattern;
    std::vector<std::string> paths;
  } cases[] = {
      {"out/*.xml", {"out/1.xml"}},
      {"**/*.xml", {"out/1.xml", "out/a/b/2.xml"}},
      {"out/**/b/?.[x]ml", {"out/a/b/2.xml"}},
      {"out/", {"out/1.xml", "out/a/b/2.xml", "out/a/3.txt", "out/.hidden", "out/cache/empty/"}},
      {"out/a/**", {"out/a/b/2.xml", "out/a/3.txt"}},
      {"out/cache", {"out/cache/empty/"}},
      {"up", {"up"}},
      {"up/*", {}},
      {"**/HEAD", {}},
  };
  for (const auto& c : cases) {
    run.artifact_patterns = {c.pattern};
    const Delivery delivery = run.collect();
    EXPECT_THAT(delivery.artifacts, UnorderedElementsAreArray(c.paths)) << c.pattern;
    EXPECT_EQ(delivery.log.find("no file matches") != std::string::npos, c.paths.empty()) << c.pattern;
  }
}

TEST(ArtifactFiles, StayOutOfThePatchUnlessTheyWereSentOrAreTracked) {
  FinishedRun run(kFirstFiles);
  run.artifact_patterns = {"dist", "*.txt"};
  run.tracked = {"added.txt"};
  run.in("files",
         "mkdir -p dist/empty; head -c 900K /dev/urandom >dist/model; echo x | tee a.txt added.txt new.txt");
  const Delivery delivery = run.collect();
  EXPECT_THAT(delivery.omissions, IsEmpty());
  EXPECT_THAT(delivery.artifacts,
              ElementsAre("a.txt", "added.txt", "dist/empty/", "dist/model", "dos.txt", "new.txt"));
  EXPECT_THAT(delivery.changes->manifest().entries,
              ElementsAre(testing::Field(&layer::Entry::path, "a.txt"),
                          testing::Field(&layer::Entry::path, "added.txt")));
  run.apply(delivery);
}

TEST(ArtifactFiles, ThatAreTooLargeDoNotCostTheOthers) {
  FinishedRun run("echo '*' >.gitignore");
  run.artifact_patterns = {"[a-z]"};
  run.in("files", "truncate -s 1T a; truncate -s 700K b; truncate -s 600K c; echo x >d");
  run.in("outbox", "mkdir files; truncate -s 2M files/e; echo x >files/f");
  const Delivery delivery = run.collect();
  EXPECT_THAT(delivery.artifacts, ElementsAre("c", "d", "f"));
  EXPECT_THAT(delivery.missing(kArtifacts), ElementsAre("size_limit a", "size_limit b", "size_limit e"));
}

TEST(ArtifactFiles, FitTheLimitAlsoAsAnArchive) {
  FinishedRun run("echo '*' >.gitignore");
  run.artifact_patterns = {"[a-z]"};
  run.in("files", "head -c 1048570 /dev/urandom >a; echo x >b");
  EXPECT_THAT(run.collect().artifacts, ElementsAre("b"));
  run.in("files", "head -c 1048570 /dev/zero >a");
  EXPECT_THAT(run.collect().artifacts, ElementsAre("a", "b"));
}

TEST(ArtifactFiles, GiveWayToTheOutboxAndThenStayInThePatch) {
  FinishedRun run(":");
  run.artifact_patterns = {"*"};
  run.in("files", "mkdir out hollow; echo mine | tee same blocked out/f");
  run.in("outbox", "mkdir -p files/blocked files/out files/empty; cd files; touch same blocked/x hollow");
  const Delivery delivery = run.collect();
  EXPECT_THAT(delivery.artifacts, UnorderedElementsAre("out/f", "same", "blocked/x", "hollow", "empty/"));
  EXPECT_THAT(delivery.missing(kArtifacts), ElementsAre("unsupported blocked"));
  EXPECT_THAT(delivery.patch, AllOf(HasSubstr("b/same"), HasSubstr("b/blocked"), Not(HasSubstr("out/f"))));
}

TEST(ArtifactFiles, AreWithheldIfTheyNewlyHoldASecret) {
  FinishedRun run("echo $T >given; echo $T | gzip >given.gz");
  run.artifact_patterns = {"*"};
  run.in("files", "echo more >>given; cp given copy; mkdir dir-$T; echo x >clean");
  run.in("outbox", "mkdir files; echo $T >files/sent");
  const Delivery delivery = run.collect();
  EXPECT_THAT(delivery.artifacts, ElementsAre("clean", "given", "given.gz"));
  EXPECT_THAT(delivery.missing(kArtifacts),
              ElementsAre("secret copy", "secret dir-[redacted]", "secret sent"));
  EXPECT_THAT(delivery.missing(), ElementsAre("secret copy", "secret dir-[redacted]"));
}

}  // namespace
}  // namespace trimus::worker
