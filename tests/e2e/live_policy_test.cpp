#include "tests/support/egress_subnet.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"
#include "tests/support/mock_internet.h"
#include "tests/support/test_image.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

// BusyBox, so that both runtimes run the same programs.
const std::string kPolicyPrelude = R"sh(
address_of() { busybox nslookup -type=a "$1" | busybox awk '/^Address: / { print $2 }'; }
is_denied() { busybox nslookup -type=a "$1" | grep -q NXDOMAIN; }
is_allowed() { [ "$(address_of "$1")" ]; }
await() { for i in $(seq 600); do "$@" && return; sleep 0.1; done; }
request() { printf 'GET /hello.txt HTTP/1.0\r\nHost: allowed.example\r\n\r\n' | busybox nc "$1" 80; }
)sh";

class LivePolicy : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    std::string config = "sandbox.runtime = '" + GetParam() + "'\n";
    if (GetParam() == "docker") {
      SKIP_UNLESS_ROOT();
      SKIP_UNLESS(docker_is_usable(), "needs Docker");
      config += subnet_.emplace().toml() + "sandbox.image = '" + image_.emplace().name() + "'\n";
    }
    config += "[egress.hosts]\n'allowed.example:80' = '" + internet_.endpoint("http") +
              "'\n'allowed.example:2222' = '" + internet_.endpoint("echo") + "'\n";
    instance_.add_worker({.config = config});
  }

  Instance& instance() { return instance_; }

 private:
  std::optional<TestImage> image_;
  std::optional<EgressSubnet> subnet_;
  MockInternet internet_;
  Instance instance_;
};

TEST_P(LivePolicy, AllowAndRemoveReachARunningTaskAndTheLastRemovalDeniesAll) {
  const std::string task = instance().submit_script(kPolicyPrelude + R"sh(
is_denied allowed.example && echo denied at first
await is_allowed allowed.example
known=$(address_of allowed.example)
request $known
await is_denied allowed.example && echo denied again
request $known)sh");
  ASSERT_TRUE(instance().await_output(task, "denied at first"));
  instance().must({"egress", "allow", "allowed.example"});
  ASSERT_TRUE(instance().await_output(task, MockInternet::kGreeting));
  instance().must({"egress", "remove", "allowed.example"});
  instance().await_end(task);

  const std::string output = instance().must({"logs", task});
  const std::size_t after_removal = output.find("denied again\n");
  ASSERT_NE(after_removal, std::string::npos) << output;
  EXPECT_THAT(output.substr(after_removal),
              AllOf(HasSubstr("HTTP/1.1 403 Forbidden"),
                    HasSubstr("denied allowed.example port 80: it is not on the allowlist"),
                    HasSubstr("`trimus egress allow allowed.example`")));
}

TEST_P(LivePolicy, RemovalCutsAnOpenConnectionAndDenialsAreGroupedByName) {
  instance().must({"egress", "allow", "allowed.example:2222"});
  // The client's input never ends, so only the gateway can end the connection.
  const std::string cut = instance().submit_script(
      "mkfifo /tmp/input; busybox nc allowed.example 2222 <>/tmp/input; echo ended", {"--timeout", "60"});
  ASSERT_TRUE(instance().await_output(cut, "greetings"));
  EXPECT_EQ(instance().json({"show", cut})["state"], "running");
  instance().must({"egress", "remove", "allowed.example:2222"});
  EXPECT_EQ(instance().await_end(cut)["state"], "succeeded");

  const std::string denied =
      instance().submit_script(kPolicyPrelude + "for i in 1 2 3; do is_denied allowed.example; done");
  EXPECT_EQ(instance().await_end(denied)["state"], "succeeded");

  const Json groups = instance().json({"egress", "denials"});
  ASSERT_EQ(groups.size(), 1U) << groups;
  EXPECT_EQ(groups[0]["name"], "allowed.example");
  EXPECT_EQ(groups[0]["count"], 4);
  EXPECT_THAT(groups[0]["reasons"].get<Arguments>(), UnorderedElementsAre("rule_removed", "not_allowed"));
  EXPECT_THAT(groups[0]["tasks"].get<Arguments>(), UnorderedElementsAre(cut, denied));
  EXPECT_LE(groups[0]["first_at"].get<std::string>(), groups[0]["last_at"].get<std::string>());
}

INSTANTIATE_TEST_SUITE_P(Runtime, LivePolicy, testing::Values("native", "docker"),
                         [](const auto& runtime) { return runtime.param; });

}  // namespace
}  // namespace trimus::test
