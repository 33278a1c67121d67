#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"
#include "tests/support/mock_internet.h"

namespace trimus::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

// Public in form, so that the default egress guards pass it. Both exist only in the test's own namespaces,
// which have no route out.
const std::string kMirror = "11.0.0.1";
const std::string kHost = "11.0.0.2";

constexpr const char* kWheel = R"sh(cd "$0"; mkdir -p simple/greeter greeter-1.0.dist-info
printf 'def greet(name):\n    return "hello " + name\ndef main():\n    print(greet("script"))\n' >greeter.py
cd greeter-1.0.dist-info; : >RECORD
printf 'Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n' >METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >WHEEL
printf '[console_scripts]\ngreet = greeter:main\n' >entry_points.txt
cd ..; python3 -m zipfile -c simple/greeter/greeter-1.0-py3-none-any.whl greeter.py greeter-1.0.dist-info
)sh";

constexpr const char* kToolchainProject = R"sh(cd "$0"; mkdir project; cd project; git init -q
echo greeter==1.0 >requirements.txt; printf '.venv/\n__pycache__/\n' >.gitignore
cat >test_app.py <<END
import unittest, greeter
class Greeting(unittest.TestCase):
    def test_it(self): self.assertEqual(greeter.greet("you"), "hello you")
END
cd ..; echo private >notes.txt; /usr/bin/python3 -m venv --without-pip tools
printf '#!%s/tools/bin/python\nimport sys; print(sys.prefix)\n' "$PWD" >tools/bin/where; chmod -R a+rX tools
chmod a+x tools/bin/where
)sh";

// `trimus dev` on a laptop whose only neighbour is a package mirror.
class Toolchain : public testing::Test {
 protected:
  struct World {
    NetworkNamespace outside;
    NetworkNamespace laptop;
    std::optional<MockInternet> mirror;
    TemporaryDirectory home{"/var/tmp"};
    std::optional<BackgroundProcess> dev;
  };

  void SetUp() override {
    SKIP_UNLESS_ROOT();
    world_ = std::make_unique<World>();
    world_->laptop.link(kHost, world_->outside, kMirror);
    must_run({"sh", "-ec", kWheel, world_->mirror.emplace(&world_->outside, kMirror).files()});
    must_run({"sh", "-ec", kToolchainProject, home()});
    replace_file(home() / "resolv.conf", "nameserver " + kMirror + "\n", 0644);
  }

  const fs::path& home() const { return world_->home.path(); }
  const MockInternet& mirror() const { return *world_->mirror; }

  Command command(const Arguments& argv) const {
    Command command{
        .argv = world_->laptop.enter(argv), .environment = bare_environment(), .directory = home()};
    command.environment["HOME"] = home();
    // With an engine, it would claim the machine's one default egress network.
    command.environment["DOCKER_HOST"] = "unix://" + (home() / "no-docker.sock").native();
    return command;
  }

  // In a mount namespace of its own, where the mirror is the system's resolver.
  BackgroundProcess& start_dev(const Arguments& flags) {
    const Arguments dev{"unshare",
                        "--mount",
                        "sh",
                        "-ec",
                        R"(mount --bind resolv.conf /etc/resolv.conf; exec "$@")",
                        "sh",
                        product_program("trimus"),
                        "dev"};
    return world_->dev.emplace(command(dev + flags), home() / "dev");
  }

  CommandResult trimus(const Arguments& arguments) const {
    return run_command(command(Arguments{product_program("trimus")} + arguments),
                       Clock::now() + 3 * kPatience);
  }

  CommandResult run(const std::string& setup, const std::string& script) const {
    return trimus({"run", "--workspace", "project", "--out", "out", "--env",
                   "PIP_INDEX_URL=http://allowed.example/simple", "--env", "PIP_TRUSTED_HOST=allowed.example",
                   "--set", "adapter_config.setup=" + Json({"sh", "-ec", setup}).dump(), "--", "sh", "-ec",
                   script});
  }

 private:
  std::unique_ptr<World> world_;
};

TEST_F(Toolchain, APythonProjectInstallsFromAnAllowedMirrorAndRunsItsTests) {
  start_dev({}).await_line("Trimus is running at ");
  const CommandResult denied = run("/usr/bin/python3 -m pip install --retries 0 -r requirements.txt", "true");
  EXPECT_NE(denied.status, 0);
  EXPECT_THAT(denied.err, HasSubstr("trimus egress allow allowed.example"));

  ASSERT_EQ(trimus({"egress", "allow", "allowed.example"}).status, 0);
  const CommandResult user = run("/usr/bin/python3 -m pip install -q --user -r requirements.txt",
                                 "/usr/bin/python3 -m unittest; greet");
  EXPECT_EQ(user.out, "hello script\n") << user.err;
  EXPECT_THAT(user.err, HasSubstr("Ran 1 test"));
  EXPECT_THAT(mirror().seen(), Contains(HasSubstr("greeter-1.0-py3-none-any.whl")));

  const CommandResult venv =
      run("/usr/bin/python3 -m venv .venv; .venv/bin/pip install -q -r requirements.txt",
          ".venv/bin/python -m unittest; echo passed >report.txt");
  EXPECT_EQ(venv.status, 0) << venv.err;
  EXPECT_THAT(venv.err, HasSubstr("Ran 1 test"));
  EXPECT_EQ(must_run({"sh", "-c", "grep -rh '^diff' \"$0\"", home() / "out"}),
            "diff --git a/report.txt b/report.txt\n");
}

TEST_F(Toolchain, AToolIsOnThePathReadOnlyAndWithoutTheHomeAroundIt) {
  BackgroundProcess& mistaken = start_dev({"--tool", "absent"});
  EXPECT_EQ(mistaken.wait(), 1);
  EXPECT_THAT(mistaken.err(), HasSubstr("--tool \"absent\""));

  replace_file(home() / "worker.toml", "slots = 1\n");
  start_dev({"--tool", "tools/bin/where", "--tool", "sh", "--worker-config", "worker.toml"})
      .await_line("Trimus is running at ");
  const CommandResult result = trimus({"run", "--", "sh", "-c", "cd $(where) && ls ..; touch lib/x"});
  EXPECT_EQ(result.out, "tools\n");
  EXPECT_THAT(result.err, HasSubstr("Read-only file system"));
}

}  // namespace
}  // namespace trimus::test
