// Results that no honest worker would return.
#include "coordinator/client/apply/branch.h"
#include "coordinator/client/apply/guards.h"
#include "coordinator/client/apply/transaction.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

using layer::Kind;
using testing::HasSubstr;

class ForgedResult : public testing::Test {
 protected:
  ForgedResult() {
    fs::create_directory(tree());
    fs::create_directory(outside());
    start();
  }

  fs::path tree() const { return fs::canonical(scratch_.path()) / "tree"; }
  fs::path outside() const { return scratch_.path() / "outside"; }
  layer::Version content(std::string_view bytes, Kind kind = Kind::file) {
    return {kind, writer_->add(bytes), bytes.size()};
  }

  // What went wrong, or nothing.
  std::string merge(const layer::Manifest& manifest, const std::string& branch = {}) {
    writer_->finish(manifest);
    UniqueFd file = std::move(file_);
    start();
    try {
      const layer::Layer result(std::move(file));
      cli::apply::check_result(result, kMiB);
      cli::apply::LocalFiles local(tree(), layer::Hash::sha1);
      cli::apply::Contents contents({&result}, local);
      const cli::apply::Git git(tree(), bare_environment());
      const cli::apply::Timeline timeline = cli::apply::timeline_of({&result});
      cli::apply::require_outside_repository_data(timeline, tree());
      if (!branch.empty()) {
        cli::apply::make_branch({branch, "1234"}, result.manifest(), contents, git);
      } else {
        carry_out(plan_merge(choose_bases(timeline, 0, local, contents, git), "1234", local, contents, git),
                  local, contents);
      }
      return "";
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }

  std::optional<layer::Writer> writer_;

 private:
  void start() {
    file_ = memory_file("layer", {});
    writer_.emplace(file_.get(), layer::Hash::sha1);
  }

  const TemporaryDirectory scratch_;
  UniqueFd file_;
};

TEST_F(ForgedResult, NoSpellingOfGitOrOfTheParentIsWritten) {
  for (const std::string name : {".git", ".GiT", "GIT~1", ".git.", ".git . ", ".git::$INDEX_ALLOCATION",
                                 "a\\.git", ".g\u200cit", "\ufeff.git", "..", "a/../..", ""}) {
    EXPECT_THAT(merge({.entries = {{name + "/config", content("x")}}}), HasSubstr("the layer's entry"))
        << name;
  }
  EXPECT_TRUE(fs::is_empty(tree()));
  for (const std::string name : {".github", "git", ".git.d", "a.git", "git~10", "é.git"})
    EXPECT_EQ(merge({.entries = {{name + "/config", content("x")}}}), "") << name;
}

TEST_F(ForgedResult, NorIsARepositoryThatLiesUnderAnotherName) {
  must_run({"git", "init", "-q", "--separate-git-dir", tree() / "data", tree()});
  EXPECT_THAT(merge({.entries = {{"data/hooks/pre-commit", content("x")}}}), HasSubstr("where git keeps"));
  EXPECT_EQ(merge({.entries = {{"database", content("x")}}}), "");
}

TEST_F(ForgedResult, AFileBeneathItsOwnLinkStaysInside) {
  EXPECT_EQ(merge({.entries = {{"a", content(outside().native(), Kind::link)}, {"a/file", content("x")}}}),
            "");
  EXPECT_TRUE(fs::is_empty(outside()));
  EXPECT_EQ(read_file(tree() / "a.trimus-1234/file"), "x");
}

TEST_F(ForgedResult, WhatIsFalseMissingOrTooLargeCostsTheWholeResult) {
  const auto beside_good = [&](const layer::Version& bad) {
    return merge({.entries = {{"a", content("good")}, {"b", bad}}});
  };
  const layer::ObjectId id = layer::id_of(layer::Hash::sha1, "true");
  writer_->add(id, "fake");
  EXPECT_THAT(beside_good({Kind::file, id, 4}), HasSubstr("is not what that id names"));
  EXPECT_THAT(beside_good({Kind::file, id, 4}), HasSubstr("lacks the content"));
  EXPECT_THAT(beside_good({Kind::file, id, kGiB}), HasSubstr("over the limit"));
  EXPECT_THAT(beside_good({Kind::submodule, id}), HasSubstr("no workspace can hold"));
  EXPECT_THAT(beside_good(content(std::string("a\0b", 3), Kind::link)), HasSubstr("no link can have"));
  EXPECT_TRUE(fs::is_empty(tree()));
}

TEST_F(ForgedResult, ACommitsAuthorCannotAddAHeader) {
  must_run({"git", "init", "-q", tree()});
  const std::string person = "A <a@example.com> 1 +0000";
  const auto by = [&](const std::string& author) {
    const layer::Tree files{{"a", content("x")}};
    const layer::Commit commit{files[0].version.id, {}, author, person, "Hello\n", files};
    return merge({.entries = files, .commits = {commit}}, "fix");
  };
  EXPECT_THAT(by(person + "\ngpgsig forged"), HasSubstr("is not one line"));
  EXPECT_EQ(by(person), "");
}

}  // namespace
}  // namespace trimus::test
