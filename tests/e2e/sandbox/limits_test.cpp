// What a run sees of its limits, and what its submitter is told of them.
#include "shared/text/strings.h"
#include "tests/e2e/adapter_setting.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(RunLimits, OneThatWasMetIsInTheLogAtOnceAndInTheOutcomeOfACancel) {
  Instance instance;
  instance.add_worker();
  const std::string task = instance.submit_script("head -c 2M /dev/zero >/dev/shm/a; sleep 300",
                                                  {"--set", "adapter_config.shm_size=1m"});
  ASSERT_TRUE(eventually(
      [&] { return instance.trimus({"logs", task}).err.find("shm_size = 1") != std::string::npos; }));
  instance.must({"cancel", task});
  const Json failure = instance.await_end(task).at("failure");
  EXPECT_EQ(failure.at("reason"), "cancelled");
  EXPECT_THAT(failure.at("message").get<std::string>(), HasSubstr("shm_size = 1"));
}

// Prints whether each heap is small, as it is under a limit of 512 MiB.
const std::string kHeaps =
    R"(echo 'class A { public static void main(String[] a) {
         System.out.println(Runtime.getRuntime().maxMemory() < 200 << 20); } }' >A.java; java A.java
       node -p 'v8.getHeapStatistics().heap_size_limit < 2 ** 30'
)";

TEST(RunLimits, JavaAndNodeSizeThemselvesToTheRun) {
  SKIP_UNLESS_ROOT();
  Instance instance;
  instance.add_worker();
  EXPECT_EQ(instance.run_script(kHeaps).out, "false\nfalse\n");
  const CommandResult seen =
      instance.run_script(kHeaps + R"(echo 'class B { public static void main(String[] a) {
           System.out.println(Runtime.getRuntime().availableProcessors()); } }' >B.java; java B.java
         node -p 'os.availableParallelism()'; python3 -c 'import os; print(len(os.sched_getaffinity(0)))'
         for file in $(find /sys/fs -name 'memory.max' -o -name memory.limit_in_bytes 2>/dev/null); do echo 9999999999 >$file; cat $file; done)",
                          {"--set", "adapter_config.memory=512m", "--set", "adapter_config.cpus=1"});
  EXPECT_EQ(seen.out, "true\ntrue\n1\n1\n1\n536870912\n") << seen.err;
}

TEST(RunLimits, TheyDoSoWithoutACgroupToo) {
  SKIP_UNLESS_ROOT();
  Instance instance;
  instance.add_worker({.config = "total_memory = '700m'", .account = Account::ordinary});
  const CommandResult seen = instance.run_script(kHeaps);
  EXPECT_EQ(seen.out, "true\ntrue\n") << seen.err;
}

TEST(RunLimits, WithoutACgroupARunIsStillHeldToItsShareOfMemory) {
  SKIP_UNLESS_ROOT();
  Instance instance;
  instance.add_worker({.config = "total_memory = '200m'", .account = Account::ordinary});
  const auto holding = [&](const char* mebibytes, const char* seconds) {
    return instance.await_end(
        instance.submit_script(std::string("python3 -c \"import time; kept = b'x' * (") + mebibytes +
                               " << 20); time.sleep(" + seconds + ")\""));
  };
  EXPECT_EQ(holding("100", "0.3").at("state"), "succeeded");
  EXPECT_EQ(holding("200", "300").at("failure").at("reason"), "out_of_memory");
}

class EachSandbox : public testing::TestWithParam<AdapterSetting> {
 protected:
  void SetUp() override {
    rig_.prepare(GetParam());
    if (IsSkipped()) return;
    instance_.emplace().add_worker(rig_.worker);
    replace_file(project_.path() / "a", "a");
  }

  CommandResult in_workspace(const std::string& script, const Arguments& flags = {}) const {
    return instance_->run_script(script, rig_.flags + Arguments{"--workspace", project_.path()} + flags);
  }

  TemporaryDirectory project_;
  AdapterRig rig_;
  std::optional<Instance> instance_;
};

TEST_P(EachSandbox, WithAWorkspaceTmpIsOnDiskAndIsNotKept) {
  const char* fill = "ls -A /tmp; head -c 80000000 /dev/zero >/tmp/large && echo fits";
  for (int run = 0; run < 2; ++run) EXPECT_EQ(in_workspace(fill).out, "fits\n");
  EXPECT_THAT(in_workspace(fill, {"--set", "adapter_config.tmp_size=8m"}).err, HasSubstr("tmp_size = 8"));
  EXPECT_THAT(instance_->run_script(fill, rig_.flags).err, HasSubstr("tmp_size = 64"));
}

TEST_P(EachSandbox, CountsItsOwnProcessors) {
  const char* count = "env -i $(command -v busybox) nproc";
  EXPECT_EQ(in_workspace(count).out, must_run({"sh", "-c", count}));
  if (GetParam().account == Account::ordinary) return;  // That worker has no cgroup, so it takes no `cpus`.
  for (int run = 0; run < 3; ++run)
    EXPECT_EQ(in_workspace(count, {"--set", "adapter_config.cpus=0.5"}).out, "1\n");
}

TEST_P(EachSandbox, ItsAccountHasItsHome) {
  const CommandResult seen = in_workspace(R"(echo $HOME; grep ":x:$(id -u):" /etc/passwd | cut -d: -f1,6)");
  EXPECT_EQ(seen.out, "/home/sandbox\nsandbox:/home/sandbox\n") << seen.err;
}

TEST_P(EachSandbox, ItsOwnNamesResolveAndAreNoDenials) {
  const CommandResult seen = instance_->run_script(
      R"(for name in $(hostname) localhost app.localhost; do busybox nslookup -type=a $name | grep -c '^Address: 127.0.[01].1$'; done
         busybox nslookup -type=a elsewhere.example >/dev/null)",
      rig_.flags);
  EXPECT_EQ(seen.out, "1\n1\n1\n") << seen.err;
  EXPECT_THAT(seen.err, AllOf(HasSubstr("denied elsewhere.example"), Not(HasSubstr("denied sandbox")),
                              Not(HasSubstr("localhost"))));
}

INSTANTIATE_TEST_SUITE_P(, EachSandbox,
                         testing::Values(AdapterSetting{"Native", "sandbox"},
                                         AdapterSetting{"NativeAsUser", "sandbox", Account::ordinary},
                                         AdapterSetting{"DockerRuntime", "sandbox", Account::own, true}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace trimus::test
