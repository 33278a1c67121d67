// A coordinator and a worker whose only way out is a real proxy, in networks of the test's own.
#include <fmt/core.h>

#include "shared/text/strings.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"
#include "tests/support/mock_internet.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kProxyAddress = "11.0.0.1";
constexpr const char* kProxyPassword = "proxy-password";

class BehindAProxy : public testing::Test {
 protected:
  // Only the proxy can resolve the servers' names, or reach them.
  struct World {
    NetworkNamespace outside;
    NetworkNamespace office;
    MockInternet servers{&outside, "127.0.0.1"};
    TemporaryDirectory files{"/var/tmp"};
    std::optional<BackgroundProcess> proxy;
    std::optional<Instance> instance;
  };

  void SetUp() override {
    SKIP_UNLESS_ROOT();
    World& world = world_.emplace();
    const fs::path& files = world.files.path();
    world.office.link("11.0.0.2", world.outside, kProxyAddress);
    fs::permissions(files, fs::perms{0755});
    replace_file(files / "ca.pem", world.servers.authority_pem(), 0644);
    replace_file(files / "hosts", "127.0.0.1 allowed.example other.example\n", 0644);
    replace_file(files / "proxy.conf",
                 fmt::format("Port 3128\nListen {}\nBasicAuth ada {}\nConnectPort 443\nConnectPort 2222\n",
                             kProxyAddress, kProxyPassword));
    world.proxy.emplace(Command{.argv = world.outside.enter(
                                    {"unshare", "--mount", "sh", "-ec",
                                     "mount --bind hosts /etc/hosts; exec tinyproxy -d -c proxy.conf"}),
                                .environment = bare_environment(),
                                .directory = files},
                        files / "proxy");
    ASSERT_TRUE(
        eventually([&] { return world.proxy->out().find("Accepting connections") != std::string::npos; }));
  }

  Instance& start(const char* password = kProxyPassword) {
    const fs::path& files = world_->files.path();
    const Environment proxied{{"HTTPS_PROXY", fmt::format("http://ada:{}@{}:3128", password, kProxyAddress)}};
    Instance& instance =
        world_->instance.emplace(InstanceOptions{.serve_flags = {"--outbound-ca", files / "ca.pem"},
                                                 .network = &world_->office,
                                                 .environment = proxied});
    instance.add_worker(
        {.config = fmt::format("sandbox.read_only_paths = ['{}']", (files / "ca.pem").native()),
         .environment = proxied,
         .network = &world_->office});
    instance.must({"egress", "allow", "allowed.example", "allowed.example:2222"});
    return instance;
  }

  CommandResult run(const std::string& script) const {
    return world_->instance->run_script(
        script, {"--env", "CURL_CA_BUNDLE=" + (world_->files.path() / "ca.pem").native()});
  }
  std::vector<std::string> seen() const { return world_->servers.seen(); }

  std::optional<World> world_;
};

TEST_F(BehindAProxy, ARunReachesAllowedNamesAndNoOthers) {
  start();
  // tinyproxy ends a tunnel when either side has sent its last byte, so the run waits for the echo first.
  const CommandResult allowed =
      run(R"(curl -sS https://allowed.example/hello.txt http://allowed.example/hello.txt
      bash -c 'exec 3<>/dev/tcp/allowed.example/2222; echo said >&3; head -n 2 <&3'; env | grep -i proxy)");
  EXPECT_THAT(allowed.out,
              testing::StartsWith(fmt::format("{0}{0}greetings\nsaid\n", MockInternet::kGreeting)))
      << allowed.err;
  EXPECT_THAT(allowed.out, Not(HasSubstr(kProxyPassword)));

  const CommandResult others = run(fmt::format(
      R"(curl -s https://other.example/; curl -s --connect-to ::allowed.example: https://other.example/
         curl -s -x http://allowed.example:80 http://other.example/; curl -s -p -x http://allowed.example:80 https://other.example/
         curl -s -x http://{}:3128 https://other.example/; curl -si -X TRACE http://allowed.example/)",
      kProxyAddress));
  EXPECT_THAT(others.err, HasSubstr("denied other.example"));
  EXPECT_THAT(others.out, Not(HasSubstr("Proxy-Authorization")));
  EXPECT_THAT(seen(), Not(Contains(HasSubstr("other.example"))));
  EXPECT_THAT(world_->proxy->out(), Not(HasSubstr("other.example")));
}

TEST_F(BehindAProxy, ClonesPeersAndLambdaCallsGoThroughIt) {
  Instance& instance = start();
  must_run({"sh", "-ec", R"(cd "$0"; git init -q source; cd source; echo cloned >a; git add a
              git -c user.name=A -c user.email=a@example.com commit -qm first; git clone -q --bare . ../project.git)",
            world_->servers.files()});
  const CommandResult clone = instance.run_script("cat a", {"--git", "http://allowed.example/project.git"});
  EXPECT_EQ(clone.out, "cloned\n") << clone.err;

  instance.must({"agent", "create", "service", "--adapter", "lambda", "--set",
                 "adapter_config.endpoint_url=https://other.example/call"});
  instance.trimus({"run", "--agent", "service", "--prompt", "hi"});
  EXPECT_THAT(seen(), Contains("request other.example /call"));

  fs::create_directory(world_->servers.files() / ".well-known");
  replace_file(world_->servers.files() / ".well-known/agent-card.json",
               R"({"name": "Helper", "description": "Helps", "version": "1",
    "supportedInterfaces": [{"url": "https://other.example/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
    "capabilities": {}, "defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"], "skills": []})");
  instance.must({"peer", "add", "helper", "--url", "https://other.example"});
  instance.trimus({"run", "--peer", "helper", "--prompt", "hi"});
  EXPECT_THAT(seen(), Contains("request other.example /a2a"));
}

TEST_F(BehindAProxy, ALocalNameStillNeedsConsent) {
  Instance& instance = start();
  const CommandResult made = instance.trimus({"agent", "create", "wiki", "--adapter", "lambda", "--set",
                                              "adapter_config.endpoint_url=https://wiki.internal/"});
  EXPECT_THAT(made.err + instance.trimus({"run", "--agent", "wiki", "--prompt", "hi"}).err,
              HasSubstr("--allow-private"));
  instance.must({"egress", "allow", "wiki.internal"});
  EXPECT_THAT(run("curl -s https://wiki.internal/").err, HasSubstr("denied wiki.internal"));
  EXPECT_THAT(world_->proxy->out(), Not(HasSubstr("wiki.internal")));
}

TEST_F(BehindAProxy, ItsRefusalIsNamedWithoutThePassword) {
  start("wrong-password");
  const CommandResult refused = run("curl -s http://allowed.example/hello.txt");
  EXPECT_THAT(refused.out + refused.err,
              AllOf(Not(HasSubstr("wrong-password")), Not(HasSubstr(MockInternet::kGreeting))));
  EXPECT_THAT(world_->instance->trimus({"peer", "add", "helper", "--url", "https://other.example"}).err,
              AllOf(HasSubstr("through the proxy"), Not(HasSubstr("wrong-password"))));
}

}  // namespace
}  // namespace trimus::test
