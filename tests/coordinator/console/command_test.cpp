// `trimus console` and `trimus dev`, as real programs.
#include <csignal>

#include "shared/text/strings.h"
#include "tests/coordinator/console/browser.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

void expect_signs_in(Browser browser) {
  EXPECT_EQ(browser.sign_in().status, 201);
  EXPECT_EQ(browser.get("/v1/whoami").json()["token"]["role"], "operator");
}

TEST(ConsoleCommand, PrintsTheLinkAloneOnTheCoordinatorsHost) {
  const Instance instance;
  const std::string link = instance.must({"console"});
  EXPECT_THAT(link, MatchesRegex("http://127.0.0.1:[0-9]+/sign-in#[0-9a-f]{64}\n"));
  expect_signs_in(Browser(std::string(trim(link))));
  EXPECT_EQ(instance.json({"console"})["via"], "loopback");
  EXPECT_THAT(instance.trimus({"console", "--relay", "0.0.0.0:0"}).err, HasSubstr("only on loopback"));
}

TEST(ConsoleCommand, RelaysWhenOnlyThePrivateListenerIsInReach) {
  Instance instance({.serve_flags = {"--console-listen", "off"}});
  BackgroundProcess& relay = instance.start_trimus({"console"});
  expect_signs_in(Browser("http://" + relay.await_line("http://")));
  relay.signal(SIGTERM);
  EXPECT_EQ(relay.wait(), 0);

  const std::string direct = instance.json({"console", "--no-relay"}).at("url");
  expect_signs_in(Browser(direct, instance.api_options().trusted_pem));
}

TEST(SqliteRestore, RevivesNoUsedLinkOrEndedSession) {
  Instance instance;
  Browser signed_out(instance.json({"console"}).at("url"));
  Browser used(instance.json({"console"}).at("url"));
  ASSERT_EQ(signed_out.sign_in().status, 201);
  const std::string state = instance.directory() / "coordinator";
  const std::string backup = instance.directory() / "backup";
  must_run({product_program("trimus-coordinator"), "backup", "--dir", state, backup});
  ASSERT_EQ(signed_out.send("DELETE", "/v1/console/session").status, 200);
  ASSERT_EQ(used.sign_in().status, 201);

  instance.coordinator().kill_and_wait();
  must_run({product_program("trimus-coordinator"), "restore", "--replace", "--dir", state, backup});
  instance.start_coordinator();
  EXPECT_EQ(signed_out.get("/v1/whoami").status, 401);
  EXPECT_EQ(used.sign_in().status, 401);
  expect_signs_in(Browser(instance.json({"console"}).at("url")));
}

TEST(ConsoleCommand, DevPrintsALinkToo) {
  Instance instance;
  BackgroundProcess& dev =
      instance.start_trimus({"dev", "--dir", instance.directory() / "dev", "--listen", "127.0.0.1:0"});
  expect_signs_in(Browser(dev.await_line("Console: ")));
}

}  // namespace
}  // namespace trimus::test
