#include <optional>

#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "tests/e2e/local_tasks.h"
#include "tests/support/machine.h"
#include "tests/support/small_disk.h"
#include "tests/support/test_image.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class FullDisk : public testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS_ROOT(); }

  // The worker's floor is 8 MiB, and it resumes at 10.
  const SmallDisk& mount(const fs::path& directory) { return disk_.emplace(directory, 32 * kMiB); }
  const SmallDisk& start_on_small_disk() {
    mount(host_.home());
    host_.start();
    return *disk_;
  }

  std::string listing() const {
    const CommandResult listed = instance_.trimus({"worker", "list"});
    return listed.out + listed.err;
  }
  [[nodiscard]] bool is_listed_with(const std::string& text) const {
    return eventually([&] { return listing().find(text) != std::string::npos; });
  }
  void expect_first_attempt_succeeds(const std::string& id, const std::string& worker) const {
    const Json task = instance_.await_end(id);
    EXPECT_EQ(task["state"], "succeeded") << task;
    EXPECT_EQ(task["worker"], worker) << task;
    EXPECT_EQ(task["runs"].size(), 1U) << task;
  }

  static constexpr const char* kConfig = "slots = 2\ndisk = { min_free_space = '8m', min_free_inodes = 100";
  const Signals signals_;
  Instance instance_;
  WorkerHost& host_ = instance_.enrol_worker({.name = "small",
                                              .config = std::string(kConfig) + " }",
                                              .environment = {{"TRIMUS_LOCAL_ADAPTERS", "allow"}}});
  std::optional<SmallDisk> disk_;
};

TEST_F(FullDisk, TheWorkerStopsClaimingSaysWhyAndRecoversWhileOthersTakeTheWork) {
  const SmallDisk& disk = start_on_small_disk();
  expect_first_attempt_succeeds(instance_.submit_script("true", kLocal), "small");
  disk.leave_bytes(0);
  // At once, so that the first is likely to be offered before the worker has noticed.
  const std::string first = instance_.submit_script("true", kLocal);
  const std::string only_here = instance_.submit_script("true");
  ASSERT_TRUE(is_listed_with("disk.min_free_space")) << listing();
  EXPECT_THAT(host_.process().err(),
              HasSubstr("taking no tasks for now: the disk of " + host_.home().native()));
  EXPECT_THAT(instance_.must({"explain", only_here}), HasSubstr("fell below 8 MiB"));

  instance_.add_worker(local_worker("roomy"));
  expect_first_attempt_succeeds(first, "roomy");

  disk.leave_bytes(9 * kMiB);
  expect_first_attempt_succeeds(instance_.submit_script("sleep 2", kLocal), "roomy");
  EXPECT_THAT(instance_.json({"show", only_here})["runs"], IsEmpty()) << "just above the floor is not enough";

  disk.empty();
  expect_first_attempt_succeeds(only_here, "small");
  EXPECT_THAT(listing(), Not(HasSubstr("disk")));
  EXPECT_THAT(host_.process().err(), HasSubstr("taking tasks again"));
}

TEST_F(FullDisk, DockersDataDirectoryIsWatchedWhereContainersRun) {
  SKIP_UNLESS(docker_is_usable(), "needs Docker");
  // A tmpfs is as large as it is said to be, so only a real disk is below this floor.
  disk_.emplace(host_.home(), 4'000'000 * kGiB);
  const std::string floor = "disk.min_free_space = '1000000g'\n";
  host_.configure(floor);
  host_.start();
  expect_first_attempt_succeeds(instance_.submit_script("true", kLocal), "small");
  host_.process().kill_and_wait();

  host_.configure(floor + "docker = { images = ['unused'], networks = ['none'] }");
  host_.start();
  const std::string data(trim(must_run({"docker", "info", "--format", "{{.DockerRootDir}}"})));
  EXPECT_TRUE(is_listed_with("the disk of " + data + " fell below")) << listing();
}

TEST_F(FullDisk, RunningOutOfInodesPausesToo) {
  const SmallDisk& disk = start_on_small_disk();
  disk.leave_inodes(0);
  const std::string id = instance_.submit_script("true");
  ASSERT_TRUE(is_listed_with("disk.min_free_inodes")) << listing();
  disk.empty();
  expect_first_attempt_succeeds(id, "small");
}

TEST_F(FullDisk, WorkspacesOnADiskOfTheirOwnAreWatched) {
  const SmallDisk& disk = mount(host_.home() / "worker/workspaces");
  host_.start();
  disk.leave_bytes(kMiB);
  EXPECT_TRUE(is_listed_with("worker/workspaces fell below")) << listing();
}

TEST_F(FullDisk, SoIsAFurtherPathThatTheOwnerNames) {
  const fs::path images = host_.directory() / "images";
  const SmallDisk& disk = mount(images);
  host_.configure(std::string(kConfig) + ", paths = ['" + images.native() + "'] }");
  host_.start();
  disk.leave_bytes(kMiB);
  EXPECT_TRUE(is_listed_with("images fell below")) << listing();
}

TEST_F(FullDisk, AWorkerThatStartsOnOneSaysWhyAndProvesItsIsolationsBeforeItsFirstTask) {
  const SmallDisk& disk = mount(host_.home());
  disk.leave_bytes(0);
  host_.start();
  EXPECT_THAT(listing(), HasSubstr("disk.min_free_space"));
  const std::string id = instance_.submit_script("true");
  EXPECT_THAT(host_.process().err(), Not(HasSubstr("is available")));
  disk.empty();
  expect_first_attempt_succeeds(id, "small");
  const std::string log = host_.process().err();
  EXPECT_LT(log.find("adapter sandbox is available"), log.find(") starts")) << log;
}

TEST_F(FullDisk, ARunUnderWayGoesOnAndItsLogAndOutcomeArrive) {
  const SmallDisk& disk = start_on_small_disk();
  const std::string id =
      instance_.submit_script("echo began; " + signals_.await("full") + "seq 200000", kLocal);
  ASSERT_TRUE(instance_.await_output(id, "began"));
  disk.leave_bytes(0);
  signals_.raise("full");
  expect_first_attempt_succeeds(id, "small");
  EXPECT_TRUE(instance_.must({"logs", id}) == "began\n" + must_run({"seq", "200000"}));
}

TEST_F(FullDisk, AnOutcomeSurvivesARestartOnIt) {
  const SmallDisk& disk = start_on_small_disk();
  const std::string id =
      instance_.submit_script("echo began; " + signals_.await("full") + "seq 200000; exit 7", kLocal);
  ASSERT_TRUE(instance_.await_output(id, "began"));
  instance_.coordinator().kill_and_wait();
  disk.leave_bytes(0);
  signals_.raise("full");
  ASSERT_TRUE(comes_to_say(host_, "ends: failed"));
  host_.process().kill_and_wait();
  disk.leave_bytes(0);

  instance_.start_coordinator();
  host_.start();
  const Json task = instance_.await_end(id);
  EXPECT_EQ(task["exit_code"], 7);
  EXPECT_EQ(task.at("result").at("incomplete").at(0).at("reason"), "disk_full") << task;
}

TEST_F(FullDisk, ARunThatFillsItIsToldSoAndTheWorkerGoesOn) {
  start_on_small_disk();
  const Json stopped =
      instance_.await_end(instance_.submit_script("cat /dev/zero >big; sleep 600", {"--artifact", "none"}));
  EXPECT_EQ(stopped["failure"]["reason"], "disk_full");

  // Without a workspace it writes where the worker does not measure.
  const Json task = instance_.await_end(
      instance_.submit_script("cat /dev/zero >" + (host_.home() / "big").native(), kLocal));
  EXPECT_EQ(task["failure"]["reason"], "exit_code");
  EXPECT_THAT(task["failure"]["message"].get<std::string>(), HasSubstr("the worker's disk was full"));
  fs::remove(host_.home() / "big");

  const Json ordinary = instance_.await_end(instance_.submit_script("exit 1"));
  EXPECT_THAT(ordinary["failure"]["message"].get<std::string>(), Not(HasSubstr("disk")));
}

TEST_F(FullDisk, AWorkspaceOrAResultThatDoesNotFitFailsAsDiskFull) {
  start_on_small_disk();
  const TemporaryDirectory project;
  replace_file(project.path() / "big", std::string(40 * kMiB, 'x'));
  const std::string too_much_in = instance_.submit_script("true", {"--workspace", project.path()});
  const Json first = instance_.await_end(too_much_in);
  const Json second = instance_.await_end(
      instance_.submit_script("head -c 20000000 /dev/urandom >big", {"--artifact", "big"}));
  for (const Json& task : {first, second}) {
    EXPECT_EQ(task["failure"]["reason"], "disk_full") << task;
    EXPECT_THAT(task["failure"]["message"].get<std::string>(),
                testing::AnyOf(HasSubstr("running out of room"), HasSubstr("No space left on device")));
  }
}

TEST_F(FullDisk, AKilledWorkerRemovesTheWorkspaceThatFilledIt) {
  const SmallDisk& disk = start_on_small_disk();
  const std::string filling =
      instance_.submit_script("head -c 16M /dev/zero >big; echo written; sleep 600", {"--artifact", "none"});
  ASSERT_TRUE(instance_.await_output(filling, "written"));
  host_.process().kill_and_wait();
  disk.leave_bytes(0);
  host_.start();
  EXPECT_EQ(instance_.await_end(filling)["failure"]["reason"], "worker_restarted");
  expect_first_attempt_succeeds(instance_.submit_script("true"), "small");
}

}  // namespace
}  // namespace trimus::test
