#include <fmt/core.h>
#include <sys/mount.h>

#include "shared/os/system_error.h"
#include "tests/e2e/agent_world.h"
#include "tests/support/agent_clis.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const Arguments kBoth{"--volume", "data-sets", "--volume", "checkpoints"};

// Two directories that anyone may write, so that only a mount can refuse: `data-sets`, which is read-only and
// holds `seed`, and `checkpoints`.
class TwoVolumes {
 public:
  TwoVolumes() {
    fs::permissions(root_.path(), fs::perms::others_exec, fs::perm_options::add);
    for (const fs::path& directory : {data(), checkpoints()}) {
      fs::create_directory(directory);
      fs::permissions(directory, fs::perms::all);
    }
    replace_file(data() / "seed", "seed\n", 0666);
  }
  TwoVolumes(const TwoVolumes&) = delete;
  TwoVolumes& operator=(const TwoVolumes&) = delete;
  ~TwoVolumes() { ::umount2(nested().c_str(), MNT_DETACH); }

  // A second file system within the first volume.
  void nest() const {
    fs::create_directory(nested());
    checked(::mount("tmpfs", nested().c_str(), "tmpfs", 0, "mode=0777,size=1m"), "mount a tmpfs");
    replace_file(nested() / "more", "more\n", 0666);
  }

  fs::path data() const { return root_.path() / "sets"; }
  fs::path checkpoints() const { return root_.path() / "out"; }
  std::string toml() const {
    return fmt::format(
        "volumes.data-sets.path = '{}'\nvolumes.checkpoints = {{ path = '{}', writable = true }}\n",
        data().native(), checkpoints().native());
  }

 private:
  fs::path nested() const { return data() / "second disk"; }

  TemporaryDirectory root_{"/var/tmp"};
};

// Each reads all that was written before it, and adds to it, in files that only their owner can open.
void pass_a_checkpoint(const Instance& instance, const std::vector<Arguments>& isolations) {
  std::string expected;
  for (const Arguments& isolation : isolations) {
    const CommandResult result = instance.run_script(
        "set -e; umask 077; cd $TRIMUS_VOLUME_CHECKPOINTS; mkdir -p step; cat $TRIMUS_VOLUME_DATA_SETS/seed "
        ">> "
        "step/model; cat step/model",
        kBoth + isolation);
    EXPECT_EQ(result.out, expected += "seed\n") << result.err;
  }
}

void expect_read_only(const Instance& instance, const Arguments& isolation) {
  const CommandResult result = instance.run_script(
      "cd /volumes/data-sets; cat seed second*/more; for file in seed new 'second disk/more' 'second "
      "disk/new'; "
      "do (echo x >> \"$file\") 2>&1 | grep -c 'Read-only'; done; ls /volumes",
      Arguments{"--volume", "data-sets"} + isolation);
  EXPECT_EQ(result.out, "seed\nmore\n1\n1\n1\n1\ndata-sets\n") << result.err;
  EXPECT_EQ(instance.run_script("ls /volumes; env | grep TRIMUS_VOLUME", isolation).out, "");
}

class VolumeHost : public testing::TestWithParam<Account> {};

TEST_P(VolumeHost, PassesACheckpointBetweenTheHostAndTheSandbox) {
  SKIP_UNLESS_ROOT();
  const TwoVolumes volumes;
  volumes.nest();
  // As root's mkdir leaves it.
  if (GetParam() == Account::own) fs::permissions(volumes.checkpoints(), fs::perms::owner_all);
  Instance instance;
  instance.add_worker(
      {.config = volumes.toml(), .environment = {{"TRIMUS_LOCAL_ADAPTERS", "allow"}}, .account = GetParam()});
  const Arguments local{"--adapter", "local"};
  pass_a_checkpoint(instance, {local, {}, local});
  expect_read_only(instance, {});
  EXPECT_THAT(instance.run_script("true", kBoth + local).err, HasSubstr("nothing holds a local run"));
}

INSTANTIATE_TEST_SUITE_P(As, VolumeHost, testing::Values(Account::own, Account::ordinary),
                         testing::PrintToStringParamName());

TEST(Volumes, WorkAlikeInContainers) {
  SKIP_UNLESS_ROOT();
  SKIP_UNLESS(docker_is_usable(), "needs Docker");
  const TwoVolumes volumes;
  volumes.nest();
  const TestImage image(Libc::none, {"USER app"});
  const EgressSubnet subnet;
  Instance instance;
  instance.add_worker({.name = "native", .config = volumes.toml() + "tags = ['native']"});
  instance.add_worker({.name = "containers",
                       .config = volumes.toml() + subnet.toml() + "docker.images = ['trimus-test/*']\n" +
                                 "sandbox = { runtime = 'docker', image = '" + image.name() + "' }"});
  const Arguments docker{"--image", image.name()};
  const Arguments docker_sandbox{"--tag", "!native"};
  pass_a_checkpoint(instance, {docker, {"--tag", "native"}, docker_sandbox, docker});
  expect_read_only(instance, docker);
  expect_read_only(instance, docker_sandbox);
}

TEST(Volumes, GoOnlyToTheirCompaniesAndOnlyWhileTheyExist) {
  const TwoVolumes volumes;
  Instance instance;
  instance.must({"company", "create", "other"});
  const WorkerHost& host = instance.add_worker(
      {.config = fmt::format("volumes.sets = {{ path = '{}', companies = ['default'] }}\n"
                             "volumes.absent = {{ path = '/nonexistent', companies = ['*'] }}\n"
                             "volumes.state = {{ path = '/var/tmp', companies = ['*'] }}",
                             volumes.data().native()),
       .companies = {"default", "other"}});
  for (const auto& [volume, company] :
       {std::pair("sets", "other"), {"absent", "default"}, {"state", "default"}}) {
    const std::string task = instance.submit_script("true", {"--volume", volume, "--company", company});
    EXPECT_THAT(instance.json({"show", task, "--company", company})["waiting_reason"].dump(),
                HasSubstr("has no volume"));
  }
  const CommandResult doctor = host.call({"doctor"});
  EXPECT_EQ(doctor.status, 1);
  EXPECT_THAT(doctor.out, AllOf(HasSubstr("read-only, for default"), HasSubstr("absent: /nonexistent cannot"),
                                HasSubstr("state: /var/tmp would expose TRIMUS_HOME")));

  const Arguments sets{"--volume", "sets", "--env", "TRIMUS_VOLUME_SETS=/etc"};
  EXPECT_EQ(instance.run_script("cat $TRIMUS_VOLUME_SETS/seed", sets).out, "seed\n");
  fs::remove_all(volumes.data());
  const Json failure = instance.await_end(instance.submit_script("true", sets))["failure"];
  EXPECT_EQ(failure["reason"], "volume_unavailable");
  EXPECT_THAT(failure["message"].get<std::string>(), HasSubstr(R"(volume "sets")"));
}

TEST(Volumes, ComeAndGoWithTheirDirectoriesWhileTheWorkerRuns) {
  const TwoVolumes volumes;
  const fs::path away = volumes.data().native() + "-away";
  fs::rename(volumes.data(), away);
  Instance instance;
  instance.add_worker({.config = volumes.toml()});
  const auto submit = [&] {
    return instance.submit_script("cat /volumes/*/seed", {"--volume", "data-sets"});
  };
  const auto waits_until_it_is_back = [&] {
    const std::string task = submit();
    EXPECT_THAT(instance.must({"explain", task}), HasSubstr("has no volume"));
    fs::rename(away, volumes.data());
    EXPECT_EQ(instance.await_end(task)["state"], "succeeded");
  };
  waits_until_it_is_back();

  fs::rename(volumes.data(), away);
  EXPECT_EQ(instance.await_end(submit())["failure"]["reason"], "volume_unavailable");
  ASSERT_TRUE(eventually([&] { return instance.json({"worker", "show", "worker"})["volumes"].size() == 1; }));
  waits_until_it_is_back();
}

class AgentVolumes : public testing::TestWithParam<AgentSetup> {};

// In the modes that confine a CLI to its project, which is where it could refuse them.
TEST_P(AgentVolumes, AreOpenToTheCliOnlyWhenTheTaskAsks) {
  SKIP_UNLESS_POSSIBLE(GetParam());
  const TwoVolumes volumes;
  AgentWorld world(GetParam());
  world.start_worker({.config = volumes.toml()});
  const bool is_local = isolation_of(GetParam().adapter) == Adapter::local;
  const bool is_claude = world.cli() == AgentCli::claude;
  const fs::path model = (is_local ? volumes.checkpoints() : "/volumes/checkpoints") / "model";
  Json config = Json::object();
  if (is_local || is_claude) {
    config = {{"dangerously_skip_permissions", false},
              {"extra_args",
               Json::array({is_claude ? "--permission-mode=acceptEdits" : "--sandbox=workspace-write"})}};
  }
  ModelReply write{.command = "echo weights > " + model.native(), .code_mode = true};
  if (is_claude)
    write = {.tool = "Write",
             .tool_input = to_text({{"file_path", model.native()}, {"content", "weights\n"}})};

  for (const bool asks : {false, true}) {
    world.model().script({write, {.text = "Done."}});
    const AgentRun run = world.run("Save it.", config, asks ? kBoth : Arguments());
    // Without the volume, claude is denied its only edit.
    EXPECT_EQ(run.state, asks || !is_claude ? "succeeded" : "failed") << run;
    EXPECT_EQ(fs::exists(volumes.checkpoints() / "model"), asks) << run;
  }
  const Json worker = world.instance().json({"worker", "show", "worker"});
  EXPECT_THAT(worker.dump(), testing::ContainsRegex(is_claude ? "claude=[0-9]+\\." : "codex=[0-9]+\\."));
}

INSTANTIATE_TEST_SUITE_P(Under, AgentVolumes,
                         testing::Values(AgentSetup{Adapter::claude_sandbox},
                                         AgentSetup{Adapter::codex_sandbox},
                                         AgentSetup{Adapter::claude_local}, AgentSetup{Adapter::codex_local}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace trimus::test
