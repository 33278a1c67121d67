// Text that a task or a worker chose stays text in all that the real client prints.
#include "shared/text/strings.h"
#include "tests/coordinator/harness.h"
#include "tests/e2e/local_tasks.h"
#include "tests/support/machine.h"
#include "tests/support/pseudo_terminal.h"

namespace trimus::coordinator {
namespace {

using namespace test;
using testing::HasSubstr;
using testing::Not;

// Escape, bell, return, backspace, delete, CSI, next line, line separator, and five that turn text round.
const std::vector<std::string> kControls{
    "\x1b",         "\a",           "\r",           "\b",           "\x7f",         "\xc2\x9b", "\xc2\x85",
    "\xe2\x80\xa8", "\xe2\x80\xae", "\xe2\x81\xa7", "\xe2\x80\x8f", "\xe2\x80\x8e", "\xd8\x9c"};
const std::string kHostile = "evil\nforged" + join(kControls, "") + "[2Jé";

// It also has to be there: an output that left the text out would prove nothing.
void expect_inert(const CommandResult& result, const Arguments& command) {
  SCOPED_TRACE("trimus " + printable(join(command, " ")));
  const std::string shown = "\n" + result.out + "\n" + result.err;
  EXPECT_THAT(shown, HasSubstr("evil"));
  EXPECT_THAT(shown, Not(HasSubstr("\nforged")));
  EXPECT_TRUE(is_utf8(shown));
  for (const std::string& control : kControls) EXPECT_THAT(shown, Not(HasSubstr(control)));
}

template <class Client>
void expect_inert_as_table_and_json(const Client& client, const std::vector<Arguments>& commands) {
  for (const Arguments& command : commands) {
    for (const Arguments& form : {command, command + Arguments{"--json"}})
      expect_inert(client.trimus(form), form);
  }
}

// The client of a coordinator whose worker the test plays.
struct Client {
  Command command(const Arguments& arguments) const {
    return {.argv = Arguments{test::product_program("trimus")} + arguments, .environment = environment};
  }
  CommandResult trimus(const Arguments& arguments) const {
    return run_command(command(arguments), Clock::now() + test::kPatience);
  }
  Environment environment;
};

TEST(HostileText, FromAWorkerOrAnAgentStaysText) {
  TestCoordinator coordinator;
  const Client client{{{"TRIMUS_CONFIG", coordinator.file("client.toml")}}};
  const TestWorker worker(
      coordinator, "host",
      {.adapters = {{Adapter::claude_sandbox, {}}, {Adapter::sandbox, {.unavailable = kHostile}}},
       .doctor = {{.adapter = "sandbox",
                   .isolation = "native",
                   .clause = "files",
                   .detail = kHostile,
                   .remedy = kHostile}}});
  const auto finish = [&](const Outcome& outcome) {
    std::string id(trim(client.trimus({"submit", "--adapter", "claude_sandbox", "--prompt", kHostile}).out));
    worker.report(worker.start_next(), {{0, Stream::out, "evil" + join(kControls, "")}}, outcome,
                  {{{kHostile, 443, kHostile}, 1, wall_now(), wall_now()}});
    return id;
  };
  const RunResult result{
      .text = kHostile, .usage = Usage{kHostile, 1, 1, 0, 0, 0.1}, .denied_tools = {kHostile}};
  RunResult asking = result;
  asking.question = kHostile;
  const std::string failed =
      finish({.state = State::failed, .failure = Failure{kHostile, kHostile}, .result = result});
  const std::string asked = finish({.exit_code = 0, .result = asking});
  const std::string waiting = coordinator.submit();

  expect_inert_as_table_and_json(client, {{"list"},
                                          {"show", failed},
                                          {"wait", failed},
                                          {"explain", failed},
                                          {"show", asked},
                                          {"wait", asked},
                                          {"explain", waiting},
                                          {"egress", "denials"},
                                          {"usage", "--by", "model"},
                                          {"worker", "show", "host"}});
  PseudoTerminal terminal;
  ChildProcess logs(terminal.attach(client.command({"logs", asked})));
  EXPECT_EQ(terminal.await_end(logs), 0);
  EXPECT_EQ(terminal.shown(), "evil\a\r\b" + printable(join({kControls.begin() + 6, kControls.end()}, "")))
      << "a log keeps only the controls that progress bars use";
  const TestWorker paused(coordinator, "paused", {.gpus = {{"GPU-0", kHostile}}, .paused = kHostile});
  expect_inert_as_table_and_json(client, {{"worker", "list"}, {"worker", "show", "paused"}});
  EXPECT_EQ(parse_json(client.trimus({"show", asked, "--json"}).out), coordinator.show(asked))
      << "the same data";
}

TEST(HostileText, InCommandsAndFileNamesStaysTextWhileOutputIsUntouched) {
  test::Instance instance;
  instance.add_worker(test::local_worker());
  const TemporaryDirectory workspace;
  const Arguments run{"run",
                      "--adapter",
                      "local",
                      "--workspace",
                      workspace.path(),
                      "--artifact",
                      "*",
                      "--",
                      "sh",
                      "-c",
                      R"(printf '%s\377' "$0"; echo >"$0"; ln -s "$0" link)",
                      kHostile};
  const CommandResult ran = instance.trimus(run);
  ASSERT_EQ(ran.status, 0) << ran.err;
  const std::string id = instance.json({"list"})[0]["id"];
  EXPECT_EQ(ran.out, kHostile + "\xff");
  EXPECT_EQ(instance.must({"logs", id}), kHostile + "\xff");

  instance.must({"agent", "create", "preset", "--", "echo", kHostile});
  expect_inert_as_table_and_json(instance, {{"show", id}, {"artifacts", id}, {"agent", "show", "preset"}});
  expect_inert(instance.trimus({"list"}), {"list"});
  EXPECT_EQ(instance.json({"show", id})["spec"]["adapter_config"]["command"].back(), kHostile);

  const TemporaryDirectory out;
  fs::create_directories(out.path() / kHostile / "in the way");
  for (const Arguments& refused : std::vector<Arguments>{{"artifacts", id, "--out", out.path()},
                                                         {"submit", "-f", kHostile},
                                                         {"submit", "--prompt-file", kHostile},
                                                         {"submit", "--workspace", kHostile, "--", "true"},
                                                         {"submit", "--tag", kHostile, "--", "true"},
                                                         {"submit", "--agent", kHostile},
                                                         {"egress", "allow", kHostile},
                                                         {"egress", "check", kHostile},
                                                         {"show", kHostile},
                                                         {kHostile}}) {
    const CommandResult result = instance.trimus(refused);
    EXPECT_NE(result.status, 0) << printable(join(refused, " "));
    expect_inert(result, refused);
  }
}

}  // namespace
}  // namespace trimus::coordinator
