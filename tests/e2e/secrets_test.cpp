// Secrets and agents, through the real client, coordinator and sandbox.
#include <fcntl.h>
#include <termios.h>

#include <array>
#include <cstdlib>

#include "coordinator/store/denials.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string kValue = "tk_4f9a \"quoted\" 1c2d3e";
// Shows that a run has the value, without printing it.
const std::string kReversed = "e3d2c1 \"detouq\" a9f4_kt";

Arguments files_holding(const fs::path& root, std::string_view text) {
  Arguments found;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    if (entry.is_regular_file() && read_file(entry.path(), 1024 * kMiB).find(text) != std::string::npos)
      found.push_back(entry.path());
  }
  return found;
}

class SecretsEndToEnd : public testing::Test {
 protected:
  void SetUp() override { instance_.must({"secret", "set", "APP_TOKEN"}, kValue + "\n"); }

  std::string token(const Arguments& flags = {}) const {
    return std::string(trim(instance_.must(Arguments{"token", "create"} + flags)));
  }
  CommandResult as(const std::string& token, const Arguments& arguments) const {
    Command client = instance_.trimus_command(arguments);
    client.environment["TRIMUS_TOKEN"] = token;
    return run_command(client, Clock::now() + kPatience);
  }

  Instance instance_;
};

TEST_F(SecretsEndToEnd, OnlyTheRunThatNamesOneHasItAndItsLogDoesNot) {
  instance_.add_worker();
  const CommandResult named = instance_.run_script(
      R"(echo "$APP_TOKEN" | rev; echo "is $APP_TOKEN"; echo "$APP_TOKEN" | base64 >&2; printf tk_4)",
      {"--secret", "app_token"});
  EXPECT_EQ(named.out, kReversed + "\nis [redacted APP_TOKEN]\ntk_4") << named.err;
  EXPECT_THAT(named.err, HasSubstr("[redacted APP_TOKEN]\n"));
  EXPECT_EQ(instance_.run_script("echo ${APP_TOKEN-unset}").out, "unset\n");
  EXPECT_THAT(files_holding(instance_.directory(), "tk_4f9a"), IsEmpty()) << "the store and the log";
}

TEST_F(SecretsEndToEnd, ItNeverReachesTheWorkersDisk) {
  const WorkerHost& host = instance_.add_worker();
  // The value comes in two writes, and the run lasts, so that its journal does.
  const std::string id = instance_.submit_script(
      R"(printf %s "${APP_TOKEN%% *}"; sleep 0.2; echo " ${APP_TOKEN#* }"; sleep 600)",
      {"--secret", "APP_TOKEN"});
  ASSERT_TRUE(instance_.await_output(id, "[redacted APP_TOKEN]\n"));
  EXPECT_THAT(files_holding(host.home(), "[redacted APP_TOKEN]"), Not(IsEmpty())) << "the journal is there";
  EXPECT_THAT(files_holding(host.directory(), "tk_4f9a"), IsEmpty());
  instance_.must({"cancel", id});
  EXPECT_EQ(instance_.await_end(id)["state"], "cancelled");
}

TEST_F(SecretsEndToEnd, ADeniedNameThatHoldsOneIsNotRecorded) {
  instance_.add_worker();
  instance_.must({"secret", "set", "LABEL"}, "Hunter22");
  const std::string id = instance_.submit_script(R"(getent hosts "$LABEL.example")", {"--secret", "LABEL"});
  EXPECT_EQ(instance_.await_end(id)["denials"].at(0)["name"], "[redacted]");
  EXPECT_THAT(files_holding(instance_.directory(), "hunter22"), IsEmpty());
}

TEST_F(SecretsEndToEnd, AnotherCompanyOnTheSameWorkerHasOnlyItsOwn) {
  instance_.must({"company", "create", "other"});
  instance_.add_worker({.companies = {"default", "other"}});
  const Arguments theirs{"--company", "other", "--secret", "APP_TOKEN"};
  EXPECT_EQ(instance_.json({"secret", "list", "--company", "other"}), Json::array());
  EXPECT_THAT(instance_.run_script("true", theirs).err, HasSubstr("has no secret APP_TOKEN"));
  instance_.must({"secret", "set", "APP_TOKEN", "--company", "other"}, "their own\r\n");
  EXPECT_EQ(instance_.run_script(R"(echo "$APP_TOKEN" | rev)", theirs).out, "nwo rieht\n");
}

TEST_F(SecretsEndToEnd, AMemberGetsOneOnlyThroughItsAgent) {
  instance_.add_worker();
  instance_.must({"agent", "create", "reverser", "--secret", "APP_TOKEN", "--", "sh", "-c",
                  R"(cat; echo "$TRIMUS_AGENT_ID"; echo "$APP_TOKEN" | rev)"});
  const std::string member = token();
  EXPECT_EQ(as(member, {"run", "--agent", "reverser", "--prompt", "hi "}).out,
            "hi reverser\n" + kReversed + "\n");
  for (const Arguments& attempt :
       {Arguments{"--secret", "APP_TOKEN", "--", "env"}, Arguments{"--agent", "reverser", "--", "env"},
        Arguments{"--agent", "reverser", "--env", "ENV=/dev/stdin"}}) {
    EXPECT_EQ(as(member, Arguments{"run"} + attempt).status, 125) << join(attempt, " ");
  }
  const std::string limited = token({"--agent", "reverser"});
  EXPECT_EQ(as(limited, {"run", "--agent", "reverser"}).status, 0);
  EXPECT_THAT(as(limited, {"run", "--", "true"}).err, HasSubstr("only the tasks of these agents: reverser"));
  EXPECT_EQ(instance_.json({"list"}).size(), 2);
}

TEST_F(SecretsEndToEnd, ARunWhoseGrantWasWithdrawnFailsAndNamesIt) {
  instance_.must({"agent", "create", "holder", "--secret", "APP_TOKEN", "--", "echo", "ran"});
  const std::string id(trim(as(token(), {"submit", "--agent", "holder"}).out));
  instance_.must({"agent", "update", "holder", "--unset", "secrets.APP_TOKEN"});
  instance_.add_worker();
  const Json task = instance_.await_end(id);
  EXPECT_EQ(task["failure"]["reason"], "secret_unavailable");
  EXPECT_THAT(to_text(task["failure"]), HasSubstr("APP_TOKEN"));
  EXPECT_EQ(instance_.must({"logs", id}), "");
}

TEST_F(SecretsEndToEnd, AValueGivenAsAnArgumentIsRefusedAndNotRepeated) {
  for (const Arguments& words : {Arguments{"KEY", "hunter2"}, Arguments{"KEY=hunter2"}}) {
    const CommandResult result = instance_.trimus(Arguments{"secret", "set"} + words);
    EXPECT_THAT(result.err, HasSubstr("goes on stdin"));
    EXPECT_THAT(result.err, Not(HasSubstr("hunter2")));
  }
  EXPECT_THAT(instance_.trimus({"secret", "set", "KEY"}, "\n").err, HasSubstr("no value on stdin"));
  EXPECT_EQ(instance_.json({"secret", "list"}).size(), 1);
}

TEST_F(SecretsEndToEnd, ATerminalDoesNotEchoTheValue) {
  const UniqueFd keyboard(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  std::array<char, 64> device{};
  ASSERT_EQ(::unlockpt(keyboard.get()), 0);
  ASSERT_EQ(::ptsname_r(keyboard.get(), device.data(), device.size()), 0);
  const auto echoes = [&] {
    termios settings{};
    return ::tcgetattr(keyboard.get(), &settings) == 0 && (settings.c_lflag & tcflag_t{ECHO}) != 0;
  };
  const UniqueFd held_open(::open(device.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  Command command = instance_.trimus_command({"secret", "set", "TYPED"});
  command.argv = Arguments{"/bin/sh", "-c", R"(exec "$@" <"$0")", device.data()} + command.argv;
  BackgroundProcess client(command, instance_.directory() / "typing");

  ASSERT_TRUE(eventually([&] { return !echoes(); }));
  write_all(keyboard.get(), "hunter2\n");
  EXPECT_EQ(client.wait(), 0);
  EXPECT_THAT(client.out(), HasSubstr("TYPED is set"));
  EXPECT_TRUE(echoes());
}

TEST_F(SecretsEndToEnd, AnAgentIsChangedByFlagsAndReplacedByAFile) {
  const Arguments create{"agent",   "create", "fixer", "--adapter", "claude_sandbox",
                         "--model", "a",      "--tag", "gpu"};
  EXPECT_EQ(instance_.json(create), instance_.json(create));
  const Json changed = instance_.json({"agent", "update", "fixer", "--model", "b", "--secret", "APP_TOKEN"});
  EXPECT_EQ(changed["adapter_config"]["model"], "b");
  EXPECT_EQ(changed["tags"], Json::array({"gpu"}));
  EXPECT_EQ(instance_.json({"secret", "list"})[0]["agents"], Json::array({"fixer"}));
  EXPECT_EQ(parse_json(instance_.must({"agent", "update", "fixer", "-f", "-", "--json"}, to_text(changed))),
            changed);

  instance_.must({"agent", "update", "fixer", "-f", "-"},
                 "\xEF\xBB\xBF"
                 "adapter = 'codex_sandbox'\r\n");
  EXPECT_THAT(instance_.must({"agent", "show", "fixer"}), Not(HasSubstr("gpu")));
  EXPECT_THAT(instance_.trimus({"agent", "update", "fixer", "-f", "-"}).err, HasSubstr("has no settings"));
  EXPECT_THAT(instance_.must({"agent", "list"}), HasSubstr("codex_sandbox"));
  instance_.must({"agent", "remove", "fixer"});
  EXPECT_EQ(instance_.json({"agent", "list"}), Json::array());
}

}  // namespace
}  // namespace trimus::test
