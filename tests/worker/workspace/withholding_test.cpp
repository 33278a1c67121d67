#include "tests/support/expectations.h"
#include "tests/worker/workspace/finished_run.h"

namespace trimus::worker {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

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
    {"NamesAndLinks", ":", "mkdir $T; touch $T/x; ln -sfn $T link", "link [redacted]/x",
     "test ! -e $T -a $(readlink link) = a.txt"},
    {"EmptyDirectory", ":", "mkdir -p d/$T", "d/[redacted]", "test ! -e d"},
    {"Compressed", ":", "echo $T | gzip >new.gz; echo x | gzip >clean.gz", "new.gz", "test -f clean.gz"},
    {"Ignored", ":", "echo $T >debug.log", "", ":"},
    {"Renamed", ":", "mv a.txt b.txt; echo token=$T >>b.txt; mv src/main.c src/moved.c", "a.txt b.txt",
     "test -f a.txt -a ! -e b.txt -a -f src/moved.c -a ! -e src/main.c"},
    {"RenamedToIt", ":", "mv a.txt $T", "a.txt [redacted]", "test -f a.txt"},
    {"MovedOverAnother", ":", "mv src/main.c a.txt; echo $T >>a.txt", "a.txt src/main.c",
     "test -f src/main.c -a $(cat a.txt) = one"},
    {"MovedIntoADirectoryOfItsName", ":",
     "mv a.txt x; mkdir a.txt; mv x a.txt; echo $T >>a.txt/x; echo y >a.txt/y", "a.txt a.txt/x a.txt/y",
     "test $(cat a.txt) = one"},
    {"AlreadyThere", "echo $T | tee edited >copied; (seq 9; echo $T) >moved; mkdir $T; touch $T/old",
     "echo again $T >>edited; mv moved renamed; touch $T/new; cp copied copy", "copy",
     "grep -q again edited; test -f renamed -a ! -e moved -a -f $T/new -a ! -e copy"},
};

class Secrets : public testing::TestWithParam<Spill> {};

TEST_P(Secrets, AreWithheldAndLeftAsTheyAreWhileTheRestApplies) {
  FinishedRun run(kFirstFiles + "; " + GetParam().base);
  run.in("files", std::string("echo edited >dos.txt; ") + GetParam().run + "; cp -a . ../left");
  const Delivery delivery = run.collect();
  EXPECT_EQ(delivery.missing_paths(), GetParam().withheld);
  run.apply(delivery);
  run.in("home", std::string("grep -q edited dos.txt; ") + GetParam().check);
  run.in(".", "diff -r --no-dereference files left");
  for (const layer::Entry& entry : delivery.changes->manifest().entries) {
    if (entry.version.kind != layer::Kind::directory) continue;
    EXPECT_THAT(entry.path, Not(HasSubstr(kRunsToken)));
  }
}

INSTANTIATE_TEST_SUITE_P(, Secrets, testing::ValuesIn(kSpills), testing::PrintToStringParamName());

struct CommitCase {
  const char* name;
  std::vector<const char*> commits;
  const char* why;  // Empty if they are delivered.
  std::string layer::Commit::* field_with_secret = nullptr;
};

std::ostream& operator<<(std::ostream& stream, const CommitCase& made) { return stream << made.name; }

const CommitCase kCommitCases[] = {
    {"Clean", {"echo two >a.txt; echo x | gzip >x.gz", "mv src/main.c m; ln -s m n; rm x.gz"}, ""},
    {"AddedAndRemoved", {"echo $T >env", "rm env"}, "has \"env\", and it holds a secret"},
    {"Compressed", {"echo $T | gzip >env.gz"}, "it holds a secret"},
    {"InALink", {"ln -s $T to"}, "it holds a secret"},
    {"InAPath", {"touch $T"}, "has \"[redacted]\", and its name holds a secret"},
    {"Unsearchable", {R"(printf '7z\274\257\047\034' >x.7z)"}, "cannot be searched"},
    {"InTheMessage", {":"}, "the message of commit", &layer::Commit::message},
    {"InTheAuthor", {":"}, "the author or committer", &layer::Commit::author},
    {"InTheCommitter", {":"}, "the author or committer", &layer::Commit::committer},
    {"AlreadyThere", {"echo more >>given", "mv given moved; echo end >>moved", "echo again >>moved"}, ""},
    {"Copied", {"cp given copy"}, "has \"copy\""},
    {"TooLarge", {"head -c 600K /dev/urandom >big", "rm big"}, "workspaces.max_result_size"},
    {"OfFilesThatAreDelivered", {"cp ../files/large ."}, ""},
};

class Commits : public testing::TestWithParam<CommitCase> {};

TEST_P(Commits, AreDeliveredAllOrNoneAndNeverCostAFile) {
  FinishedRun run(kFirstFiles + "; (seq 9; echo $T) >given");
  run.in("files", "echo edited >dos.txt; head -c 600K /dev/urandom >large");
  std::vector<layer::Commit> made;
  for (const char* script : GetParam().commits) {
    layer::Commit& commit = run.commit(script);
    if (GetParam().field_with_secret != nullptr) commit.*GetParam().field_with_secret += kRunsToken;
    made.push_back(commit);
  }
  const Delivery delivery = run.collect();
  EXPECT_EQ(delivery.changes->manifest().entries.size(), 2U);
  const bool is_whole = *GetParam().why == '\0';
  EXPECT_EQ(delivery.collected.is_whole, is_whole);
  EXPECT_TRUE(delivery.changes->manifest().commits == (is_whole ? made : std::vector<layer::Commit>()));
  ASSERT_EQ(delivery.omissions.size(), is_whole ? 0U : 1U);
  if (is_whole) return;
  EXPECT_EQ(delivery.omissions[0].part, Omission::Part::commits);
  EXPECT_THAT(delivery.omissions[0].message,
              AllOf(HasSubstr(GetParam().why), Not(HasSubstr(kRunsToken)), Not(HasSubstr("TOKEN"))));
  EXPECT_LT(delivery.changes->content_size(), 601 * kKiB);
}

INSTANTIATE_TEST_SUITE_P(, Commits, testing::ValuesIn(kCommitCases), testing::PrintToStringParamName());

TEST(WithoutSecrets, NothingIsWithheld) {
  FinishedRun run(kFirstFiles);
  run.has_secret = false;
  run.artifact_patterns = {"*.7z"};
  const std::string script = R"(echo $T >new; printf '7z\274\257\047\034' >x.7z)";
  run.in("files", script);
  run.commit(script);
  const Delivery delivery = run.collect();
  EXPECT_THAT(delivery.omissions, IsEmpty());
  EXPECT_THAT(delivery.artifacts, ElementsAre("x.7z"));
  EXPECT_EQ(delivery.changes->manifest().commits.size(), 1U);
}

}  // namespace
}  // namespace trimus::worker
