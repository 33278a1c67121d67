// `run`, `submit`, `wait` and `logs`, through the real programs. The tasks use the local adapter, so that
// these cases need nothing of the machine.
#include <csignal>

#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/pseudo_terminal.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Client : public testing::Test {
 protected:
  Client() {
    instance_.add_worker({.config = "slots = 4", .environment = {{"TRIMUS_LOCAL_ADAPTERS", "allow"}}});
  }

  Instance& instance() { return instance_; }

  CommandResult run(const std::string& script, const Arguments& flags = {}) const {
    return instance_.run_script(script, local(flags));
  }

  static Arguments local(const Arguments& flags = {}) { return Arguments{"--adapter", "local"} + flags; }

  // Prints `before`, waits for open_gate(), prints `after` and exits with 3.
  std::string gated_script() const {
    return "echo before; until [ -e " + gate() + " ]; do sleep 0.05; done; echo after; exit 3";
  }
  void open_gate() const { replace_file(gate(), ""); }

  BackgroundProcess& start_run(const std::string& script) {
    BackgroundProcess& client = instance_.start_trimus(Arguments{"run"} + local({"--", "sh", "-c", script}));
    client.await_line("before");
    return client;
  }

  Json newest_task() const { return instance_.json({"list", "--limit", "1"}).at(0); }

 private:
  std::string gate() const { return instance_.directory() / "gate"; }

  Instance instance_;
};

TEST_F(Client, AnEmptyValueAfterAnEqualsSignDoesNotSwallowTheNextWord) {
  const CommandResult empty = run("cat; echo $A", {"--prompt=", "--env=A=b="});
  EXPECT_EQ(empty.status, 0) << empty.err;
  EXPECT_EQ(empty.out, "b=\n");
  EXPECT_EQ(run("cat", {"--prompt", "--timeout="}).out, "--timeout=");
  EXPECT_EQ(instance().json({"token", "create", "--name=", "--role=viewer"}).at("role"), "viewer");
}

TEST_F(Client, RunPassesEveryByteOnAndExitsWithTheTasksCode) {
  // Longer than any one chunk or reply, and with no line end.
  std::string bytes;
  for (unsigned i = 0; i < 3'000'001; ++i) bytes += static_cast<char>(i ^ (i >> 9U));
  const std::string file = instance().directory() / "bytes";
  replace_file(file, bytes);

  const CommandResult result = run("cat " + file + R"(; printf '\377\033[2J\r' >&2; exit 7)");
  const std::string id = newest_task().at("id");
  EXPECT_EQ(result.status, 7);
  EXPECT_TRUE(result.out == bytes) << result.out.size() << " bytes";
  EXPECT_EQ(result.err, "trimus: task " + id + "\n\xFF\x1b[2J\r\n" +
                            "trimus: failed (exit_code): the command exited with code 7\n");

  const CommandResult log = instance().trimus({"logs", id});
  EXPECT_TRUE(log.out == bytes) << log.out.size() << " bytes";
  EXPECT_EQ(log.err, "\xFF\x1b[2J\r");
}

TEST_F(Client, ArgumentsVariablesAndThePromptArriveAsWritten) {
  const std::string script = R"(printf '<%s>' "$@" "$A"; cat)";
  const Arguments words{"--", "sh", "-c", script, "sh", "", "[a,b]", "--help", "--", "$HOME *", "a\nb"};
  const std::string out = instance().must(
      Arguments{"run"} + local({"--env", "A=[x, y]=z", "--prompt-file", "-"}) + words, "caf\u00e9\r\n");
  EXPECT_EQ(out, "<><[a,b]><--help><--><$HOME *><a\nb><[x, y]=z>caf\u00e9\r\n");
  EXPECT_EQ(run("cat", {"--prompt", "- [a, b]"}).out, "- [a, b]");
}

TEST_F(Client, InputThatIsNotPassedOnIsPointedOut) {
  const CommandResult result = instance().trimus(Arguments{"run"} + local({"--", "cat"}), "data");
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(result.err, HasSubstr("--prompt-file -"));
}

TEST_F(Client, ATimeoutGives124FromRunAndWait) {
  const CommandResult result = run("sleep 600", {"--timeout", "1"});
  EXPECT_EQ(result.status, 124);
  EXPECT_THAT(result.err, HasSubstr("timeout_seconds"));
  EXPECT_EQ(instance().trimus({"wait", newest_task().at("id")}).status, 124);
}

TEST_F(Client, WhatTrimusCannotRunGives125AndQueuesNothing) {
  const std::vector<std::pair<Arguments, std::string>> cases{
      {{"run"}, "nothing to run"},
      {{"run", "true"}, "after `--`"},
      {{"run", "--timout", "5", "--", "true"}, "did you mean --timeout"},
      {{"run", "--adapter", "sandbx", "--", "true"}, "did you mean \"sandbox\""},
      {{"run", "--set", "adapter_config.memroy=1g", "--", "true"}, "did you mean \"memory\""},
      {{"run", "--company", "absent", "--", "true"}, "absent"},
      {{"wait", "0123"}, "0123"},
  };
  for (const auto& [arguments, complaint] : cases) {
    const CommandResult result = instance().trimus(arguments);
    EXPECT_EQ(result.status, 125) << complaint;
    EXPECT_EQ(result.out, "");
    EXPECT_THAT(result.err, HasSubstr(complaint));
  }
  EXPECT_EQ(instance().json({"list"}), Json::array());
}

TEST_F(Client, InterruptAndTerminateCancelTheTask) {
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT}) {
    BackgroundProcess& client =
        start_run("trap 'echo farewell; exit' TERM; echo before; while :; do sleep 1; done");
    client.signal(signal);
    EXPECT_EQ(client.wait(), 128 + signal);
    EXPECT_EQ(client.out(), "before\nfarewell\n");
    EXPECT_EQ(newest_task().at("state"), "cancelled");
  }
}

TEST_F(Client, AQueuedTaskSaysWhyItWaitsAndCanBeInterrupted) {
  BackgroundProcess& client =
      instance().start_trimus(Arguments{"run"} + local({"--tag", "GPU", "--", "true"}));
  ASSERT_TRUE(eventually([&] { return client.err().find("trimus: waiting: ") != std::string::npos; }));
  EXPECT_THAT(client.err(), HasSubstr("gpu"));
  client.signal(SIGINT);
  EXPECT_EQ(client.wait(), 130);
  EXPECT_EQ(client.out(), "");
  EXPECT_EQ(newest_task().at("state"), "cancelled");
}

TEST_F(Client, AHangupDetachesAndTheTaskGoesOn) {
  BackgroundProcess& client = start_run(gated_script());
  client.signal(SIGHUP);
  EXPECT_EQ(client.wait(), 128 + SIGHUP);
  const std::string id = newest_task().at("id");
  EXPECT_THAT(client.err(), HasSubstr("trimus logs -f --company default " + id));

  BackgroundProcess& follower = instance().start_trimus({"logs", "-f", id});
  follower.await_line("before");
  open_gate();
  EXPECT_EQ(follower.wait(), 0);
  EXPECT_EQ(follower.out(), "before\nafter\n");
  EXPECT_EQ(instance().trimus({"wait", id}).status, 3);
}

TEST_F(Client, RunResumesAfterALostConnection) {
  BackgroundProcess& client = start_run(gated_script());
  instance().coordinator().kill_and_wait();
  ASSERT_TRUE(eventually([&] { return client.err().find("trying again") != std::string::npos; }));
  open_gate();
  instance().start_coordinator();
  EXPECT_EQ(client.wait(), 3);
  EXPECT_EQ(client.out(), "before\nafter\n");
}

TEST_F(Client, ACancellationWaitsForACoordinatorThatIsAway) {
  BackgroundProcess& client = start_run(gated_script());
  instance().coordinator().kill_and_wait();
  client.signal(SIGINT);
  ASSERT_TRUE(eventually([&] { return client.err().find("cancelling") != std::string::npos; }));
  instance().start_coordinator();
  EXPECT_EQ(client.wait(), 130);
  EXPECT_EQ(newest_task().at("state"), "cancelled");
}

TEST_F(Client, GnuTimeoutCancelsTheTaskThoughItSignalsTwice) {
  for (const char* signal : {"TERM", "INT"}) {
    Command command = instance().trimus_command(Arguments{"run"} + local({"--", "sh", "-c", gated_script()}));
    command.argv = Arguments{"timeout", "--signal", signal, "600"} + command.argv;
    BackgroundProcess timeout(command, instance().directory() / signal);
    timeout.await_line("before");
    timeout.signal(SIGALRM);  // Its time is up.
    EXPECT_EQ(timeout.wait(), 124);
    EXPECT_EQ(instance().await_end(newest_task().at("id")).at("state"), "cancelled");
  }
}

TEST_F(Client, NoFurtherSignalLosesACancellation) {
  for (const int second : {SIGTERM, SIGINT, SIGHUP}) {
    BackgroundProcess& client = start_run(gated_script());
    instance().coordinator().signal(SIGSTOP);
    client.signal(SIGTERM);
    EXPECT_TRUE(eventually([&] { return client.err().find("cancelling") != std::string::npos; }));
    client.signal(second);
    instance().coordinator().signal(SIGCONT);
    EXPECT_GT(client.wait(), 128);
    EXPECT_EQ(instance().await_end(newest_task().at("id")).at("state"), "cancelled") << second;
  }
}

TEST_F(Client, AHangupThatArrivesWithATerminationDoesNotHideIt) {
  BackgroundProcess& client = start_run(gated_script());
  for (const int signal : {SIGSTOP, SIGTERM, SIGHUP, SIGCONT}) client.signal(signal);
  EXPECT_GT(client.wait(), 128);
  EXPECT_EQ(instance().await_end(newest_task().at("id")).at("state"), "cancelled");
}

TEST_F(Client, SignalsDuringTheSubmissionCancelTheTaskOnceItIsQueued) {
  instance().coordinator().kill_and_wait();
  BackgroundProcess& client = instance().start_trimus(Arguments{"run", "--company", "default"} +
                                                      local({"--", "sh", "-c", gated_script()}));
  ASSERT_TRUE(eventually([&] { return client.err().find("trying again") != std::string::npos; }));
  client.signal(SIGTERM);
  ASSERT_TRUE(eventually([&] { return client.err().find("cancelling") != std::string::npos; }));
  client.signal(SIGTERM);
  instance().start_coordinator();
  EXPECT_EQ(client.wait(), 128 + SIGTERM);
  EXPECT_EQ(instance().await_end(newest_task().at("id")).at("state"), "cancelled");
}

TEST_F(Client, ASecondCtrlCLeavesATaskThatIsSlowToEnd) {
  PseudoTerminal terminal;
  ChildProcess client(terminal.attach(instance().trimus_command(
      Arguments{"run"} + local({"--", "sh", "-c", "trap '' TERM; " + gated_script()}))));
  ASSERT_TRUE(terminal.await("before"));
  terminal.type("\x03");
  ASSERT_TRUE(terminal.await("cancelling"));
  terminal.type("\x03");
  EXPECT_EQ(terminal.await_end(client), 130);
  EXPECT_THAT(terminal.shown(), HasSubstr("detached, and the task is being cancelled"));
  EXPECT_EQ(newest_task().at("cancel_requested"), true);
  open_gate();
}

TEST_F(Client, LeavingBeforeTheCancellationHasArrivedSaysSo) {
  BackgroundProcess& client = start_run(gated_script());
  const std::string id = newest_task().at("id");
  instance().coordinator().kill_and_wait();
  ASSERT_TRUE(eventually([&] {
    client.signal(SIGINT);
    return client.has_ended();
  }));
  EXPECT_EQ(client.wait(), 130);
  EXPECT_THAT(client.err(), HasSubstr("may run on; to stop it: trimus cancel --company default " + id));
  open_gate();
  instance().start_coordinator();
}

TEST_F(Client, OutputThatCannotBeWrittenSaysThatTheTaskGoesOn) {
  Command command = instance().trimus_command(Arguments{"run"} + local({"--", "sh", "-c", gated_script()}));
  command.argv = Arguments{"sh", "-c", "exec \"$@\" >/dev/full", "sh"} + command.argv;
  const CommandResult result = run_command(command, Clock::now() + kPatience);
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.err, testing::AllOf(HasSubstr("the task goes on"), HasSubstr("No space left")));
  open_gate();
}

TEST_F(Client, ATerminalGetsColoursAndProgressAndAPipeGetsEveryByte) {
  const std::string out =
      "\x1b[31mred\x1b[0m 1%\r\x1b[K2%\x1b]52;c;ZGVjb3k=\a\x1b[6n\xC2\x9D"
      "0;T\xC2\x9C.\n\x1b[8m\x1b";
  replace_file(instance().directory() / "out", out);
  const Arguments script{"--", "sh", "-c", "cat $0; printf ']0;title\\n' >&2; exit 3",
                         instance().directory() / "out"};
  const CommandResult piped = instance().trimus(Arguments{"run"} + local(script));
  EXPECT_EQ(piped.out, out);

  for (const Arguments& arguments :
       {Arguments{"run"} + local(script), Arguments{"logs", newest_task().at("id")}}) {
    PseudoTerminal terminal;
    ChildProcess client(terminal.attach(instance().trimus_command(arguments)));
    terminal.await_end(client);
    const std::string& shown = terminal.shown();
    EXPECT_THAT(shown, HasSubstr("\x1b[31mred\x1b[0m 1%\r\x1b[K2%.\r\n"));
    EXPECT_THAT(shown, HasSubstr("]0;title"));
    EXPECT_THAT(shown, Not(HasSubstr("\x1b]"))) << "begun on stdout, and ended on stderr";
    EXPECT_EQ(shown.substr(shown.rfind('\x1b'), 4), "\x1b[0m") << "what follows must not be concealed";
  }
}

TEST_F(Client, AReaderThatLeavesCancelsTheTask) {
  Pipe pipe = make_pipe();
  pipe.read.reset();
  Command command = instance().trimus_command(Arguments{"run"} + local({"--", "sh", "-c", gated_script()}));
  command.descriptors[STDOUT_FILENO] = pipe.write.get();
  EXPECT_EQ(ChildProcess(command).wait_until(Clock::now() + kPatience), 128 + SIGPIPE);
  EXPECT_EQ(instance().await_end(newest_task().at("id")).at("state"), "cancelled");
}

TEST_F(Client, RunShowsEveryAttemptAndLogsPicksOne) {
  const std::string mark = instance().directory() / "mark";
  const CommandResult result =
      run("if [ -e " + mark + " ]; then echo second; else touch " + mark + "; echo first; exit 1; fi",
          {"--max-attempts", "3"});
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "first\nsecond\n");
  EXPECT_THAT(result.err, HasSubstr("attempt 2 of 3"));

  const std::string id = newest_task().at("id");
  EXPECT_EQ(instance().must({"logs", id}), "second\n");
  EXPECT_EQ(instance().must({"logs", id, "--attempt", "1", "--offset", "2"}), "rst\n");
  EXPECT_EQ(instance().json({"logs", id}).at(0).at("data"), "c2Vjb25kCg==");
  EXPECT_THAT(instance().trimus({"logs", id, "--attempt", "3"}).err, HasSubstr("no attempt 3"));
}

TEST_F(Client, SubmitPrintsTheIdAloneAndAShortIdServesEveryCommand) {
  const CommandResult submitted =
      instance().trimus(Arguments{"submit"} + local({"--", "sh", "-c", gated_script()}));
  EXPECT_THAT(submitted.out, testing::MatchesRegex("[0-9a-f]{32}\n"));
  EXPECT_EQ(submitted.err, "");
  const std::string id = submitted.out.substr(0, 32);
  const std::string start = to_upper(id.substr(0, 8));

  ASSERT_TRUE(instance().await_output(start, "before"));
  EXPECT_EQ(instance().json({"show", start}).at("id"), id);
  EXPECT_THAT(instance().trimus({"retry", start}).err, HasSubstr("still running"));
  instance().must({"cancel", start});
  EXPECT_EQ(instance().await_end(start).at("state"), "cancelled");

  open_gate();
  const Json again = instance().await_end(std::string(trim(instance().must({"retry", start}))));
  EXPECT_EQ(again.at("retry_of"), id);
  EXPECT_EQ(again.at("exit_code"), 3);
}

TEST_F(Client, TheSameKeyReplaysTheSameTask) {
  const CommandResult first = run("echo $TRIMUS_RUN_ID", {"--idempotency-key", "once"});
  EXPECT_THAT(first.out, testing::MatchesRegex("[0-9a-f]{32}\n"));
  EXPECT_EQ(run("echo $TRIMUS_RUN_ID", {"--idempotency-key", "once"}).out, first.out);
  EXPECT_EQ(run("echo other", {"--idempotency-key", "once"}).status, 125);
  EXPECT_EQ(instance().json({"list"}).size(), 1U);
}

TEST_F(Client, HostileTextStaysTextInTablesAndMessages) {
  const std::string hostile = "x\x1b]0;title\a\nFORGED\xE2\x80\xAE\xC2\x9B";
  const CommandResult result = instance().trimus(Arguments{"run"} + local({"--", hostile}));
  EXPECT_EQ(result.status, 127);
  for (const std::string& text :
       {result.err, instance().must({"list"}), instance().must({"show", newest_task().at("id")})}) {
    EXPECT_THAT(text, HasSubstr("FORGED"));
    for (const char* active : {"\x1b", "\a", "\nFORGED", "\xE2\x80\xAE", "\xC2\x9B"}) {
      EXPECT_THAT(text, Not(HasSubstr(active)));
    }
  }
}

}  // namespace
}  // namespace trimus::test
