// What the real client shows of an agent's run, whatever its worker reports.
#include "coordinator/tasks/untrusted.h"
#include "shared/text/printable_lines.h"
#include "shared/text/strings.h"
#include "tests/coordinator/harness.h"
#include "tests/support/background_process.h"
#include "tests/support/machine.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

const std::string kEvent = "{\"type\":\"assistant\"}\n";

class AgentOutput : public testing::Test {
 protected:
  CommandResult trimus(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), test::product_program("trimus"));
    Command client{.argv = std::move(arguments), .environment = test::bare_environment()};
    client.environment["TRIMUS_CONFIG"] = coordinator_.file("client.toml");
    return run_command(client, Clock::now() + test::kPatience);
  }

  // Plays the worker for the task that the command submits.
  CommandResult answer(const std::vector<std::string>& arguments, std::optional<double> cost = 0.5) {
    auto client = std::async(std::launch::async, [&] { return trimus(arguments); });
    const protocol::Offer offer = worker_.claim(60s).value();
    const RunId run = RunId::generate();
    worker_.confirm(offer, run);
    id_ = offer.task.str();
    std::vector<LogChunk> log;
    for (auto [stream, data] : {std::pair(Stream::out, std::string("caf\xC3")),
                                {Stream::event, kEvent},
                                {Stream::out, "\xA9\x1b[2J\n"},
                                {Stream::err, "\x1b]0;title\a\n"}}) {
      log.push_back({log.empty() ? 0 : log.back().end(), stream, std::move(data)});
    }
    const RunResult result{.text = "Fixed.\nTwo files.",
                           .usage = Usage{"opus", 100, 10, 5, 1, cost},
                           .denied_tools = {"WebFetch"},
                           .resumable = true};
    worker_.report(run, log, Outcome{.exit_code = 0, .result = result});
    return client.get();
  }

  TestCoordinator coordinator_;
  TestWorker worker_{coordinator_,
                     "host",
                     {.adapters = {{Adapter::sandbox, {}}, {Adapter::claude_sandbox, {}}},
                      .default_adapter = Adapter::claude_sandbox}};
  std::string id_;
};

TEST_F(AgentOutput, IsReadableAndRawGivesItsEvents) {
  const CommandResult run = answer({"run", "--prompt", "fix it"});
  EXPECT_EQ(run.out, "café\x1b[2J\n");
  EXPECT_THAT(run.err, HasSubstr("\x1b]0;title\a\n"));
  EXPECT_EQ(coordinator_.show(id_).at("adapter"), "remote");
  EXPECT_EQ(trimus({"logs", id_}).out, run.out);
  EXPECT_EQ(trimus({"logs", id_, "--raw"}).out, kEvent);
  EXPECT_THAT(trimus({"logs", id_, "--json"}).out, Not(HasSubstr("\"event\"")));
  EXPECT_EQ(answer({"run", "--raw", "--prompt", "fix it"}).out, kEvent);
  EXPECT_EQ(answer({"run", "--raw", "--", "true"}).out, "café\x1b[2J\n") << "a command's bytes are its own";
}

TEST_F(AgentOutput, AReplyIsFollowedOrDetached) {
  answer({"run", "--prompt", "fix it", "--model", "opus"});
  const std::string first = id_;
  const CommandResult reply = answer({"reply", first.substr(0, 8), "--prompt", "more"});
  EXPECT_EQ(reply.status, 0) << reply.err;
  EXPECT_THAT(reply.out, HasSubstr("café"));

  const CommandResult stale = trimus({"reply", first, "--prompt", "more"});
  EXPECT_EQ(stale.status, 125);
  EXPECT_THAT(stale.err, HasSubstr(id_));
  const std::string next(trim(trimus({"reply", id_, "--prompt", "more", "--detach"}).out));
  EXPECT_EQ(coordinator_.show(next)["spec"]["adapter_config"]["model"], "opus");
}

TEST_F(AgentOutput, AnUnknownCostIsNotShownAsZero) {
  answer({"run", "--prompt", "fix it"}, std::nullopt);
  const std::string shown = trimus({"show", id_}).out;
  EXPECT_THAT(shown, ContainsRegex("cost +unknown\n"));
  EXPECT_THAT(shown, ContainsRegex("tokens +100 in, 10 out"));
  EXPECT_THAT(shown, ContainsRegex("denied tools +WebFetch\n"));
  EXPECT_THAT(shown, EndsWith("\n| Fixed.\n| Two files.\n"));
  EXPECT_THAT(trimus({"usage"}).out, EndsWith("  unknown\n"));

  answer({"run", "--prompt", "fix it"});
  EXPECT_THAT(trimus({"usage", "--by", "model", "--since", "1h"}).out,
              ContainsRegex("opus +2 +200 +20 +10 +2 +.0.5000 . unknown for 1 run\n"));
}

TEST_F(AgentOutput, WhatAWorkerSaysIsMissingIsBoundedAndPrintable) {
  const std::string id = coordinator_.submit();
  RunResult result;
  result.incomplete.assign(100, {Omission::Part::patch, "a\x1b" + std::string(500, 'r'),
                                 "\x1b[2J" + std::string(2000, 'm'), std::string(2000, 'p')});
  worker_.report(worker_.start_next(), {}, Outcome{.exit_code = 0, .result = result});

  const std::string listed = to_text(coordinator_.show(id).at("result").at("incomplete"));
  EXPECT_LT(listed.size(), 10 * kKiB);
  EXPECT_THAT(listed, Not(HasSubstr("\\u001b")));
  EXPECT_THAT(listed, HasSubstr("further entries"));
}

TEST(Tame, SaysThatATextWhichJsonCannotCarryIsAltered) {
  protocol::Report report{.company = CompanyId::parse("default"),
                          .run = RunId::generate(),
                          .outcome = Outcome{.result = RunResult{.text = "\xFF"}}};
  sanitize(report, wall_now());
  EXPECT_EQ(report.outcome->result->incomplete.at(0).reason, Omission::kUnsupported);
}

TEST(PrintableLines, GivesTheSameTextWhereverItIsSplit) {
  const std::string text = "a\r\n\t€\xF0\x9F\x99\x82\rb\xC2\x9B\xE2\x82";
  for (std::size_t cut = 0; cut <= text.size(); ++cut) {
    PrintableLines lines;
    std::string shown = lines.feed(text.substr(0, cut));
    shown += lines.feed(text.substr(cut));
    EXPECT_EQ(shown + lines.finish(), "a\n\t€\xF0\x9F\x99\x82\\x0db\\xc2\\x9b\\xe2\\x82") << cut;
  }
}

}  // namespace
}  // namespace trimus::coordinator
