#include <fmt/core.h>

#include <regex>

#include "coordinator/api/routes.h"
#include "shared/text/strings.h"
#include "tests/coordinator/harness.h"
#include "tests/support/background_process.h"
#include "tests/support/machine.h"

namespace trimus::coordinator {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// The first group of each match.
std::set<std::string> find_all(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  std::set<std::string> found;
  for (std::sregex_iterator match(text.begin(), text.end(), expression), end; match != end; ++match)
    found.insert(match->str(1));
  return found;
}

// By name and labels, as written. The label company="default" is left out.
std::map<std::string, double> samples_of(const std::string& page) {
  const std::regex own_company(R"(\{company="default"\}|company="default",)");
  std::map<std::string, double> samples;
  for (const std::string& line : split(page, '\n')) {
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t space = line.rfind(' ');
    samples[std::regex_replace(line.substr(0, space), own_company, "")] = std::stod(line.substr(space));
  }
  return samples;
}

Outcome failed_for(const std::string& why) {
  return {.state = State::failed, .failure = Failure{why, "it failed"}};
}

DenialTally denied(const std::string& name, const std::string& why, std::uint64_t count) {
  return {{name, 0, why}, count, wall_now(), wall_now()};
}

class Metrics : public testing::Test {
 protected:
  std::string scrape(const Json& token) const {
    std::string page;
    http::Client(coordinator_.options(token.at("secret"))).download("/metrics", [&](std::string_view piece) {
      page += piece;
    });
    return page;
  }
  std::map<std::string, double> samples() const { return samples_of(scrape(monitor_)); }
  void expect(const std::map<std::string, double>& expected) const {
    EXPECT_THAT(samples(), testing::IsSupersetOf(expected));
  }
  void run_task(const Outcome& outcome, std::vector<DenialTally> denials = {}) {
    coordinator_.submit();
    worker_.report(worker_.start_next(), {}, outcome, std::move(denials));
  }

  TestCoordinator coordinator_;
  const Json monitor_ = coordinator_.as_operator().post("/v1/tokens", {{"role", "monitor"}});
  TestWorker worker_{coordinator_, "host", sandbox_host({}, 3)};
};

TEST_F(Metrics, FollowATaskThroughTheQueueAndBothItsRuns) {
  expect({{"trimus_tasks_queued", 0},
          {"trimus_queue_longest_wait_seconds", 0},
          {R"(trimus_runs_ended_total{outcome="lost"})", 0}});
  const Json task{{"max_attempts", 2}, {"idempotency_key", "once"}};
  coordinator_.submit(task);
  coordinator_.submit(task);
  expect({{"trimus_tasks_submitted_total", 1}, {"trimus_tasks_queued", 1}, {"trimus_tasks_running", 0}});
  ASSERT_TRUE(test::eventually([&] { return samples().at("trimus_queue_longest_wait_seconds") > 0.02; }));

  const RunId first = worker_.start_next();
  expect({{"trimus_tasks_queued", 0},
          {"trimus_tasks_running", 1},
          {"trimus_queue_longest_wait_seconds", 0},
          {"trimus_queue_wait_seconds_count", 1},
          {R"(trimus_queue_wait_seconds_bucket{le="0.01"})", 0},
          {R"(trimus_queue_wait_seconds_bucket{le="86400"})", 1}});
  EXPECT_GT(samples().at("trimus_queue_wait_seconds_sum"), 0.02);

  for (int repeat = 0; repeat < 2; ++repeat) worker_.report(first, {}, exited(3));
  expect({{"trimus_tasks_queued", 1},
          {R"(trimus_runs_ended_total{outcome="failed"})", 1},
          {R"(trimus_run_failures_total{reason="exit_code"})", 1},
          {R"(trimus_tasks_ended_total{outcome="failed"})", 0}});

  worker_.report(worker_.start_next(), {}, exited(0));
  expect({{"trimus_tasks_submitted_total", 1},
          {"trimus_tasks_running", 0},
          {"trimus_run_duration_seconds_count", 2},
          {R"(trimus_runs_ended_total{outcome="succeeded"})", 1},
          {R"(trimus_tasks_ended_total{outcome="succeeded"})", 1}});
}

TEST_F(Metrics, CountTasksThatNeverRanAndKeepTheQueueAcrossARestart) {
  coordinator_.as_operator().post(kTasks + "/" + coordinator_.submit() + "/cancel", Json::object());
  coordinator_.as_operator().get(kTasks + "/" + coordinator_.submit({{"queue_timeout_seconds", 1}}),
                                 {{"wait", "60"}});
  coordinator_.submit();
  ASSERT_TRUE(test::eventually(
      [&] { return samples().at(R"(trimus_tasks_ended_total{outcome="timed_out"})") == 1; }));
  expect({{R"(trimus_tasks_ended_total{outcome="cancelled"})", 1}, {"trimus_run_duration_seconds_count", 0}});
  coordinator_.restart();
  expect({{"trimus_tasks_queued", 1},
          {"trimus_tasks_submitted_total", 0},
          {R"(trimus_workers{state="offline"})", 1}});
}

TEST_F(Metrics, FollowAWorkerAndTheRunThatIsLostWithIt) {
  expect({{R"(trimus_workers{state="online"})", 1}, {"trimus_worker_slots", 3}});
  coordinator_.submit();
  worker_.start_next();
  coordinator_.as_operator().post("/v1/workers/host/drain", Json::object());
  expect({{R"(trimus_workers{state="online"})", 0},
          {R"(trimus_workers{state="draining"})", 1},
          {"trimus_worker_slots", 0}});
  coordinator_.as_operator().post("/v1/workers/host/revoke", Json::object());
  expect({{R"(trimus_workers{state="draining"})", 0},
          {R"(trimus_workers{state="revoked"})", 1},
          {R"(trimus_runs_ended_total{outcome="lost"})", 1}});
}

TEST_F(Metrics, CountEachDenialOnceHoweverOftenItIsReported) {
  coordinator_.submit();
  const RunId run = worker_.start_next();
  for (const std::uint64_t total : {2U, 2U, 5U, 3U})
    worker_.report(run, {}, {}, {denied("a.example", "not_allowed", total)});
  worker_.report(run, {}, exited(0),
                 {denied("b.example", "not_allowed", 1), denied("c.example", "raw_address", 4)});
  expect({{R"(trimus_egress_denials_total{reason="not_allowed"})", 6},
          {R"(trimus_egress_denials_total{reason="raw_address"})", 4}});
}

TEST_F(Metrics, TimeTheStore) {
  const auto before = samples();
  coordinator_.submit();
  const auto after = samples();
  for (const char* operation : {"read", "write", "commit"}) {
    for (const char* part : {"count", "sum"}) {
      const std::string name =
          fmt::format(R"(trimus_store_duration_seconds_{}{{operation="{}"}})", part, operation);
      EXPECT_GT(after.at(name), before.at(name)) << name;
    }
  }
}

TEST_F(Metrics, GainNoSeriesFromWhatTasksAndWorkersSay) {
  run_task(failed_for("first"));
  const std::size_t series = samples().size();
  for (int i = 0; i < 10; ++i) {
    const std::string word = fmt::format("novel{}\"}} 1\nforged 1", i);
    run_task(failed_for(word), {denied(word, word, 1)});
    coordinator_.submit({{"tags", {fmt::format("novel{}", i)}}});
  }
  const TestWorker another(coordinator_, "novel", sandbox_host({"novel"}));
  EXPECT_EQ(samples().size(), series);
  EXPECT_THAT(scrape(monitor_), Not(HasSubstr("novel")));
  expect({{R"(trimus_run_failures_total{reason="other"})", 11},
          {R"(trimus_egress_denials_total{reason="other"})", 10}});
}

// Fails when a reason is added to its header, and not to TaskMeters.
TEST_F(Metrics, KnowEveryReasonByName) {
  constexpr const char* kConstant = R"re(const char\* k\w+ =\s+"(\w+)")re";
  const auto failures = find_all(read_file(test::source_file("shared/model/outcome.h")), kConstant);
  const auto denials = find_all(read_file(test::source_file("shared/model/denial.h")), kConstant);
  for (const std::string& why : failures) run_task(failed_for(why));
  const std::string page = scrape(monitor_);
  EXPECT_EQ(find_all(page, R"re(trimus_run_failures_total\{.*reason="(\w+)")re"), failures);
  EXPECT_THAT(find_all(page, R"re(trimus_egress_denials_total\{.*reason="(\w+)")re"),
              testing::IsSupersetOf(denials));
  EXPECT_TRUE(failures.contains(reason::kExitCode) && denials.contains(denial_reason::kOverflow));
}

TEST_F(Metrics, ShowACompanyNothingOfAnother) {
  coordinator_.as_operator().post("/v1/companies", {{"id", "rival"}});
  const Json tokens[] = {coordinator_.make_token("monitor", "rival"),
                         coordinator_.make_token("viewer", "rival"),
                         coordinator_.connect_as("admin", "rival").post("/v1/tokens", {{"role", "monitor"}})};
  const std::string before = scrape(tokens[0]);
  EXPECT_THAT(before,
              AllOf(HasSubstr("trimus_tasks_queued{company=\"rival\"} 0\n"), Not(HasSubstr("default"))));
  run_task(exited(1), {denied("a.example", "not_allowed", 1)});
  coordinator_.submit();
  for (const Json& token : tokens) EXPECT_EQ(scrape(token), before) << token["role"];
  EXPECT_EQ(find_all(scrape(monitor_), R"re(company="(\w+)")re"),
            (std::set<std::string>{"default", "rival"}));
}

TEST_F(Metrics, NeedAValidTokenThatIsNotACallers) {
  EXPECT_EQ(verdict_of([&] { scrape({{"secret", ""}}); }).status, 401);
  EXPECT_EQ(verdict_of([&] { scrape(coordinator_.make_token("caller")); }).status, 403);
  EXPECT_EQ(verdict_of([&] { scrape(monitor_); }).status, 200);
  coordinator_.as_operator().remove("/v1/tokens/" + id_of(monitor_));
  EXPECT_EQ(verdict_of([&] { scrape(monitor_); }).status, 401);
}

TEST_F(Metrics, AreAllThatAMonitorsTokenCanReach) {
  for (const Json& token : {monitor_, coordinator_.make_token("monitor")}) {
    for (const Route& route : routes()) {
      if (route.pattern == "/metrics" || route.access == decltype(route.access)(Credential::none) ||
          route.access == decltype(route.access)(Credential::invitation)) {
        continue;
      }
      const std::string path = std::regex_replace(route.pattern, std::regex(R"(/:\w+)"), "/default");
      http::Client client(coordinator_.options(token["secret"]));
      const Verdict verdict = verdict_of([&] { client.send(route.method, path, ""); });
      EXPECT_THAT(verdict.status, testing::AnyOf(401, 403)) << route.method << " " << path;
    }
  }
}

class Prometheus : public Metrics {
 protected:
  void SetUp() override { SKIP_UNLESS(fs::exists(promtool_), "needs promtool; run install/dependencies.sh"); }

  CommandResult promtool(std::vector<std::string> arguments, std::string_view input = {}) const {
    arguments.insert(arguments.begin(), promtool_);
    return run_command({.argv = arguments, .environment = test::bare_environment()},
                       Clock::now() + test::kPatience, input);
  }
  // Saves the manual's block that starts with the file's name.
  fs::path save_from_manual(const std::string& name) const {
    const std::size_t start = manual_.find("# " + name + "\n");
    replace_file(directory_.path() / name, manual_.substr(start, manual_.find("```", start) - start));
    return directory_.path() / name;
  }

  const fs::path promtool_ = test::source_file("build/promtool/promtool");
  const std::string manual_ = read_file(test::source_file("docs/reference/topics/monitoring.md"));
  const TemporaryDirectory directory_;
};

TEST_F(Prometheus, AcceptsThePage) {
  coordinator_.as_operator().post("/v1/companies", {{"id", "second"}});
  run_task(exited(1), {denied("a.example", "not_allowed", 1)});
  for (const Json& token : {monitor_, coordinator_.make_token("monitor")}) {
    const CommandResult checked = promtool({"check", "metrics"}, scrape(token));
    EXPECT_EQ(checked.status, 0) << checked.out << checked.err;
  }
  EXPECT_NE(promtool({"check", "metrics"}, scrape(monitor_) + "undescribed 1\n").status, 0);
}

TEST_F(Prometheus, AcceptsTheManualWhichNamesExactlyTheMetricsThatExist) {
  save_from_manual("trimus-alerts.yml");
  replace_file(directory_.path() / "trimus.token", "secret");
  fs::copy(coordinator_.file("ca.pem"), directory_.path());
  const CommandResult checked = promtool({"check", "config", save_from_manual("prometheus.yml")});
  EXPECT_EQ(checked.status, 0) << checked.out << checked.err;
  EXPECT_THAT(checked.out, HasSubstr("rules found"));

  run_task(exited(1));
  EXPECT_EQ(find_all(manual_, R"(\b((?:trimus|process)_\w+?)(?:_bucket)?\b)"),
            find_all(scrape(monitor_), R"(# TYPE (\w+))"));
}

}  // namespace
}  // namespace trimus::coordinator
