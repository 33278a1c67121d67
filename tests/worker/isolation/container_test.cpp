// What is particular to containers: the request to the engine, and what an image can and cannot decide.

#include <fcntl.h>
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "tests/support/background_process.h"
#include "tests/worker/isolation/test_worker.h"
#include "worker/isolation/container/container_policy.h"
#include "worker/isolation/container/registry_login.h"
#include "worker/isolation/sandbox_account.h"
#include "worker/isolation/sandbox_policy.h"

namespace trimus::worker {
namespace {

using testing::HasSubstr;
using testing::Not;

ContainerPolicy default_policy() {
  return {.name = "run", .limits = {.pids_limit = 100, .tmp_size = 64 * kMiB, .shm_size = 64 * kMiB}};
}

TEST(ContainerPolicy, DefaultsAreClosed) {
  const Json host = create_request(default_policy()).at("HostConfig");
  const Json expected = parse_json(R"({
    "CapDrop": ["ALL"], "SecurityOpt": ["no-new-privileges"], "ReadonlyRootfs": true, "NetworkMode": "none",
    "PidsLimit": 101, "Tmpfs": {"/tmp": "rw,nosuid,exec,size=64m"}, "LogConfig": {"Type": "none"}})");
  for (const auto& [key, value] : expected.items()) EXPECT_EQ(host.at(key), value) << key;
  EXPECT_FALSE(host.contains("Memory") || host.contains("NanoCpus"));
}

TEST(ContainerPolicy, CarriesLimitsAndOptions) {
  ContainerPolicy policy = default_policy();
  policy.limits.memory = kGiB;
  policy.limits.cpus = 1.5;
  policy.security_options = {"apparmor=agents"};
  const Json host = create_request(policy).at("HostConfig");
  EXPECT_EQ(host.at("Memory"), kGiB);
  EXPECT_EQ(host.at("MemorySwap"), kGiB);
  EXPECT_EQ(host.at("NanoCpus"), 1'500'000'000);
  EXPECT_EQ(host.at("SecurityOpt"), Json::array({"no-new-privileges", "apparmor=agents"}));
}

TEST(ContainerPolicy, RefusesAVolumeThatItCouldNotCover) {
  for (const char* path : {"data", "/.trimus", "/x/../.trimus/init"}) {
    ContainerPolicy policy = default_policy();
    policy.image_volumes = {path};
    EXPECT_THROW(create_request(policy), RunRefused) << path;
  }
}

TEST(RegistryLogin, ComesFromTheEntryOrHelperForThatRegistryAlone) {
  const TemporaryDirectory directory("/var/tmp");
  replace_file(directory.path() / "docker-credential-mock",
               "#!/bin/sh\nread host; echo '{\"Username\": \"<token>\", \"Secret\": \"for '$host'\"}'", 0700);
  replace_file(directory.path() / "config.json", R"({"credHelpers": {"helped.test": "mock"}, "auths": {
    "https://index.docker.io/v1/": {"auth": "aHViOmE6Yg=="}, "https://one.test:5000": {"auth": "b25lOjE="}}})");
  const auto login = [&](const char* image) {
    const auto header =
        registry_login(image, {{"DOCKER_CONFIG", directory.path()}, {"PATH", directory.path()}});
    return header ? parse_json(from_base64(*header)) : Json();
  };
  EXPECT_EQ(login("team/app:1")["password"], "a:b");
  EXPECT_EQ(login("one.test:5000/app")["username"], "one");
  EXPECT_EQ(login("helped.test/app")["identitytoken"], "for helped.test");
  EXPECT_TRUE(login("one.test/app").is_null());
}

class Containers : public IsolationTest {
 protected:
  Json inspect_run() const {
    const std::string id = test::docker_objects("container", context_.worker.str()).at(0);
    return parse_json(test::must_run({"docker", "inspect", id})).at(0);
  }
};
INSTANTIATE_TEST_SUITE_P(, Containers, testing::ValuesIn(subjects({Kind::docker_sandbox, Kind::docker})),
                         testing::PrintToStringParamName());

class DockerAdapter : public Containers {};
INSTANTIATE_TEST_SUITE_P(, DockerAdapter, testing::ValuesIn(subjects({Kind::docker})),
                         testing::PrintToStringParamName());

class DockerSandbox : public Containers {};
INSTANTIATE_TEST_SUITE_P(, DockerSandbox, testing::ValuesIn(subjects({Kind::docker_sandbox})),
                         testing::PrintToStringParamName());

TEST_P(Containers, TheEngineHoldsNoHostFileNoVariableAndNoOutput) {
  Launch launch = shell("echo up; sleep 300");
  launch.environment = {{"TOKEN", "a-value-to-keep"}};
  TestRun started(isolation(), std::move(launch));
  ASSERT_EQ(started.line(), "up");
  const Json container = inspect_run();
  EXPECT_THAT(container.dump(), Not(HasSubstr("a-value-to-keep")));
  EXPECT_EQ(container.at("LogPath"), "");
  for (const Json& mount : container.at("Mounts")) {
    if (mount.at("Destination") == "/etc/resolv.conf") {
      EXPECT_THAT(read_file(mount.at("Source").get<std::string>()),
                  testing::MatchesRegex("nameserver [0-9.]+\n"));
    } else if (mount.at("Destination") == "/etc/hosts") {
      EXPECT_EQ(read_file(mount.at("Source").get<std::string>()), identity_files().at("/etc/hosts"));
    } else if (mount.at("Type") != "volume") {
      EXPECT_THAT(mount.at("Destination").get<std::string>(), testing::AnyOf("/etc/passwd", "/etc/group"));
      EXPECT_THAT(read_file(mount.at("Source").get<std::string>()), testing::StartsWith("sandbox:"));
    }
    EXPECT_EQ(mount.at("RW"), false);
  }
}

TEST_P(Containers, CarriesLargeStreamsAndStopsATaskThatDoesNotRead) {
  replace_file(scratch() / "prompt", std::string(3 * kMiB, 'x'));
  const auto with_prompt = [&](const char* script) {
    Launch launch = shell(script);
    launch.in = open_file(scratch() / "prompt", O_RDONLY);
    return launch;
  };
  const Ended copied = run(with_prompt("cat"));
  EXPECT_EQ(copied.out.size(), 3 * kMiB);
  TestRun deaf(isolation(), with_prompt("echo up; exec sleep 300"));
  ASSERT_EQ(deaf.line(), "up");
  deaf.execution().terminate();
  EXPECT_EQ(deaf.finish().exit.code, 143);
}

TEST_P(DockerAdapter, RunsTheImageAsDockerRunWould) {
  use_image({R"-(ENTRYPOINT ["sh", "-c", "echo $0 $A $B $(pwd) $(id -u) $(resolve localhost)"])-",
             R"(CMD ["default"])", "ENV A=image B=image", "WORKDIR /data", "USER app"});
  EXPECT_EQ(run(command({})).out, "default image image /data 1000 127.0.0.1\n");
  Launch launch = command({"given"});
  launch.setup = {"echo", "setup"};
  launch.environment = {{"B", "task"}};
  EXPECT_EQ(run(std::move(launch)).out, "setup\ngiven image task /data 1000 127.0.0.1\n");
}

TEST_P(DockerAdapter, KeepsTheImagesUserAndGroupsBehindAGroupOfItsOwn) {
  const std::string own = std::to_string(unassigned_account().group);
  const std::pair<const char*, std::string> cases[] = {{"USER app", "1000 " + own + " 1000\n"},
                                                       {"USER 1000:50", "1000 " + own + " 50\n"},
                                                       {"USER 2000", "2000 " + own + " 0\n"},
                                                       {"USER root", "0 0\n"}};
  for (const auto& [user, ids] : cases) {
    use_image({user});
    EXPECT_EQ(output_of("echo $(id -u) $(id -G)"), ids) << user;
  }
}

TEST_P(Containers, NoImageCanKnowWhereItsInitWillBe) {
  EXPECT_NE(output_of("ls -d /.trimus*"), output_of("ls -d /.trimus*"));
}

TEST_P(DockerAdapter, OnlyWritableOpensTheRootAndTheImagesVolumes) {
  use_image({R"(VOLUME ["/data/", "/tmp", "/dev/shm"])"});
  const char* script = R"(cat /data/seed; df -k /tmp /dev/shm | grep -c 65536
    for place in / /data /tmp /dev/shm /.trimus-*; do if touch $place/new; then echo $place; fi; done)";
  EXPECT_EQ(output_of(script), "seed\n2\n/tmp\n/dev/shm\n");
  Launch launch = shell(script);
  launch.container->writable = true;
  EXPECT_EQ(run(std::move(launch)).out, "seed\n2\n/\n/data\n/tmp\n/dev/shm\n");
}

TEST_P(DockerAdapter, TellsAnEngineFailureFromExit125) {
  const Ended own = run(shell("exit 125"));
  EXPECT_EQ(own.exit.code, 125);
  EXPECT_EQ(own.reason(), "");
  use_image({"USER absent"});
  const Failure failure = refusal_of(command({"true"}));
  EXPECT_EQ(failure.reason, "engine_error");
  EXPECT_THAT(failure.message, HasSubstr("absent"));
}

TEST_P(DockerAdapter, NeedsNoImageForAMountedProgramAndSurvivesAPrune) {
  const auto echo = [&] {
    Launch launch = command({"/busybox", "echo", "up"});
    launch.container->image = "";
    launch.mounts = {{"/bin/busybox", "/busybox"}};
    return run(std::move(launch)).out;
  };
  EXPECT_EQ(echo(), "up\n");
  test::must_run({"docker", "volume", "rm", test::docker_objects("volume", context_.worker.str()).at(0)});
  EXPECT_EQ(echo(), "up\n");
}

TEST_P(DockerAdapter, SaysWhyTheEngineCannotBeUsed) {
  for (const auto& [address, why] : {std::pair{"unix://" + (scratch() / "absent").native(), "start Docker"},
                                     {"ssh://elsewhere.test", "the worker's own host"}}) {
    context_.environment["DOCKER_HOST"] = address;
    restart();
    EXPECT_THAT(isolation().support().unavailable.value_or(""), HasSubstr(why));
    EXPECT_EQ(refusal_of(command({"true"})).reason, "refused_by_host");
  }
}

TEST_P(DockerSandbox, IsNeverRootAndIgnoresTheImagesEntrypoint) {
  use_image({R"(ENTRYPOINT ["false"])", "USER root", "ENV PATH=/bin"});
  fs::create_directory(scratch() / "tools");
  replace_file(scratch() / "tools/tool", "#!/bin/sh\nid -u; echo $PATH", 0755);
  config_.read_only_paths = config_.path = {scratch() / "tools"};
  EXPECT_EQ(output_of("cp $(which tool) . && ./tool"),
            fmt::format("{}\n{}/tools:/bin\n", unassigned_account().user, scratch().native()));
  config_.user = "root";
  restart();
  EXPECT_THAT(isolation().support().unavailable.value_or(""), HasSubstr("sandbox.user"));
}

TEST_P(DockerSandbox, CanWriteItsHomeThoughTheImagesTmpIsRootsAlone) {
  const std::string image = config_.image.value();
  const std::string name = "trimus-test-" + to_hex(random_bytes(6));
  test::must_run(
      {"docker", "run", "--name", name, "--network=none", "--user=0", image, "chmod", "755", "/tmp"});
  test::must_run({"docker", "commit", name, name});
  test::must_run({"docker", "rm", name});
  config_.image = name;
  EXPECT_EQ(run(shell("echo kept > $HOME/file; cat /tmp/file")).out, "kept\n");
  test::must_run({"docker", "image", "rm", name});
}

TEST_P(DockerSandbox, ResolvesAllowedNamesAndNoOthers) {
  egress_config_.hosts[{Hostname::parse("allowed.test"), 80}] = SocketAddress::parse("127.0.0.1:1");
  isolation();
  egress_->set_rules(CompanyId::initial(), RuleSet({EgressRule::parse("allowed.test")}));
  EXPECT_THAT(output_of("getent hosts allowed.test; getent hosts denied.test || echo denied"),
              testing::MatchesRegex("[0-9.]+ +allowed.test\ndenied\n"));
}

}  // namespace
}  // namespace trimus::worker
