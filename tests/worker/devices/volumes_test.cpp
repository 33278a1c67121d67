#include "worker/devices/volumes.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "shared/os/files.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"
#include "worker/devices/permissions.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {
namespace {

using testing::HasSubstr;

constexpr Account kSandboxUser{65'101, 65'101};

VolumesConfig config_of(const std::string& json) {
  const Json document = parse_json(json);
  return read_volumes(Field(document, "volumes"));
}

uid_t owner_of(const fs::path& path) {
  struct stat file{};
  EXPECT_EQ(::lstat(path.c_str(), &file), 0) << path;
  return file.st_uid;
}

TEST(VolumeConfig, NamesWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"a": "/data"})", "must be a table"},
      {R"({"a": {}})", "volumes.a.path"},
      {R"({"a": {"path": "data"}})", "absolute"},
      {R"({"a": {"path": "/data/.."}})", "whole file system"},
      {R"({"a": {"path": "/proc/1"}})", "/proc"},
      {R"({"../a": {"path": "/data"}})", "a volume's name"},
      {R"({"a": {"path": "/data", "writeable": true}})", R"(did you mean "writable")"},
      {R"({"a": {"path": "/data", "companies": []}})", "must name a company"},
      {R"({"a-b": {"path": "/data"}, "a_b": {"path": "/data"}})", "TRIMUS_VOLUME_A_B"},
      {R"({"Sets": {"path": " /data/ ", "writable": "yes", "companies": "Red, blue"}})", "(accepted)"},
  };
  for (const auto& entry : cases)
    EXPECT_THAT(test::complaint_of([&] { config_of(entry.first); }), HasSubstr(entry.second)) << entry.first;
}

class HostVolumes : public testing::Test {
 protected:
  HostVolumes() {
    for (const char* name : {"state/home/worker", "settings", "tools/bin", "data/inner", "empty"})
      fs::create_directories(at(name));
  }

  fs::path at(const char* name) const { return root_.path() / name; }

  // "offered", or why the volume `v` is not.
  std::string verdict(const VolumeConfig& volume, VolumesConfig others = {}) const {
    others["v"] = volume;
    const Volumes volumes(others, surroundings_);
    return volumes.offered().contains("v") ? "offered" : volumes.findings().back().detail;
  }

  TemporaryDirectory root_;
  const CompanyId red_ = CompanyId::parse("red");
  const CompanyId blue_ = CompanyId::parse("blue");
  VolumeSurroundings surroundings_{.home = at("state/home"),
                                   .secret = {at("settings/worker.toml")},
                                   .trusted = {at("tools/bin")},
                                   .companies = {red_}};
};

TEST_F(HostVolumes, AreWithheldIfTheyAreMissingOrWouldExposeTheWorker) {
  fs::create_directory_symlink(at("state"), at("to-state"));
  fs::create_directory_symlink("/", at("to-root"));
  replace_file(at("file"), "");
  const std::pair<VolumeConfig, const char*> cases[] = {
      {{at("data")}, "offered"},
      {{at("data"), true}, "offered"},
      {{at("absent")}, "cannot be opened"},
      {{at("file")}, "not a directory"},
      {{at("state")}, "TRIMUS_HOME"},
      {{at("state/home/worker")}, "TRIMUS_HOME"},
      {{at("to-state")}, "TRIMUS_HOME"},
      {{at("to-root")}, "whole file system"},
      {{at("settings")}, "worker.toml"},
      {{at("tools")}, "offered"},
      {{at("tools"), true}, "which the worker uses"},
      {{"/usr/share", true}, "change /usr"},
  };
  for (const auto& [volume, expected] : cases)
    EXPECT_THAT(verdict(volume), HasSubstr(expected)) << volume.path;
}

TEST_F(HostVolumes, MayNotLieWhereATaskCouldReplaceThem) {
  fs::create_directory_symlink(at("empty"), at("data/link"));
  const VolumesConfig writable{{"outer", {at("data"), true}}};
  EXPECT_THAT(verdict({at("data/inner")}, writable), HasSubstr("inside the writable volume"));
  EXPECT_THAT(verdict({at("data/link")}, writable), HasSubstr("inside the writable volume"));
  // Neither this path nor its end lies there, but a link on the way does.
  fs::create_directory_symlink("../data/link", at("settings/latest"));
  EXPECT_THAT(verdict({at("settings/latest")}, writable), HasSubstr("inside the writable volume"));
  fs::create_directory_symlink("../empty", at("settings/beside"));
  EXPECT_EQ(verdict({at("settings/beside")}, writable), "offered");
  EXPECT_EQ(verdict({at("data")}, writable), "offered");
  EXPECT_EQ(verdict({at("data/inner"), true}, {{"outer", {at("data")}}}), "offered");
}

TEST_F(HostVolumes, ThatAreReadOnlyHoldNoMountThatATaskCouldMove) {
  SKIP_UNLESS_ROOT();
  ASSERT_EQ(::mount("tmpfs", at("data/inner").c_str(), "tmpfs", 0, "size=1m"), 0);
  EXPECT_THAT(verdict({at("data")}, {{"twin", {at("data"), true}}}), HasSubstr("holds the mount"));
  EXPECT_EQ(verdict({at("data")}, {{"inner", {at("data/inner"), true}}}), "offered");
  EXPECT_EQ(verdict({at("data"), true}), "offered");
  ::umount2(at("data/inner").c_str(), MNT_DETACH);
}

TEST_F(HostVolumes, HoldNoPipeUnlessTasksCouldHaveMadeIt) {
  ASSERT_EQ(::mkfifo(at("data/inner/pipe").c_str(), 0600), 0);
  EXPECT_THAT(verdict({at("data")}), HasSubstr("socket or pipe"));
  EXPECT_EQ(verdict({at("data"), true}), "offered");
}

TEST_F(HostVolumes, GoOnlyToTheCompaniesNamedOnASharedWorker) {
  surroundings_.companies = {red_, blue_};
  const Volumes volumes({{"all", {.path = at("data"), .for_all_companies = true}},
                         {"reds", {.path = at("data"), .companies = {red_, CompanyId::parse("green")}}},
                         {"unsaid", {at("data")}}},
                        surroundings_);
  EXPECT_EQ(volumes.offered(),
            (std::map<std::string, VolumeGrant>{{"all", {false, {red_, blue_}}}, {"reds", {false, {red_}}}}));
}

TEST_F(HostVolumes, AreExaminedAgainForEachRun) {
  fs::create_directory_symlink(at("data"), at("current"));
  const Volumes volumes({{"v", {at("current")}}}, surroundings_);
  EXPECT_EQ(volumes.open("v"), fs::canonical(at("data")));
  fs::remove(at("current"));
  fs::create_directory_symlink(at("state"), at("current"));
  EXPECT_THROW(volumes.open("v"), RunRefused);
}

TEST_F(HostVolumes, OfRootAreGivenAwayOnlyWhileEmpty) {
  SKIP_UNLESS_ROOT();
  surroundings_.account = kSandboxUser;
  for (const char* name : {"data", "empty"}) fs::permissions(at(name), fs::perms::owner_all);
  EXPECT_THAT(verdict({at("data"), true}), HasSubstr("cannot be written by uid 65101"));
  EXPECT_THAT(verdict({at("data")}), HasSubstr("cannot be read by uid 65101"));
  const Volumes volumes({{"v", {at("empty"), true}}}, surroundings_);
  EXPECT_EQ(owner_of(at("empty")), 0U);
  EXPECT_EQ(owner_of(volumes.open("v")), kSandboxUser.user);
}

TEST_F(HostVolumes, OfTheFormerAccountAreTakenOverUnlessOthersUseThem) {
  SKIP_UNLESS_ROOT();
  constexpr Account kFormer{65'102, 65'102};
  constexpr gid_t kTeam = 65'103;
  surroundings_.account = kSandboxUser;
  replace_file(at("data/inner/file"), "");
  fs::create_directory_symlink(at("empty"), at("data/link"));
  for (const char* name : {"data", "data/inner/file", "data/link", "empty"})
    ASSERT_EQ(::lchown(at(name).c_str(), kFormer.user, kTeam), 0);
  fs::permissions(at("data"), fs::perms{02770});
  fs::permissions(at("empty"), fs::perms::all);
  EXPECT_THAT(verdict({at("data"), true}), HasSubstr("cannot be written"));

  surroundings_.former_account = kFormer;
  const Volumes volumes({{"own", {at("data"), true}}, {"shared", {at("empty"), true}}}, surroundings_);
  EXPECT_EQ(owner_of(at("data")), kFormer.user);
  EXPECT_EQ(owner_of(volumes.open("own") / "inner/file"), kSandboxUser.user);
  EXPECT_EQ(owner_of(volumes.open("shared")), kFormer.user);
  EXPECT_EQ(owner_of(at("data/inner")), 0U);
  struct stat root{};
  ASSERT_EQ(::stat(at("data").c_str(), &root), 0);
  EXPECT_EQ(std::tuple(root.st_uid, root.st_gid, root.st_mode & ALLPERMS),
            std::tuple(kSandboxUser.user, kTeam, 02770U));
}

TEST_F(HostVolumes, HandOverOnlyWhatIsNewAndFollowNoLink) {
  SKIP_UNLESS_ROOT();
  replace_file(at("data/old"), "");
  const timespec written = file_clock_now();
  ASSERT_TRUE(test::eventually([&] { return file_clock_now().tv_sec > written.tv_sec + 1; }));
  const timespec began = file_clock_now();
  for (const char* name : {"data/inner/new", "empty/outside", "empty/linked"}) replace_file(at(name), "");
  fs::rename(at("data/old"), at("data/moved"));
  fs::create_directory_symlink(at("empty"), at("data/link"));
  fs::create_hard_link(at("empty/linked"), at("data/linked"));

  hand_over_new_files(at("data"), began, kSandboxUser);
  EXPECT_EQ(owner_of(at("data/inner/new")), kSandboxUser.user);
  for (const char* name : {"data/moved", "data/inner", "empty", "empty/outside", "empty/linked"})
    EXPECT_EQ(owner_of(at(name)), 0U) << name;
}

}  // namespace
}  // namespace trimus::worker
