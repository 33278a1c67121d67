// An image's layers, as builders write them and as an attacker would.
#include <fmt/core.h>

#include "shared/archive/archive.h"
#include "shared/os/files.h"
#include "shared/text/units.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"
#include "worker/images/image_root.h"
#include "worker/images/image_tree.h"
#include "worker/images/unpacked_image.h"

namespace trimus::worker {
namespace {

using testing::HasSubstr;

// Each line of stdin is KIND NAME [CONTENT OR TARGET].
constexpr const char* kWriteLayer = R"(
import io, sys, tarfile as t
kinds = dict(file=t.REGTYPE, setuid=t.REGTYPE, dir=t.DIRTYPE, link=t.SYMTYPE, hard=t.LNKTYPE, device=t.CHRTYPE)
with t.open(sys.argv[1], "w:gz") as tar:
    for kind, name, text, *_ in (line.split() + [""] for line in sys.stdin):
        entry = t.TarInfo(name)
        entry.type, entry.mode = kinds[kind], 0o4711 if kind == "setuid" else 0o600
        if entry.isreg(): entry.size = len(text)
        else: entry.linkname = text
        tar.addfile(entry, io.BytesIO(text.encode()))
)";

class Layers : public testing::Test {
 protected:
  Layers() {
    fs::create_directory(outside_);
    replace_file(outside_ / "victim", "safe");
  }

  void unpack(const std::vector<std::string>& layers, std::uint64_t max_size = kMiB) const {
    std::vector<fs::path> files;
    for (const std::string& lines : layers) {
      files.push_back(scratch_.path() / std::to_string(files.size()));
      test::must_run({"python3", "-c", kWriteLayer, files.back()}, lines);
    }
    fs::remove_all(root_);
    unpack_layers(files, root_, max_size, [] {});
  }

  static std::string listing(const fs::path& directory) {
    return test::must_run(
        {"sh", "-c", "find \"$0\" -mindepth 1 -printf '%P:%y%m\\n' | LC_ALL=C sort | xargs", directory});
  }

  const TemporaryDirectory scratch_;
  const fs::path root_ = scratch_.path() / "root";
  const fs::path outside_ = scratch_.path() / "outside";
};

TEST_F(Layers, LaterOnesReplaceAndRemove) {
  unpack({"file a old\nfile gone x\nfile d/lower x\nhard same a\ndir becomes\nfile becomes/inner",
          "file a new\nfile .wh.gone\nfile d/upper x\nfile d/.wh..wh..opq\nlink becomes a"});
  EXPECT_EQ(listing(root_), "a:f644 becomes:l777 d/upper:f644 d:d755 same:f644\n");
  EXPECT_EQ(read_file(root_ / "a") + read_file(root_ / "same"), "newold");
}

TEST_F(Layers, LeaveNoSetuidFileAndNoDevice) {
  unpack({"setuid su x\ndevice null"});
  EXPECT_EQ(listing(root_), "su:f755\n");
}

TEST_F(Layers, NothingReachesOutside) {
  const std::string out = outside_;
  for (const std::string& target : {out, std::string("../outside"), "/../../.." + out}) {
    for (const char* attack : {"file way/victim x", "file way/.wh.victim", "file way/.wh..wh..opq",
                               "file way x", "link way/victim x"}) {
      unpack({"link way " + target, attack});
      EXPECT_EQ(listing(outside_), "victim:f600\n") << target << attack;
      EXPECT_EQ(read_file(outside_ / "victim"), "safe");
    }
    EXPECT_THAT(test::complaint_of([&] { unpack({"link way " + target, "hard copy way/victim"}); }),
                HasSubstr("does not have"));
  }
  for (const char* attack : {"file ../outside/victim x", "hard copy ../outside/victim"})
    EXPECT_THAT(test::complaint_of([&] { unpack({attack}); }), HasSubstr("leads out")) << attack;
  EXPECT_THAT(test::complaint_of([&] { unpack({"file .wh..."}); }), HasSubstr("removes no name"));
  EXPECT_THAT(test::complaint_of([&] { unpack({"link a b\nlink b a\nfile a/c x"}); }),
              HasSubstr("loop of links"));
}

TEST_F(Layers, WhatALaterOneRemovesStillCountsAgainstTheSize) {
  const std::string large = "file a " + std::string(600 * kKiB, 'x');
  unpack({large});
  EXPECT_THROW(unpack({large, "file .wh.a", large}), archive::TooLarge);
}

TEST_F(Layers, TheImageCannotKeepItsOwnSettingsForTheSandbox) {
  unpack({"file etc/claude-code/managed-settings.json {}\nlink etc/hosts " + (outside_ / "victim").native()});
  UnpackedImage::create("", scratch_.path(), {});
  EXPECT_FALSE(fs::exists(root_ / "etc/claude-code"));
  EXPECT_THAT(read_file(root_ / "etc/hosts"), HasSubstr("localhost"));
  EXPECT_EQ(read_file(outside_ / "victim"), "safe");
  unpack({"file own/hosts x\nlink etc /proc/self/root/own"});
  EXPECT_THAT(test::complaint_of([&] { UnpackedImage::create("", scratch_.path(), {}); }),
              HasSubstr("must be a directory"));
}

TEST_F(Layers, NoLinkOfTheImageLiesOnTheWayToAMount) {
  unpack({fmt::format("link home {0}\nlink workspace {0}\nlink tmp {0}\nlink bin usr/bin\nfile usr/bin/sh x",
                      outside_.native())});
  const ImageRoot layout = lay_out_image(root_, {{outside_, "/home/sandbox"}, {outside_, "/workspace"}});
  EXPECT_THAT(layout.links, testing::ElementsAre(testing::Pair("/bin", "usr/bin")));
  EXPECT_THAT(layout.mounts, testing::ElementsAre(Mount{root_ / "usr", "/usr"}));
}

}  // namespace
}  // namespace trimus::worker
