// Runs of two companies on one worker's small disk, with default settings.
#include <sys/syscall.h>

#include "shared/text/units.h"
#include "tests/e2e/adapter_setting.h"
#include "tests/e2e/local_tasks.h"
#include "tests/support/small_disk.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const Arguments kWithFiles{"--artifact", "none"};
const Arguments kOthers{"--company", "other"};

class SharedDisk : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_ROOT();
    instance_.must({"company", "create", "other"});
    host_ = &instance_.enrol_worker({.config = "slots = 3", .companies = {"default", "other"}});
    disk_.emplace(host_->home(), 400 * kMiB, 20'000);
    host_->start();
  }

  // It goes on writing, and fails at the first write that does, until it is cancelled.
  std::string start_neighbour() const {
    std::string id = instance_.submit_script(
        "set -e; echo begun; for i in $(seq 6000); do head -c 1M /dev/zero >new; rm new; sleep 0.01; done",
        kWithFiles);
    EXPECT_TRUE(instance_.await_output(id, "begun"));
    return id;
  }
  void expect_unharmed(const std::string& neighbour) const {
    instance_.trimus({"cancel", neighbour});
    const Json task = instance_.await_end(neighbour);
    EXPECT_EQ(task["state"], "cancelled") << task;
  }
  Json run_others(const std::string& script, const Arguments& flags = {}) const {
    return instance_.await_end(instance_.submit_script(script, kWithFiles + kOthers + flags), "other");
  }
  static void expect_stopped(const Json& task, const std::string& lack) {
    EXPECT_EQ(task["failure"]["reason"], "disk_full") << task;
    EXPECT_THAT(task["failure"].dump(),
                AllOf(HasSubstr("running out of " + lack), HasSubstr("held the most")));
  }
  std::string keep_conversation(const std::string& size, const std::string& company) const {
    std::string id = instance_.submit_script("[ -e held ] || head -c " + size + " /dev/zero >held",
                                             {"--set", "interactive=true", "--company", company});
    EXPECT_EQ(instance_.await_end(id, company)["result"]["resumable"], true);
    return id;
  }
  bool can_reply(const std::string& id, const std::string& company) const {
    return instance_.trimus({"reply", id, "--prompt", "more", "--company", company}).status == 0;
  }

  Instance instance_;
  WorkerHost* host_ = nullptr;
  std::optional<SmallDisk> disk_;
};

TEST_F(SharedDisk, ARunIsStoppedBeforeItFailsANeighbourOrCostsItAConversation) {
  const std::string conversation = keep_conversation("20M", "default");
  const std::string neighbour = start_neighbour();
  for (const std::string writer : {"cat /dev/zero >big", "exec 3>big; rm big; cat /dev/zero >&3"})
    expect_stopped(run_others("trap '' TERM; " + writer + "; sleep 600", {"--set", "interactive=true"}),
                   "room");
  expect_stopped(run_others("seq 30000 | xargs touch; sleep 600"), "inodes");
  expect_unharmed(neighbour);
  EXPECT_TRUE(can_reply(conversation, "default"));
}

TEST_F(SharedDisk, ARunThatLeavesTheReserveIsLeftAlone) {
  const std::string neighbour = start_neighbour();
  const Json task = run_others("set -e; head -c 270M /dev/zero >big; seq 12000 | xargs touch; sleep 1");
  EXPECT_EQ(task["state"], "succeeded") << task;
  expect_unharmed(neighbour);
}

TEST_F(SharedDisk, TheRunThatHoldsMostIsStoppedThoughAnotherIsWriting) {
  const std::string holder =
      instance_.submit_script("head -c 250M /dev/zero >big; echo begun; sleep 600", kWithFiles);
  ASSERT_TRUE(instance_.await_output(holder, "begun"));
  const Json writer = run_others("head -c 200M /dev/zero >big");
  EXPECT_EQ(writer["state"], "succeeded") << writer;
  expect_stopped(instance_.await_end(holder), "room");
}

TEST_F(SharedDisk, TheOldestConversationOfTheCompanyThatHoldsMostMakesRoom) {
  const std::string oldest_of_all = keep_conversation("20M", "other");
  const std::string older = keep_conversation("130M", "default");
  const std::string newer = keep_conversation("100M", "default");
  const Json writer = run_others("head -c 100M /dev/zero >big; sleep 1");
  EXPECT_EQ(writer["state"], "succeeded") << writer;
  EXPECT_FALSE(can_reply(older, "default"));
  EXPECT_TRUE(can_reply(newer, "default"));
  EXPECT_TRUE(can_reply(oldest_of_all, "other"));
}

TEST_F(SharedDisk, TheCacheGoesFirstAndACheckoutThatCannotFitIsNotBegun) {
  const std::string neighbour = start_neighbour();
  const TemporaryDirectory project;
  const Arguments files{"--workspace", project.path()};
  must_run({"sh", "-c", "head -c 40M /dev/urandom >\"$0\"/data", project.path()});
  EXPECT_EQ(run_others("true", files)["state"], "succeeded");
  const fs::path cache = host_->home() / "worker/workspaces/.cache/other";
  EXPECT_FALSE(fs::is_empty(cache));
  const Json writer = run_others("head -c 270M /dev/zero >big; sleep 1");
  EXPECT_EQ(writer["state"], "succeeded") << writer;
  EXPECT_TRUE(fs::is_empty(cache));

  must_run({"sh", "-c", "head -c 420M /dev/zero >\"$0\"/data", project.path()});
  expect_stopped(run_others("true", files), "room");
  expect_unharmed(neighbour);
}

TEST_F(SharedDisk, NobodyPaysForADiskThatSomethingElseFills) {
  const std::string conversation = keep_conversation("5M", "other");
  const std::string id = instance_.submit_script("echo work >notes; echo begun; sleep 600", kWithFiles);
  ASSERT_TRUE(instance_.await_output(id, "begun"));
  disk_->leave_bytes(0);
  ASSERT_TRUE(comes_to_say(*host_, "taking no tasks for now"));
  disk_->empty();
  expect_unharmed(id);
  EXPECT_TRUE(can_reply(conversation, "other"));
}

class WorkspaceCap : public testing::TestWithParam<AdapterSetting> {
 protected:
  void SetUp() override {
    rig_.prepare(GetParam());
    if (IsSkipped()) return;
    rig_.worker.config += "\nworkspaces.max_size = '8m'";
    instance_.add_worker(rig_.worker);
  }
  Json run(const std::string& script) const {
    return instance_.await_end(instance_.submit_script(script, rig_.flags + kWithFiles));
  }

  AdapterRig rig_;
  Instance instance_;
};

TEST_P(WorkspaceCap, CountsADeletedFileThatIsStillOpen) {
  const std::string write = "exec 3>f; rm f; dd if=/dev/zero bs=1048576 >&3 count=";
  EXPECT_EQ(run(write + "12; sleep 600")["failure"]["reason"], "workspace_size");
  // Two processes hold it, and the disk has lost more than the cap meanwhile.
  const Json modest = run(write + "5; sleep 0.5; exec 3>&-; sleep 0.5; " + write + "5; sleep 1; true");
  EXPECT_EQ(modest["state"], "succeeded") << modest;
}

INSTANTIATE_TEST_SUITE_P(, WorkspaceCap,
                         testing::Values(AdapterSetting{"Local", "local"},
                                         AdapterSetting{"Native", "sandbox"},
                                         AdapterSetting{"NativeAsOrdinaryUser", "sandbox", Account::ordinary},
                                         AdapterSetting{"DockerRuntime", "sandbox", Account::own, true},
                                         AdapterSetting{"Docker", "docker", Account::own, true}),
                         testing::PrintToStringParamName());

TEST(WorkspaceCapOfMappings, CountsADeletedFileThatIsOnlyMapped) {
  const std::string script = R"(exec perl -e '
    for my $name (1 .. 3) {
      open(my $file, "+>", $name); unlink($name); syswrite($file, "x" x (3 << 20));
      syscall($ARGV[0] + 0, 0, 3 << 20, 1, 1, fileno($file), 0); close($file);
    }
    sleep 600' )" + std::to_string(SYS_mmap);
  for (const Account account : {Account::own, Account::ordinary}) {
    Instance instance;
    instance.add_worker({.config = "workspaces.max_size = '8m'", .account = account});
    const Json task = instance.await_end(instance.submit_script(script, kWithFiles));
    EXPECT_EQ(task["failure"]["reason"], "workspace_size") << task;
  }
}

}  // namespace
}  // namespace trimus::test
