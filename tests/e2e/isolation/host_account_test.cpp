// Whom a root worker's runs are on the host.

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include <csignal>

#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "tests/e2e/adapter_setting.h"
#include "worker/isolation/kernel_file.h"
#include "worker/isolation/processes.h"
#include "worker/isolation/sandbox_account.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;

constexpr worker::Account kNobody{65'534, 65'534};
constexpr worker::Account kImagesUser{1000, 1000};

worker::Account account_owning(const fs::path& path) {
  struct stat file{};
  checked(::lstat(path.c_str(), &file), "examine", path.native());
  return {file.st_uid, file.st_gid};
}

// The entry in /proc of a task that this starts, and that has `value` among its variables.
fs::path start_holder_of(const std::string& value, const Instance& instance, const Arguments& flags) {
  const std::string marker = unique_marker();
  const std::string task =
      instance.submit_script("echo up; sleep 300; : " + marker, flags + Arguments{"--env", "HELD=" + value});
  EXPECT_TRUE(instance.await_output(task, "up"));
  const auto found = worker::process_trees([&](const worker::Process& process) {
    return worker::read_kernel_file(fmt::format("/proc/{}/cmdline", process.pid)).find(marker) != marker.npos;
  });
  return fmt::format("/proc/{}", found.at(0).pid);
}

bool reads_variable(const worker::Account& reader, const fs::path& process, const std::string& value) {
  const Command cat{
      .argv = {"setpriv", fmt::format("--reuid={}", reader.user), fmt::format("--regid={}", reader.group),
               "--clear-groups", "cat", process / "environ"},
      .environment = bare_environment()};
  return run_command(cat, Clock::now() + kPatience).out.find(value) != std::string::npos;
}

class HostAccount : public testing::TestWithParam<AdapterSetting> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_ROOT();
    rig_.prepare(GetParam());
  }

  void TearDown() override {
    if (IsSkipped()) return;
    for (const Json& task : instance_.json({"list"})) instance_.trimus({"cancel", task["id"]});
  }

  AdapterRig rig_;
  Instance instance_;
  TemporaryDirectory project_;
};

TEST_P(HostAccount, IsClosedToTheHostsAccounts) {
  rig_.worker.config.insert(0, "slots = 2\n");
  instance_.add_worker(rig_.worker);
  for (const Arguments& flags : {Arguments(), Arguments{"--workspace", project_.path()}}) {
    const fs::path process = start_holder_of("a-dummy-value", instance_, rig_.flags + flags);
    const worker::Account account = account_owning(process);
    EXPECT_TRUE(reads_variable(account, process, "a-dummy-value"));
    EXPECT_FALSE(reads_variable(kNobody, process, "a-dummy-value"));
    EXPECT_FALSE(reads_variable(kImagesUser, process, "a-dummy-value"));
    EXPECT_EQ(::getgrgid(account.group), nullptr);
    if (GetParam().adapter == "docker" && flags.empty()) {
      EXPECT_EQ(account.user, kImagesUser.user);
    } else {
      EXPECT_EQ(::getpwuid(account.user), nullptr);
    }
  }
}

TEST_P(HostAccount, HasANameAndAHomeInsideTheRun) {
  instance_.add_worker(rig_.worker);
  const CommandResult result =
      instance_.run_script("id -un; id -gn; grep ^sandbox: /etc/passwd | cut -d: -f6; id -u root",
                           rig_.flags + Arguments{"--workspace", project_.path()});
  EXPECT_EQ(result.out, "sandbox\nsandbox\n/home/sandbox\n0\n") << result.err;
}

// A worker with `user = 'nobody'` leaves what the first release left by default.
TEST_P(HostAccount, TakesOverAConversationAndAVolumeFromNobody) {
  const TemporaryDirectory volume("/var/tmp");
  const std::string config =
      fmt::format("volumes.v = {{ path = '{}', writable = true }}\n", volume.path().native()) +
      rig_.worker.config;
  rig_.worker.config = "sandbox.user = 'nobody'\n" + config;
  WorkerHost& host = instance_.add_worker(rig_.worker);
  const std::string first = instance_.submit_script(
      "set -e; umask 077; for place in . $HOME /volumes/v; do mkdir -p $place/own; echo $TRIMUS_TURN >> "
      "$place/own/turns; "
      "cat $place/own/turns; done; echo 'Go on?' > $TRIMUS_OUTBOX/question",
      rig_.flags + Arguments{"--workspace", project_.path(), "--volume", "v"});
  ASSERT_EQ(instance_.await_end(first)["state"], "succeeded");
  EXPECT_EQ(account_owning(volume.path() / "own/turns"), kNobody);
  replace_file(volume.path() / "roots", "");

  host.process().signal(SIGTERM);
  host.process().wait();
  host.configure(config);
  host.start();
  const CommandResult second = instance_.trimus({"reply", first, "--prompt", "yes"});
  EXPECT_EQ(second.out, "1\n2\n1\n2\n1\n2\n") << second.err;
  EXPECT_EQ(account_owning(volume.path()), worker::unassigned_account());
  EXPECT_EQ(account_owning(volume.path() / "roots").user, 0U);
}

INSTANTIATE_TEST_SUITE_P(Of, HostAccount,
                         testing::Values(AdapterSetting{"Sandbox", "sandbox"},
                                         AdapterSetting{"DockerSandbox", "sandbox", Account::own, true},
                                         AdapterSetting{"Docker", "docker", Account::own, true}),
                         testing::PrintToStringParamName());

TEST(UnassignedAccount, PassesOverIdsThatTheHostHasGivenOut) {
  SKIP_UNLESS_ROOT();
  const uid_t first = worker::unassigned_account().user;
  const TemporaryDirectory etc("/var/tmp");
  replace_file(etc.path() / "passwd",
               fmt::format("root:x:0:0::/:/bin/sh\nperson:x:{}:100::/:/bin/sh\n", first));
  replace_file(etc.path() / "group", fmt::format("root:x:0:\nteam:x:{}:\n", first + 1));
  replace_file(etc.path() / "subuid", fmt::format("person:{}:3\n", first + 2));
  fs::create_directory(etc.path() / "volume");
  replace_file(etc.path() / "volume/roots", "");
  const WorkerHost host(
      {.config = fmt::format("adapters = ['sandbox']\nvolumes.v = {{ path = '{}', writable = true }}",
                             (etc.path() / "volume").native())});
  // Only doctor sees these files.
  const Command doctor{
      .argv =
          {"unshare", "--mount", "sh", "-ec",
           "for file in passwd group subuid; do mount --bind $0/$file /etc/$file; done; exec \"$1\" doctor",
           etc.path(), product_program("trimus-worker")},
      .environment = {{"PATH", bare_environment().at("PATH")}, {"TRIMUS_HOME", host.home()}}};
  SKIP_UNLESS(fs::exists("/etc/subuid"), "needs /etc/subuid");
  EXPECT_THAT(run_command(doctor, Clock::now() + kPatience).out,
              HasSubstr(fmt::format("chown -R {0}:{0}", first + 5)));
}

}  // namespace
}  // namespace trimus::test
