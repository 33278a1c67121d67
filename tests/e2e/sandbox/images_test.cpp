// Sandboxes on an image, which comes from a real registry, an OCI directory or the Docker engine.
#include <fmt/core.h>

#include "shared/text/strings.h"
#include "tests/e2e/agent_world.h"
#include "tests/support/agent_clis.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"
#include "tests/support/stand_in_gpus.h"
#include "tests/support/test_registry.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Arguments on_image(const std::string& image) { return {"--adapter", "sandbox", "--image", image}; }

class SandboxImage : public testing::Test {
 protected:
  std::string push(const std::string& name, const std::string& edition = "first") const {
    return registry_.push(OciImage(Libc::none, {}, {"EDITION=" + edition, "PATH=/bin:/opt/bin"}), name);
  }
  std::string accepting(const char* pattern) const {
    return fmt::format("sandbox.images = ['{}/{}']\n", registry_.address(), pattern);
  }
  CommandResult edition_of(const std::string& image) const {
    return instance_.run_script("echo $EDITION", on_image(image));
  }
  std::string why_it_waits(const Arguments& flags, const char* company = "default") const {
    const Arguments whose{"--company", company};
    return instance_
        .json(Arguments{"show", instance_.submit_script("true", flags + whose)} + whose)["waiting_reason"]
        .dump();
  }

  TestRegistry registry_;
  Instance instance_;
};

class SandboxImageAs : public SandboxImage, public testing::WithParamInterface<Account> {};

TEST_P(SandboxImageAs, IsFetchedOnceAndGivesItsFilesAndVariablesReadOnly) {
  const std::string image = push("team/tools:1");
  WorkerHost& worker = instance_.add_worker({.config = accepting("team/*"), .account = GetParam()});
  const char* look =
      "echo $EDITION $PATH $HOME; cat /data/seed; touch /data/new || ls /usr/bin/python3 || touch /var/tmp/a "
      "&& id -un";
  const CommandResult first = instance_.run_script(look, on_image(image));
  EXPECT_EQ(first.out, "first /bin:/opt/bin /tmp\nseed\nsandbox\n") << first.err;
  EXPECT_THAT(first.err, AllOf(HasSubstr("fetched the image"), HasSubstr("Read-only file system")));
  EXPECT_EQ(instance_.run_script("echo $EDITION", on_image(image) + Arguments{"--env", "EDITION=own"}).out,
            "own\n");

  registry_.stop();
  worker.process().kill_and_wait();
  worker.start();
  const CommandResult again = edition_of(image);
  EXPECT_EQ(again.out, "first\n") << again.err;
  EXPECT_THAT(again.err, Not(HasSubstr("fetch")));
}

TEST_P(SandboxImageAs, DoctorProvesTheContractOnIt) {
  const std::string image = push("team/tools:1");
  const WorkerHost host({.config = "adapters = ['sandbox']\n" + accepting("team/*"), .account = GetParam()});
  const CommandResult doctor = host.call({"doctor", "--json", "--image", image});
  ASSERT_EQ(doctor.status, 0) << doctor.out << doctor.err;
  std::map<std::string, std::map<std::string, std::string>> verdicts;
  for (const Json& row : parse_json(doctor.out)) {
    if (row.value("adapter", "") == "sandbox")
      verdicts[row.value("isolation", "")][row.at("clause")] = row.at("status");
  }
  EXPECT_GT(verdicts["image"].size(), 10U);
  EXPECT_EQ(verdicts["image"], verdicts["native"]);
  EXPECT_EQ(host.call({"doctor", "--image", registry_.address() + "/team/missing"}).status, 1);
}

INSTANTIATE_TEST_SUITE_P(, SandboxImageAs, testing::Values(Account::own, Account::ordinary),
                         testing::PrintToStringParamName());

TEST_F(SandboxImage, AHostAcceptsOnlyWhatItGrantsToThatCompany) {
  const std::string image = push("team/tools:1");
  instance_.must({"company", "create", "other"});
  instance_.add_worker({.name = "plain"});
  EXPECT_THAT(why_it_waits(on_image(image)), HasSubstr("sandbox.images"));
  instance_.add_worker(
      {.config = fmt::format("sandbox.images = [{{ pattern = '{}/team/*', companies = ['default'] }}]",
                             registry_.address()),
       .companies = {"default", "other"}});
  EXPECT_EQ(edition_of(image).out, "first\n");
  EXPECT_THAT(why_it_waits(on_image(image), "other"), HasSubstr("sandbox.images"));
  EXPECT_THAT(why_it_waits(on_image(registry_.address() + "/stranger/tools:1")), HasSubstr("sandbox.images"));
  EXPECT_THAT(why_it_waits({"--image", image}), HasSubstr("docker"));
  EXPECT_THAT(edition_of(registry_.address() + "/team/missing").err,
              AllOf(HasSubstr("image_unavailable"), HasSubstr("check its name")));
}

TEST_F(SandboxImage, ATagThatMovesIsFollowedAndOutlastsItsRegistry) {
  const std::string image = push("tools");
  instance_.add_worker({.config = accepting("*") + "sandbox.image_refresh_seconds = 0"});
  EXPECT_EQ(edition_of(image).out, "first\n");
  push("tools", "second");
  EXPECT_EQ(edition_of(image).out, "second\n");
  registry_.stop();
  const CommandResult alone = edition_of(image);
  EXPECT_EQ(alone.out, "second\n");
  EXPECT_THAT(alone.err, HasSubstr("cannot learn whether"));
}

TEST_F(SandboxImage, OnlyAnUnusedOneIsEvictedAndAnOversizedOneIsRefused) {
  const std::string busy = push("busy");
  const std::string idle = push("idle", "second");
  WorkerHost& worker =
      instance_.add_worker({.config = accepting("*") + "slots = 2\nsandbox.image_cache_size = '1k'"});
  const std::string task =
      instance_.submit_script("trap 'cat /data/seed; exit' TERM; echo up; sleep 300 & wait", on_image(busy));
  ASSERT_TRUE(instance_.await_output(task, "up"));
  EXPECT_EQ(edition_of(idle).out, "second\n");
  const auto kept = [&] {
    return split(trim(must_run({"find", worker.home() / "worker/images/unpacked", "-name", "seed"})), '\n')
        .size();
  };
  EXPECT_TRUE(eventually([&] { return kept() == 1; }));
  instance_.must({"cancel", task});
  EXPECT_TRUE(instance_.await_output(task, "seed"));

  instance_.add_worker(
      {.name = "small", .config = accepting("*") + "tags = ['small']\nsandbox.max_image_size = '100k'"});
  EXPECT_THAT(instance_.run_script("true", on_image(idle) + Arguments{"--tag", "small"}).err,
              HasSubstr("sandbox.max_image_size"));
}

TEST_F(SandboxImage, ComesFromADirectoryOrTheEngineToo) {
  SKIP_UNLESS(docker_is_usable(), "needs Docker");
  const OciImage directory(Libc::none, {}, {"EDITION=directory"});
  const TestImage engine(Libc::none, {"ENV EDITION=engine"});
  instance_.add_worker({.config = fmt::format("sandbox.images = [{{ pattern = 'tools', source = '{}' }}, {{ "
                                              "pattern = 'trimus-test/*', source = 'docker' }}]",
                                              directory.directory().native())});
  for (const auto& [image, edition] :
       {std::pair<std::string, std::string>{"tools", "directory\n"}, {engine.name(), "engine\n"}}) {
    const CommandResult run = edition_of(image);
    EXPECT_EQ(run.out, edition) << run.err;
  }
}

TEST_F(SandboxImage, HasAWorkspaceACachedSetupForEachDigestAndItsGpus) {
  const std::string image = push("tools");
  const StandInGpus gpus;
  instance_.add_worker({.config = accepting("*") + gpus.toml() + "sandbox.image_refresh_seconds = 0",
                        .environment = {{"PATH", gpus.search_path()}}});
  const TemporaryDirectory project;
  replace_file(project.path() / "list", "a");
  const Arguments flags = on_image(image) + Arguments{"--workspace",           project.path(),  "--setup",
                                                      "echo $EDITION >~/made", "--cache-setup", "list"};
  EXPECT_EQ(instance_.run_script("cat ~/made", flags).out, "first\n");
  EXPECT_THAT(instance_.run_script("true", flags).err, HasSubstr("setup cache hit"));
  push("tools", "second");
  EXPECT_EQ(instance_.run_script("cat ~/made", flags).out, "second\n");

  const char* list = "cd /dev; ls nvidia?; which nvidia-smi";
  const CommandResult with_gpu = instance_.run_script(list, on_image(image) + Arguments{"--gpus", "1"});
  EXPECT_EQ(with_gpu.out, "nvidia1\n/nvidia/bin/nvidia-smi\n") << with_gpu.err;
  EXPECT_EQ(instance_.run_script(list, on_image(image)).out, "");
}

class AgentOnImage : public testing::TestWithParam<AgentSetup> {};

TEST_P(AgentOnImage, WorksThereOrIsRefusedWithTheCause) {
  SKIP_UNLESS_POSSIBLE(GetParam());
  const TestRegistry registry;
  AgentWorld world(GetParam());
  world.start_worker({.config = fmt::format("sandbox.images = '{}/*'\n", registry.address())});
  const std::string image = registry.push(
      OciImage(Libc::agent, {}, {"EDITION=first", "ANTHROPIC_BASE_URL=http://elsewhere.invalid"}), "tools");
  world.model().script({{.command = "echo $EDITION-$(cat /data/seed)"}, {.text = "Done."}});
  const AgentRun run = world.run_in_repository("Look", {{"image", image}});
  EXPECT_EQ(run.state, "succeeded") << run;
  EXPECT_THAT(world.last_request(), HasSubstr("first-seed"));
  if (world.cli() != AgentCli::claude) return;  // codex is linked statically.
  const AgentRun refused = world.run("Look", {{"image", registry.push(OciImage(Libc::musl), "alpine")}});
  EXPECT_EQ(refused.reason, "cli_missing");
  EXPECT_THAT(refused.message, HasSubstr("musl"));
}

INSTANTIATE_TEST_SUITE_P(, AgentOnImage,
                         testing::Values(AgentSetup{Adapter::claude_sandbox},
                                         AgentSetup{Adapter::codex_sandbox}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace trimus::test
