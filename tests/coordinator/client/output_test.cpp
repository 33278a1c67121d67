// What the client makes of the coordinator's replies.
#include <nlohmann/json.hpp>

#include "coordinator/client/follow.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/os/child_process.h"
#include "tests/support/expectations.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

TEST(ExitStatus, IsZeroOnlyForSuccess) {
  struct Case {
    const char* state;
    Json exit_code;
    const char* reason;
    int status;
  };
  const std::vector<Case> cases{
      {"succeeded", 0, nullptr, 0},
      {"failed", 7, "exit_code", 7},
      {"failed", 137, "out_of_memory", 137},
      {"failed", 127, "command_not_found", 127},
      {"failed", 3, "a_newer_reason", 3},
      {"timed_out", 0, "timeout", 124},
      {"failed", nullptr, "refused_by_host", 125},
      {"failed", 143, "worker_stopped", 125},
      {"failed", 143, "provider_auth", 125},
      {"failed", 1, "turn_limit", 125},
      {"failed", 1, "agent_error", 1},
      {"lost", nullptr, "worker_lost", 125},
      {"cancelled", 0, "cancelled", 125},
      {"cancelled", nullptr, "cancelled", 125},
  };
  for (const Case& c : cases) {
    Json task{{"state", c.state}, {"exit_code", c.exit_code}};
    if (c.reason != nullptr) task["failure"] = {{"reason", c.reason}, {"message", "why"}};
    EXPECT_EQ(exit_status(task), c.status) << to_text(task);
  }
}

TEST(Progress, SaysEachThingOnce) {
  Progress progress;
  const Json queued{{"state", "queued"}, {"waiting_reason", "no worker"}};
  EXPECT_EQ(progress.change(queued), "waiting: no worker");
  EXPECT_EQ(progress.change(queued), std::nullopt);
  EXPECT_EQ(progress.change({{"state", "running"}, {"unreachable", false}}), std::nullopt);
  EXPECT_EQ(progress.change({{"state", "running"}, {"unreachable", true}, {"worker", "w1"}}),
            "worker w1 is unreachable; the task may still be running there");
}

Json page(int attempt, std::uint64_t offset, const std::string& data, bool complete, const char* state) {
  Json chunks = Json::array();
  if (!data.empty())
    chunks.push_back(LogChunk{.offset = offset, .stream = Stream::out, .data = data}.to_json());
  return {{"attempt", attempt},
          {"chunks", chunks},
          {"next_offset", offset + data.size()},
          {"complete", complete},
          {"task", {{"state", state}, {"attempts", attempt}, {"max_attempts", 3}}}};
}

// The requests that read_log makes and what it delivers, in order.
Lines transcript(const LogRequest& request, const std::vector<Json>& pages) {
  Lines lines;
  std::size_t next = 0;
  const auto fetch = [&](const http::Query& query) {
    lines.push_back("get " + (query.contains("attempt") ? query.at("attempt") : "latest") + "@" +
                    query.at("offset"));
    return pages.at(next++);
  };
  read_log(request, {.fetch = fetch,
                     .on_chunk = [&](const LogChunk& chunk) { lines.push_back(chunk.data); },
                     .on_progress = [&](const std::string& line) { lines.push_back(line); }});
  return lines;
}

TEST(ReadLog, FollowsATaskThroughItsAttempts) {
  EXPECT_EQ(transcript({.attempt = 1, .follow = true, .later_attempts = true},
                       {page(1, 0, "ab", false, "running"), page(1, 2, "", false, "running"),
                        page(1, 2, "c", true, "queued"), page(2, 0, "d", true, "succeeded")}),
            (Lines{"get 1@0", "ab", "get 1@2", "get 1@2", "c", "get 2@0", "attempt 2 of 3", "d"}));
}

TEST(ReadLog, StaysWithOneAttemptAndStopsAtItsPresentEnd) {
  EXPECT_EQ(transcript({}, {page(2, 0, "ab", false, "running"), page(2, 2, "", false, "running")}),
            (Lines{"get latest@0", "ab", "get 2@2"}));
}

TEST(Table, KeepsHostileTextInItsCell) {
  const Json items{{{"name", "\x1b[2Ja\nb"}, {"count", 1}}, {{"name", "caf\u00e9"}, {"count", nullptr}}};
  EXPECT_EQ(format_table(items, {{"NAME", "name"}, {"COUNT", "count"}}, {}),
            "NAME           COUNT\n"
            "\\x1b[2Ja\\x0ab  1\n"
            "caf\u00e9           -\n");
}

TEST(Table, ShowsTimesInTheLargestUnitThatFits) {
  const Timestamp now = parse_timestamp("2030-01-01T00:00:00Z");
  EXPECT_EQ(relative_time(now, now), "0s ago");
  EXPECT_EQ(relative_time(now - 119s, now), "1m ago");
  EXPECT_EQ(relative_time(now - 47h, now), "47h ago");
  EXPECT_EQ(relative_time(now + 72h, now), "in 3d");
}

TEST(ShellWord, SurvivesARealShell) {
  for (const char* text : {"", "plain", "a b", "it's", "$(echo x) `echo y` \\ \" *", "a\nb", "~"}) {
    const Command echo{.argv = {"/bin/sh", "-c", "printf '<%s>' " + shell_word(text)}};
    EXPECT_EQ(run_command(echo, Clock::now() + test::kPatience).out, "<" + std::string(text) + ">");
  }
}

}  // namespace
}  // namespace trimus::cli
