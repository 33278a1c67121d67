#include "shared/os/system_error.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class PlainDev : public testing::TestWithParam<Account> {};

TEST_P(PlainDev, RunsASandboxAndNamesTheLimitsThatItCannotEnforce) {
  SKIP_UNLESS_ROOT();
  const bool is_root = GetParam() == Account::own;
  const TemporaryDirectory home("/var/tmp");
  // The checkout may lie where that user cannot look.
  for (const char* program : {"trimus", "trimus-coordinator", "trimus-worker"}) {
    fs::copy_file(product_program(program), home.path() / program);
  }
  if (!is_root) checked(::chown(home.path().c_str(), 65'100, 65'100), "hand over a home");
  const auto trimus = [&](const Arguments& arguments) {
    const Arguments as_user{"setpriv", "--reuid=65100", "--regid=65100", "--clear-groups"};
    Command command{.argv = (is_root ? Arguments() : as_user) + Arguments{home.path() / "trimus"} + arguments,
                    .environment = bare_environment(),
                    .directory = home.path()};
    command.environment["HOME"] = home.path();
    // With an engine, it would claim the machine's one default egress network.
    command.environment["DOCKER_HOST"] = "unix://" + (home.path() / "no-docker.sock").native();
    return command;
  };
  BackgroundProcess dev(trimus({"dev", "--listen", "127.0.0.1:0"}), home.path() / "dev");
  dev.await_line("Trimus is running at ");

  const CommandResult result = run_command(trimus({"run", "--", "uname", "-n"}), Clock::now() + kPatience);
  EXPECT_EQ(result.out, "sandbox\n") << result.err;
  if (is_root) {
    EXPECT_THAT(dev.err(), Not(HasSubstr("no limit")));
    const Arguments limit{"run", "--set", "adapter_config.memory=64m", "--", "true"};
    EXPECT_EQ(run_command(trimus(limit), Clock::now() + kPatience).status, 0);
  } else {
    EXPECT_THAT(dev.err(), HasSubstr("no limit on `cpus` or `memory`"));
  }
}

INSTANTIATE_TEST_SUITE_P(As, PlainDev, testing::Values(Account::own, Account::ordinary),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace trimus::test
