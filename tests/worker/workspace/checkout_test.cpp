#include <fcntl.h>
#include <fmt/core.h>
#include <sys/xattr.h>

#include <future>

#include "shared/base/invalid_input.h"
#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "shared/text/units.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"
#include "tests/support/seeded_dice.h"
#include "worker/workspace/cache/checkouts.h"
#include "worker/workspace/cache/git_directory.h"
#include "worker/workspace/cache/layer_packs.h"

namespace trimus::worker {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

const CompanyId kOurs = CompanyId::initial();
const CompanyId kTheirs = CompanyId::parse("other");

void never_stop() {}

class WarmCheckout : public testing::Test {
 protected:
  std::string in(const fs::path& directory, const std::string& script) const {
    return test::must_run({"sh", "-ec", "cd \"$0\"; " + script, directory});
  }

  // All that a run could notice, but for inode numbers and change times.
  std::string picture(const fs::path& directory, bool with_times = true) const {
    return in(directory, fmt::format("find . -mindepth 1 -printf '%p %y %m %l {}\\n' | sort; "
                                     "find . -type f -links 1 -exec cksum {{}} + | sort",
                                     with_times ? "%T@" : ""));
  }

  Source source_made_by(const std::string& script, layer::Hash hash = layer::Hash::sha1) {
    const TemporaryDirectory made(root_.path());
    in(made.path(), "mkdir tree; cd tree; " + script + "; tar cf ../tar .");
    const auto convert = [&](int out) {
      convert_archive(open_file(made.path() / "tar", O_RDONLY).get(), out, hash, kGiB, never_stop);
    };
    return {{StoredLayer::obtain(cache_, kOurs, to_hex(random_bytes(8)), kGiB, convert, never_stop)}};
  }

  void sync(const Source& source) {
    make_private_directory(files_);
    checkout_.sync(files_, source.tree(), source.opened(), std::nullopt, never_stop);
  }

  std::string cold_picture(const Source& source) const {
    const TemporaryDirectory cold(root_.path());
    Checkout().sync(cold.path(), source.tree(), source.opened(), std::nullopt, never_stop);
    return picture(cold.path());
  }

  Survey survey(const Source& source) {
    return checkout_.survey(files_, source.tree(), {}, tracked_, never_stop);
  }

  std::vector<std::string> changed(const Source& source) {
    std::vector<std::string> paths;
    for (const Scanned& entry : survey(source).entries) {
      if (!entry.is_directory() && !entry.is_ignored && checkout_.version_of(entry)->id.empty())
        paths.push_back(entry.path);
    }
    return paths;
  }

  // Not /tmp, which may be a tmpfs.
  const TemporaryDirectory root_{"/var/tmp"};
  const fs::path files_ = root_.path() / "files";
  const fs::path kept_ = root_.path() / "kept";
  Trash trash_{root_.path() / "trash"};
  Cache cache_{root_.path() / "cache", kGiB, trash_};
  Checkout checkout_;
  std::set<std::string> tracked_;
};

std::string random_edits(test::SeededDice& dice, int count) {
  const auto path = [&] {
    std::string text = dice.pick({"a", "b", "a.x"});
    while (dice.one_in(2)) text += std::string("/") + dice.pick({"a", "b", "a.x"});
    return text;
  };
  std::string script = "{ :";
  for (int edit = 0; edit < count; ++edit) {
    script += fmt::format(
        fmt::runtime(dice.pick({"; mkdir -p {0}", "; mkdir -p {0}; echo {2} >{0}/a", "; echo {2} >>{0}",
                                "; rm -rf {0}", "; mv -T {0} {1}", "; chmod 700 {0}",
                                "; ln -sT nowhere{2} {0}", "; touch -c {0}", "; rm -rf {0}; mkdir {0}",
                                "; mv -T {0} swap; mv -T {1} {0}; mv -T swap {1}"})),
        path(), path(), dice.below(10));
  }
  return script + "; } 2>/dev/null || :";
}

TEST_F(WarmCheckout, IsLikeANewOneWhateverRanInItAndGivesAReplyItsWorkBack) {
  test::SeededDice dice(17);
  for (int round = 0; round < 40; ++round) {
    const Source first = source_made_by(random_edits(dice, 25));
    const Source other = source_made_by(random_edits(dice, 25));
    const std::string edits = random_edits(dice, 8);
    SCOPED_TRACE(edits);
    sync(first);
    ASSERT_TRUE(checkout_.is_reusable());
    ASSERT_EQ(picture(files_), cold_picture(first));
    in(files_, edits);
    const std::string work = picture(files_, false);
    ASSERT_TRUE(checkout_.strip(files_, survey(first), kept_));

    sync(other);
    ASSERT_EQ(picture(files_), cold_picture(other));
    sync(first);
    Checkout::restore(files_, kept_);
    ASSERT_EQ(picture(files_, false), work);
    ASSERT_TRUE(checkout_.strip(files_, survey(first), kept_));
    remove_tree(kept_);
  }
}

TEST_F(WarmCheckout, WritesOnlyWhatDiffers) {
  sync(source_made_by("echo same >same; echo one >changed; touch -d @1000 same"));
  const std::string stamp = in(files_, "stat -c '%i %z' same");
  sync(source_made_by("echo same >same; echo two >changed; touch -d @1000 same"));
  EXPECT_EQ(in(files_, "stat -c '%i %z' same; cat changed"), stamp + "two\n");
}

TEST_F(WarmCheckout, SeesAChangeThatKeepsTheSizeAndForgesTheTime) {
  const Source source = source_made_by("echo one >forged; echo one >untouched");
  sync(source);
  EXPECT_THAT(changed(source), IsEmpty());
  in(files_, "echo two >forged; touch -r untouched forged");
  EXPECT_THAT(changed(source), ElementsAre("forged"));
}

TEST_F(WarmCheckout, KeepsNoAttributeThatARunSet) {
  const Source source = source_made_by("mkdir dir; echo one >dir/inner; echo one >file");
  const auto mark = [&](const char* path) {
    ASSERT_EQ(::setxattr((files_ / path).c_str(), "user.note", "x", 1, 0), 0);
  };
  sync(source);
  mark("dir");
  mark("file");
  ASSERT_TRUE(checkout_.strip(files_, survey(source), kept_));
  sync(source);
  for (const char* path : {"dir", "file"})
    EXPECT_LT(::getxattr((files_ / path).c_str(), "user.note", nullptr, 0), 0) << path;
  mark(".");
  EXPECT_FALSE(checkout_.strip(files_, survey(source), root_.path() / "kept-again"));
}

TEST_F(WarmCheckout, TakesNoContentUnderTheIdOfAnother) {
  const layer::Version good{layer::Kind::file, layer::id_of(layer::Hash::sha1, "good"), 4};
  const auto forge = [&](int out) {
    layer::Writer writer(out, layer::Hash::sha1);
    writer.add(good.id, "EVIL");
    writer.finish({.entries = {{"run.sh", good}}});
  };
  EXPECT_THROW(sync({{StoredLayer::obtain(cache_, kOurs, "forged", kGiB, forge, never_stop)}}), InvalidInput);
  EXPECT_FALSE(checkout_.is_reusable());
}

TEST_F(WarmCheckout, BoundsTheMemoryThatSmallInputsCanTake) {
  const Source source = source_made_by("echo one >file");
  sync(source);
  in(files_, "yes a | head -c 100000 >rules; mkdir 0; ln rules 0/.gitignore");
  EXPECT_THAT(changed(source), ElementsAre("0/.gitignore", "rules"));
  in(files_, "for n in $(seq 30); do mkdir $n; ln rules $n/.gitignore; done");
  EXPECT_THROW(survey(source), Oversize);

  std::string deep;
  while (deep.size() < 4000) deep += "/a";
  layer::Tree tree;
  for (int top = 0; top < 100; ++top) tree.push_back({std::to_string(top) + deep, {layer::Kind::directory}});
  EXPECT_THROW(layer::make_whole(tree), InvalidInput);
}

TEST_F(WarmCheckout, TrustsNoTimeOnTmpfs) {
  const Source source = source_made_by("echo one >file");
  const TemporaryDirectory memory("/dev/shm");
  checkout_.sync(memory.path(), source.tree(), source.opened(), std::nullopt, never_stop);
  EXPECT_FALSE(checkout_.is_reusable());
  const Survey found = checkout_.survey(memory.path(), source.tree(), {}, tracked_, never_stop);
  EXPECT_TRUE(checkout_.version_of(found.entries.at(0))->id.empty());
}

TEST_F(WarmCheckout, FollowsAFileToAnIgnoredNameButTakesNoNewFileForIt) {
  const Source source =
      source_made_by("printf '*.log\\nbuild/\\n' >.gitignore; for f in a b c d; do echo $f >$f; done");
  sync(source);
  in(files_, "mv a a.log; mkdir build; mv b build/b; mv c c.log; echo more >>c.log; rm d; echo new >new.log");
  EXPECT_THAT(changed(source), ElementsAre("a.log", "build/b", "c.log"));
}

TEST_F(WarmCheckout, ServesOnlyItsOwnerAndOnlyATreeThatIsLikeIt) {
  const Source source = source_made_by("echo one >a; echo two >b");
  Checkouts checkouts(cache_);
  const Checkouts::Owner owner{kOurs, "ann"};
  sync(source);
  checkouts.give_back(owner, std::move(checkout_), files_, source.layers);
  const auto entries_for = [&](const Checkouts::Owner& asker, const Source& wanted) {
    return checkouts.take(asker, wanted.tree(), root_.path() / to_hex(random_bytes(8))).entry_count();
  };
  EXPECT_EQ(entries_for({kOurs, "bob"}, source), 0U);
  EXPECT_EQ(entries_for({kTheirs, "ann"}, source), 0U);
  EXPECT_EQ(entries_for({kOurs, "ann", false}, source), 0U);
  EXPECT_EQ(entries_for(owner, source_made_by("echo else >c; echo else >d")), 0U);
  EXPECT_EQ(entries_for(owner, source), 2U);
  EXPECT_EQ(entries_for(owner, source), 0U);
}

TEST_F(WarmCheckout, HasARepositoryThatGitFindsWholeAndFresh) {
  for (const layer::Hash hash : {layer::Hash::sha1, layer::Hash::sha256}) {
    const Source source = source_made_by(
        "mkdir -p a/b empty; echo 1 >a.c; echo 1 >a/b/same; : >a/nothing; ln -s a.c a0; echo x >'odd "
        "\"name'; "
        "head -c 3000000 /dev/urandom >big; chmod +x big",
        hash);
    const fs::path objects = root_.path() / "objects";
    sync(source);
    link_packs(source, source.tree(), objects, never_stop);
    const layer::ObjectId head = write_git_directory({files_, checkout_, hash, {objects}}, source.tree());
    EXPECT_EQ(in(files_,
                 "git diff-index HEAD; git fsck --strict --full 2>&1; git rev-parse HEAD; git show :big | "
                 "cmp - big"),
              head.hex() + "\n");
    // Git's own tree of the same files, made with no help from the index.
    EXPECT_EQ(in(files_, "git write-tree"), in(files_, "rm .git/index; git add -A; git write-tree"));
    remove_tree(files_ / ".git");
  }
}

class Caching : public WarmCheckout {
 protected:
  Cache::Hold add(const CompanyId& company, const std::string& name, std::uint64_t size = kMiB) {
    return cache_.obtain(
        company, name, [&](Cache::Item& item) { replace_file(item.path / "data", random_bytes(size)); },
        never_stop);
  }
};

TEST_F(Caching, BuildsOnceForCallersThatComeTogetherAndAgainAfterAFailure) {
  EXPECT_THROW(
      cache_.obtain(kOurs, "item", [](Cache::Item&) { throw InvalidInput("no"); }, never_stop), InvalidInput);
  std::atomic<bool> is_awaited = false;
  std::future<Cache::Hold> second;
  const Cache::Hold first = cache_.obtain(
      kOurs, "item",
      [&](Cache::Item&) {
        second = std::async(std::launch::async, [&] {
          return cache_.obtain(
              kOurs, "item", [](Cache::Item&) { ADD_FAILURE() << "built twice"; },
              [&] { is_awaited = true; });
        });
        EXPECT_TRUE(test::eventually([&] { return is_awaited.load(); }));
      },
      never_stop);
  EXPECT_EQ(second.get(), first);
}

TEST_F(Caching, EvictsByUseFromTheCompanyThatHoldsMostAndNothingThatIsHeld) {
  add(kTheirs, "oldest");
  const Cache::Hold held = add(kOurs, "held");
  add(kOurs, "used");
  add(kOurs, "unused");
  cache_.find(kOurs, "used");
  cache_.trim(3 * kMiB + kMiB / 2);
  EXPECT_FALSE(cache_.find(kOurs, "unused"));
  EXPECT_TRUE(cache_.find(kOurs, "used") && cache_.find(kTheirs, "oldest"));
  cache_.trim(0);
  EXPECT_THAT(cache_.sizes(), ElementsAre(testing::Pair(kOurs, held->size.load())));
}

TEST_F(Caching, OutlastsTheWorkerButForWhatWasUnfinishedOrWrittenBeforeAReboot) {
  add(kOurs, "finished");
  replace_file(add(kOurs, "earlier-boot")->path / ".ready", "1 another-boot");
  fs::remove(add(kOurs, "unfinished")->path / ".ready");
  Cache later(root_.path() / "cache", kGiB, trash_);
  later.drop_if_rebooted();
  EXPECT_GE(later.find(kOurs, "finished")->size, kMiB);
  EXPECT_FALSE(later.find(kOurs, "earlier-boot") || later.find(kOurs, "unfinished"));
}

}  // namespace
}  // namespace trimus::worker
