#include "worker/workspace/conversations.h"

#include <nlohmann/json.hpp>

#include "shared/os/files.h"
#include "tests/support/expectations.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;
using test::eventually;
using testing::HasSubstr;
using Key = Conversations::Key;

class Kept : public testing::Test {
 protected:
  Kept() { restart({.keep_for = 1h, .max_kept_size = 10 * kMiB}); }

  void restart(const WorkspaceConfig& config) { store_.emplace(root_.path(), config, cache_, trash_); }

  Key begin(const CompanyId& company = CompanyId::initial()) {
    Key key{company, RunId::generate()};
    store_->begin(key);
    replace_file(store_->path_of(key) / "file", "content");
    return key;
  }

  bool end_turn(const Key& key, const RunId& run, std::chrono::seconds age = 0s, std::uint64_t size = kMiB) {
    const bool is_kept =
        store_->keep(key, {run, task_, Adapter::claude_sandbox, wall_now() - age, size, "abc"});
    store_->release(key);
    return is_kept;
  }

  Key converse(std::chrono::seconds age = 0s, std::uint64_t size = kMiB) {
    Key key = begin();
    EXPECT_TRUE(end_turn(key, key.first_run, age, size));
    return key;
  }

  std::string refusal(const Key& key, const RunId& previous) {
    try {
      store_->resume(key, previous, wall_now());
      return "(resumed)";
    } catch (const RunRefused& refused) {
      EXPECT_EQ(refused.failure().reason, reason::kConversationUnavailable);
      return refused.what();
    }
  }

  bool exists(const Key& key) const { return fs::exists(store_->path_of(key) / "file"); }

  const TemporaryDirectory root_;
  const TaskId task_ = TaskId::generate();
  Trash trash_{root_.path() / ".trash"};
  Cache cache_{root_.path() / ".cache", kGiB, trash_};
  std::optional<Conversations> store_;
};

TEST_F(Kept, TheOldestMakeRoomOnAFullDiskButOnlyIfThatIsEnough) {
  const Key busy = converse(40s);
  const Key oldest = converse(30s);
  const Key older = converse(20s);
  const Key newest = converse(10s);
  store_->resume(busy, busy.first_run, wall_now());
  const auto make_room = [&](std::uint64_t missing) {
    bool asked = false;
    EXPECT_TRUE(eventually([&] {
      store_->make_room([&] {
        asked = true;
        return missing;
      });
      return asked;
    }));
  };
  make_room(0);
  make_room(3 * kMiB + 1);
  EXPECT_TRUE(exists(oldest));
  make_room(kMiB + 1);
  EXPECT_FALSE(exists(oldest) || exists(older));
  EXPECT_TRUE(exists(busy) && exists(newest));
}

TEST_F(Kept, TheCompanyThatKeepsMostLosesFirst) {
  restart({.max_kept_size = 10 * kMiB});
  const Key oldest = converse(30s, 2 * kMiB);
  const CompanyId other = CompanyId::parse("other");
  const Key first = begin(other);
  EXPECT_TRUE(end_turn(first, first.first_run, 20s, 5 * kMiB));
  const Key second = begin(other);
  EXPECT_TRUE(end_turn(second, second.first_run, 10s, 5 * kMiB));
  EXPECT_FALSE(exists(first));
  EXPECT_TRUE(exists(oldest) && exists(second));

  const Key huge = begin(other);
  EXPECT_FALSE(store_->keep(huge, {huge.first_run, task_, Adapter::claude_sandbox, wall_now(), 9 * kMiB}));
  EXPECT_TRUE(exists(oldest));
}

TEST_F(Kept, TakesOneReplyAtATimeToItsLatestTurnFromItsOwnCompany) {
  const Key key = converse();
  EXPECT_THAT(refusal({CompanyId::parse("other"), key.first_run}, key.first_run), HasSubstr("no longer has"));
  EXPECT_EQ(refusal(key, key.first_run), "(resumed)");
  EXPECT_THAT(refusal(key, key.first_run), HasSubstr("another reply"));

  store_->release(key);  // That reply never began.
  EXPECT_EQ(refusal(key, key.first_run), "(resumed)");
  const RunId second = RunId::generate();
  EXPECT_TRUE(end_turn(key, second));
  EXPECT_THAT(refusal(key, key.first_run), HasSubstr("latest turn, task " + task_.str()));
  EXPECT_EQ(refusal(key, second), "(resumed)");
}

TEST_F(Kept, SurvivesARestartWhichRemovesLeftovers) {
  const Key kept = converse();
  const Key interrupted = begin();
  const Key damaged = converse();
  const Key newer = converse();
  replace_file(store_->path_of(damaged) / "state.json", "{");
  replace_file(store_->path_of(newer) / "state.json", R"({"version": 3})");
  restart({});
  EXPECT_EQ(store_->resume(kept, kept.first_run, wall_now()).base_commit, "abc");
  EXPECT_TRUE(exists(kept));
  EXPECT_FALSE(exists(interrupted));
  EXPECT_FALSE(exists(damaged));
  EXPECT_TRUE(exists(newer));
  EXPECT_TRUE(eventually([&] { return fs::is_empty(root_.path() / ".trash"); }));
}

TEST_F(Kept, RemembersAReplyThatBeganUntilOneEnds) {
  const Key key = converse();
  const TaskId reply = TaskId::generate();
  EXPECT_FALSE(store_->resume(key, key.first_run, wall_now()).unfinished_reply);
  store_->mark_begun(key, reply, {});
  restart({});
  EXPECT_EQ(store_->resume(key, key.first_run, wall_now()).unfinished_reply, reply);
  const RunId next = RunId::generate();
  EXPECT_TRUE(end_turn(key, next));
  restart({});
  EXPECT_FALSE(store_->resume(key, next, wall_now()).unfinished_reply);
}

TEST_F(Kept, ExpiresUnasked) {
  const Key old = converse(1h - 1s);
  const Key recent = converse(30min);
  EXPECT_TRUE(eventually([&] { return !exists(old); }));
  EXPECT_THAT(refusal(old, old.first_run), HasSubstr("1h (workspaces.keep_for)"));
  EXPECT_TRUE(exists(recent));
}

TEST_F(Kept, TheOldestIdleOneMakesRoom) {
  const Key busy = converse(3min, 3 * kMiB);
  const Key older = converse(2min, 3 * kMiB);
  const Key newer = converse(1min, 3 * kMiB);
  EXPECT_EQ(refusal(busy, busy.first_run), "(resumed)");
  const Key newest = converse(0s, 3 * kMiB);
  const Key giant = begin();
  EXPECT_FALSE(end_turn(giant, giant.first_run, 0s, 11 * kMiB));
  for (const Key& key : {busy, newer, newest}) EXPECT_TRUE(exists(key));
  for (const Key& key : {older, giant}) EXPECT_FALSE(exists(key));
}

TEST(WorkspaceSettings, AreReadAsPeopleWriteThem) {
  const auto read = [](const char* text) {
    const Json table = parse_json(text);
    return read_keys(WorkspaceConfig::table(), Field(table, "workspaces"));
  };
  const WorkspaceConfig config = read(R"({"max_size": "2g", "keep_for": "12h"})");
  EXPECT_EQ(config.max_size, 2 * kGiB);
  EXPECT_EQ(config.keep_for, 12h);
  EXPECT_THAT(test::complaint_of([&] { read(R"({"max_size": 10})"); }), HasSubstr("with a unit"));
  EXPECT_THAT(test::complaint_of([&] { read(R"({"keepfor": 1})"); }), HasSubstr("keep_for"));
}

}  // namespace
}  // namespace trimus::worker
