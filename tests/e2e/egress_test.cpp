#include <set>

#include "coordinator/store/denials.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"
#include "tests/support/mock_internet.h"

namespace trimus::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Public in form, so that it meets the checks that a real server would. It exists only in the test's own
// namespaces, which have no route out.
const std::string kServer = "11.0.0.1";
const std::string kHost = "11.0.0.2";

class SandboxEgress : public testing::TestWithParam<Account> {
 protected:
  struct World {
    NetworkNamespace outside;
    NetworkNamespace host;
    std::optional<MockInternet> internet;
    Instance instance{{.network = &host}};
  };

  void SetUp() override {
    SKIP_UNLESS_ROOT();
    world_ = std::make_unique<World>();
    world_->host.link(kHost, world_->outside, kServer);
    world_->internet.emplace(&world_->outside, kServer);
    instance().add_worker({.config = "egress.resolvers = ['" + kServer + "']",
                           .account = GetParam(),
                           .network = &world_->host});
    instance().must({"egress", "allow", "allowed.example"});
  }

  Instance& instance() { return world_->instance; }
  MockInternet& internet() { return world_->internet.value(); }
  const NetworkNamespace& host() { return world_->host; }

  // The script finds the mock's authority in /tmp/ca.pem.
  CommandResult run(const std::string& script) {
    return instance().run_script("cat >/tmp/ca.pem; " + script, {"--prompt=" + internet().authority_pem()});
  }

  std::set<std::string> denials() {
    std::set<std::string> found;
    for (const Json& denial : instance().json({"egress", "denials"})) {
      for (const Json& reason : denial["reasons"]) {
        found.insert(denial["name"].get<std::string>() + " " + reason.get<std::string>());
      }
    }
    return found;
  }

 private:
  std::unique_ptr<World> world_;
};

TEST_P(SandboxEgress, CurlGitAndPythonReachAnAllowedNameWithNoProxySettings) {
  must_run({"sh", "-ec",
            "cd \"$0\"; git init -q source; cp hello.txt source; git -C source add .;"
            "git -C source -c user.name=test -c user.email=test@allowed.example commit -qm first;"
            "git clone -q --bare source repository.git; git -C repository.git update-server-info",
            internet().files()});
  EXPECT_EQ(run("env | grep -ci proxy").out, "0\n");
  for (const char* script : {
           "curl -sS http://allowed.example/hello.txt",
           "curl -sS --cacert /tmp/ca.pem https://allowed.example/hello.txt",
           "git -c http.sslCAInfo=/tmp/ca.pem clone -q https://allowed.example/repository.git /tmp/clone && "
           "cat /tmp/clone/hello.txt",
           "SSL_CERT_FILE=/tmp/ca.pem python3 -c \"import urllib.request as r; "
           "print(r.urlopen('https://allowed.example/hello.txt').read().decode(), end='')\"",
       }) {
    const CommandResult result = run(script);
    EXPECT_EQ(result.out, MockInternet::kGreeting) << script << "\n" << result.err;
  }
  EXPECT_THAT(denials(), IsEmpty());
}

TEST_P(SandboxEgress, ADeniedNameGetsNxdomainAndOneRowAndIsNeverLookedUp) {
  const CommandResult result = run(R"sh(echo $TRIMUS_TASK_ID; curl -sSo /dev/null http://allowed.example/
python3 -c "
import socket
for _ in range(3):
    try:
        socket.getaddrinfo('denied.example', 80, socket.AF_INET)
    except socket.gaierror as error:
        print(error.errno == socket.EAI_NONAME)")sh");
  const std::string task = result.out.substr(0, result.out.find('\n'));
  EXPECT_EQ(result.out, task + "\nTrue\nTrue\nTrue\n");
  EXPECT_THAT(result.err, HasSubstr("trimus egress allow denied.example"));

  const Json rows = instance().json({"show", task})["denials"];
  ASSERT_EQ(rows.size(), 1U) << rows;
  EXPECT_EQ(rows[0]["company"], "default");
  EXPECT_EQ(rows[0]["task"], task);
  EXPECT_EQ(rows[0]["name"], "denied.example");
  EXPECT_EQ(rows[0]["count"], 3);
  EXPECT_THAT(internet().seen(), Contains("dns allowed.example"));
  EXPECT_THAT(internet().seen(), Not(Contains(HasSubstr("denied"))));
}

TEST_P(SandboxEgress, RawAddressesAndOtherHostsBehindAnAllowedNameGetNoConnection) {
  for (const std::string& script : std::vector<std::string>{
           "curl -fsS http://" + kServer + "/hello.txt",
           "curl -fsS -H 'Host: allowed.example' http://" + kServer + "/hello.txt",
           "curl -fsS --cacert /tmp/ca.pem --resolve allowed.example:443:" + kServer +
               " https://allowed.example/hello.txt",
           "curl -fsS -H 'Host: other.example' http://allowed.example/hello.txt",
           "curl -fsS --cacert /tmp/ca.pem --connect-to ::allowed.example: https://other.example/hello.txt",
           "curl -fsS telnet://allowed.example:2222 </dev/null",
           "curl -fsS telnet://" + kServer + ":2222 </dev/null",
       }) {
    const CommandResult result = run(script);
    EXPECT_NE(result.status, 0) << script;
    EXPECT_EQ(result.out, "") << script;
  }
  EXPECT_THAT(internet().seen(), Not(Contains(HasSubstr("connection"))));
  EXPECT_THAT(denials(), Contains(kServer + " raw_address"));
  EXPECT_THAT(denials(), Contains("other.example host_mismatch"));

  // The same server does answer that name once it is allowed.
  instance().must({"egress", "allow", "other.example"});
  EXPECT_EQ(run("curl -fsS --cacert /tmp/ca.pem https://other.example/hello.txt").out,
            MockInternet::kGreeting);
}

TEST_P(SandboxEgress, ServicesOnTheWorkersHostGetNoConnection) {
  for (const std::string& address : {std::string("127.0.0.1"), kHost}) {
    const MockInternet service(&host(), address);
    EXPECT_EQ(must_run(host().enter({"curl", "-sS", "http://" + address + "/hello.txt"})),
              MockInternet::kGreeting);
    const auto before = service.seen();
    for (const std::string& url : {"http://" + address + "/hello.txt", "telnet://" + address + ":2222",
                                   std::string("http://localhost/hello.txt")}) {
      const CommandResult result = run("curl -fsS " + url + " </dev/null");
      EXPECT_NE(result.status, 0) << url;
      EXPECT_EQ(result.out, "") << url;
    }
    EXPECT_EQ(service.seen(), before);
  }
}

TEST_P(SandboxEgress, AServerThatSpeaksFirstWorksOnAnAllowedPort) {
  instance().must({"egress", "allow", "allowed.example:2222"});
  const CommandResult result = run("bash -c 'exec 3<>/dev/tcp/allowed.example/2222; head -n 1 <&3'");
  EXPECT_EQ(result.out, "greetings\n") << result.err;
}

INSTANTIATE_TEST_SUITE_P(Worker, SandboxEgress, testing::Values(Account::own, Account::ordinary),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace trimus::test
