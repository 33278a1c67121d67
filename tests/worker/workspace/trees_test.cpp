#include "worker/workspace/cache/trees.h"

#include "shared/os/files.h"
#include "shared/text/units.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"

namespace trimus::worker {
namespace {

using test::must_run;
using testing::HasSubstr;
using testing::ThrowsMessage;

const Checkpoint kGoOn = [] {};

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

}  // namespace
}  // namespace trimus::worker
