// Tasks, logs and workers, through the API.
#include <future>

#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Tasks : public testing::Test {
 protected:
  Json log(const std::string& task, const http::Query& query = {}) {
    return http::Client(viewer_).get(kTasks + "/" + task + "/log", query);
  }
  Json act(const std::string& task, const char* action) {
    return coordinator_.as_operator().post(kTasks + "/" + task + action, Json::object());
  }
  std::string waiting_reason(const std::string& task) {
    return to_text(coordinator_.show(task)["waiting_reason"]);
  }

  static std::string bytes_of(const Json& page) {
    std::string bytes;
    for (const Field& chunk : Field(page).at("chunks").items()) bytes += LogChunk::read(chunk).data;
    return bytes;
  }

  TestCoordinator coordinator_{[](Settings& settings) { settings.limits.log_size = 4 * kMiB; }};
  http::ClientOptions viewer_ =
      coordinator_.options(coordinator_.make_token("viewer")["secret"].get<std::string>());
};

TEST_F(Tasks, GoFromSubmissionToResult) {
  const TestWorker worker(coordinator_, "w1");
  HeldPoll claim([&] { return worker.claim(60s); });
  const std::string prompt("a\0b", 3);
  const std::string task = coordinator_.submit({{"prompt", prompt}});
  HeldPoll waiter([&] { return http::Client(viewer_).get(kTasks + "/" + task, {{"wait", "60"}}); });

  const RunId run = RunId::generate();
  const Json spec = parse_json(worker.confirm(claim.get().value(), run).spec);
  EXPECT_EQ(TaskSpec::read(Field(spec)).prompt, prompt);
  EXPECT_EQ(coordinator_.show(task.substr(0, 4))["state"], "running");
  worker.report(run, {{0, Stream::out, "hi\n"}}, exited(3));

  const Json ended = waiter.get();
  EXPECT_EQ(ended["state"], "failed");
  EXPECT_EQ(ended["exit_code"], 3);
  EXPECT_EQ(ended["failure"]["reason"], "exit_code");
  EXPECT_EQ(ended["worker"], "w1");
  EXPECT_EQ(column(ended["runs"], "id"), Json::array({run.str()}));
  EXPECT_EQ(ended["runs"][0]["log_size"], 3);
  EXPECT_FALSE(ended["spec"].contains("prompt"));
}

TEST_F(Tasks, OneKeyGivesOneTaskEvenInARace) {
  const http::ClientOptions member =
      coordinator_.options(coordinator_.make_token("member")["secret"].get<std::string>());
  std::vector<std::future<Json>> replies(8);
  for (auto& reply : replies) {
    reply = std::async(std::launch::async, [&] {
      return http::Client(member).post(kTasks, task_with({{"idempotency_key", "k"}, {"tags", "a,b"}}));
    });
  }
  std::set<std::string> ids;
  for (auto& reply : replies) ids.insert(id_of(reply.get()));
  ids.insert(coordinator_.submit({{"idempotency_key", "k"}, {"tags", "B, a"}, {"priority", 0}}));
  EXPECT_EQ(ids.size(), 1U);

  const Verdict other =
      verdict_of([&] { coordinator_.submit({{"idempotency_key", "k"}, {"tags", "a,b"}, {"prompt", "x"}}); });
  EXPECT_EQ(other.status, 409);
  EXPECT_THAT(other.message, HasSubstr("idempotency_key"));
  EXPECT_EQ(coordinator_.list(kTasks).size(), 1U);
  const Json elsewhere = coordinator_.connect_as("member", "other")
                             .post("/v1/companies/other/tasks", task_with({{"idempotency_key", "k"}}));
  EXPECT_FALSE(ids.contains(id_of(elsewhere)));
}

TEST_F(Tasks, GoToAWorkerWithAllTheirTagsByPriorityAndThenAge) {
  const TestWorker plain(coordinator_, "plain", sandbox_host({"eu"}));
  const TestWorker gpu(coordinator_, "gpu", sandbox_host({"gpu", "eu", "big"}));
  const std::string old = coordinator_.submit({{"tags", "gpu"}});
  const std::string young = coordinator_.submit({{"tags", "gpu,eu"}});
  const std::string urgent = coordinator_.submit({{"tags", "GPU"}, {"priority", 5}});
  coordinator_.submit({{"tags", "gpu,us"}, {"priority", 9}});

  EXPECT_FALSE(plain.claim());
  for (const std::string& expected : {urgent, old, young})
    EXPECT_EQ(gpu.claim().value().task.str(), expected);
  EXPECT_FALSE(gpu.claim());
}

TEST_F(Tasks, SayWhyTheyWait) {
  const std::string task = coordinator_.submit({{"tags", "gpu"}});
  EXPECT_THAT(waiting_reason(task), HasSubstr("no worker serves"));
  const TestWorker plain(coordinator_, "plain");
  EXPECT_THAT(waiting_reason(task), HasSubstr("plain lacks the tag"));
  const TestWorker gpu(coordinator_, "big", sandbox_host({"gpu"}));
  EXPECT_EQ(waiting_reason(task), "null");
  gpu.start_next();
  const std::string second = coordinator_.submit({{"tags", "gpu"}});
  EXPECT_THAT(waiting_reason(second), HasSubstr("all slots are in use"));
  coordinator_.restart();
  EXPECT_THAT(waiting_reason(second), HasSubstr("offline: big"));
}

TEST_F(Tasks, CancellingAQueuedOneVoidsItsOffer) {
  const TestWorker worker(coordinator_, "w1");
  const std::string task = coordinator_.submit();
  const protocol::Offer offer = worker.claim().value();
  EXPECT_EQ(act(task, "/cancel")["state"], "cancelled");
  EXPECT_EQ(verdict_of([&] { worker.confirm(offer, RunId::generate()); }).code, test::kRunIsSpent);
  EXPECT_EQ(log(task, {{"wait", "60"}})["complete"], true);
  EXPECT_EQ(act(task, "/cancel")["state"], "cancelled");
}

TEST_F(Tasks, ARunningOneIsCancelledOnlyWhenItsWorkerSaysItHasEnded) {
  const TestWorker worker(coordinator_, "w1");
  const std::string task = coordinator_.submit({{"max_attempts", 3}});
  const RunId run = worker.start_next();
  HeldPoll heartbeat([&] { return worker.heartbeat({run}); });

  const Json asked = act(task, "/cancel");
  EXPECT_EQ(asked["state"], "running");
  EXPECT_EQ(asked["cancel_requested"], true);
  const std::vector<protocol::Stop> stop = heartbeat.get().stop;
  ASSERT_EQ(stop.size(), 1U);
  EXPECT_EQ(stop[0].run, run);
  EXPECT_EQ(stop[0].reason, "cancelled");
  worker.report(run, {}, Outcome{State::cancelled, 143, Failure{reason::kCancelled, "cancelled"}});
  EXPECT_EQ(coordinator_.show(task)["state"], "cancelled");
  EXPECT_FALSE(worker.claim());
}

TEST_F(Tasks, OneThatSpentItsBudgetOrItsTurnsGetsNoFurtherAttempt) {
  const TestWorker worker(coordinator_, "w1");
  for (const auto& [why, state] : {std::pair{reason::kBudget, "failed"},
                                   {reason::kTurnLimit, "failed"},
                                   {reason::kRateLimited, "queued"}}) {
    const std::string task = coordinator_.submit({{"max_attempts", 3}});
    worker.report(worker.start_next(), {}, Outcome{State::failed, 1, Failure{why, "it stopped"}});
    EXPECT_EQ(coordinator_.show(task)["state"], state) << why;
  }
}

TEST_F(Tasks, RetryMakesANewOneFromOneThatHasEnded) {
  const TestWorker worker(coordinator_, "w1");
  const std::string task = coordinator_.submit({{"prompt", "again"}, {"idempotency_key", "k"}});
  EXPECT_EQ(verdict_of([&] { act(task, "/retry"); }).status, 409);
  worker.report(worker.start_next(), {}, exited(1));
  const Json retry = act(task, "/retry");
  EXPECT_EQ(retry["retry_of"], task);
  const protocol::Offer offer = worker.claim().value();
  EXPECT_EQ(offer.task.str(), id_of(retry));
  EXPECT_EQ(parse_json(worker.confirm(offer, RunId::generate()).spec)["prompt"], "again");
  EXPECT_EQ(coordinator_.show(task)["state"], "failed");
}

TEST_F(Tasks, PagesAreNewestFirstAndDoNotShift) {
  Json expected = Json::array();
  for (int i = 0; i < 12; ++i)
    expected.insert(expected.begin(), coordinator_.submit({{"tags", i % 3 == 0 ? "gpu" : "gpu2"}}));
  for (const int limit : {1, 4, 5, 12})
    EXPECT_EQ(column(coordinator_.list(kTasks, {}, limit), "id"), expected) << limit;

  const Json first = coordinator_.as_operator().get(kTasks, {{"limit", "5"}});
  act(coordinator_.submit(), "/cancel");
  const Json second =
      coordinator_.as_operator().get(kTasks, {{"cursor", first["next_cursor"].get<std::string>()}});
  EXPECT_EQ(second["items"][0]["id"], expected[5]);
  EXPECT_EQ(coordinator_.list(kTasks, {{"tag", "GPU"}}, 3).size(), 4U);
  EXPECT_EQ(coordinator_.list(kTasks, {{"state", "cancelled"}}).size(), 1U);
}

TEST_F(Tasks, ALogResumesAtAnyOffsetAndKeepsEveryByte) {
  const TestWorker worker(coordinator_, "w1");
  const std::string task = coordinator_.submit();
  const RunId run = worker.start_next();
  const std::string whole(
      "ab\0\xFF"
      "defgh",
      9);
  EXPECT_EQ(worker.report(run, {{0, Stream::out, whole.substr(0, 4)}}), 4U);
  EXPECT_EQ(worker.report(run, {{7, Stream::err, "gh"}}, exited(0)), 4U) << "a gap";
  EXPECT_EQ(coordinator_.show(task)["state"], "running");
  EXPECT_EQ(worker.report(run, {{2, Stream::out, whole.substr(2, 5)}, {7, Stream::err, "gh"}}), 9U)
      << "an overlap";

  for (std::size_t offset = 0; offset <= whole.size(); ++offset) {
    const Json page = log(task, {{"offset", std::to_string(offset)}});
    EXPECT_EQ(bytes_of(page), whole.substr(offset));
    EXPECT_EQ(page["next_offset"], 9);
    EXPECT_EQ(page["complete"], false);
  }
  EXPECT_EQ(log(task, {{"offset", "8"}})["chunks"],
            parse_json(R"([{"offset": 8, "stream": "stderr", "data": "aA=="}])"));
}

TEST_F(Tasks, AFollowerIsWokenByBytesAndByTheEndOfEachAttempt) {
  const TestWorker worker(coordinator_, "w1");
  const std::string task = coordinator_.submit({{"max_attempts", 2}});
  const auto follow = [&](const char* attempt, const char* offset) {
    return HeldPoll(
        [=, this] { return log(task, {{"attempt", attempt}, {"offset", offset}, {"wait", "60"}}); });
  };
  auto first = follow("1", "0");
  const RunId run = worker.start_next();
  worker.report(run, {{0, Stream::out, "one"}});
  EXPECT_EQ(bytes_of(first.get()), "one");

  auto end = follow("1", "3");
  auto second = follow("2", "0");
  worker.report(run, {}, exited(1));
  const Json page = end.get();
  EXPECT_EQ(page["complete"], true);
  EXPECT_EQ(page["task"]["state"], "queued");
  worker.report(worker.start_next(), {{0, Stream::out, "two"}}, exited(0));
  EXPECT_EQ(bytes_of(second.get()), "two");
  EXPECT_EQ(log(task)["attempt"], 2);
}

TEST_F(Tasks, ALongLogComesInPagesAndIsCutWithAMarkerWhileTheRunGoesOn) {
  const TestWorker worker(coordinator_, "w1");
  const std::string task = coordinator_.submit();
  const RunId run = worker.start_next();
  std::string sent;
  for (char letter = 'a'; letter < 'a' + 22; ++letter) {
    const LogChunk chunk{sent.size(), Stream::out, std::string(250'000, letter)};
    sent += chunk.data;
    EXPECT_EQ(worker.report(run, {chunk}), sent.size());
  }
  worker.report(run, {{sent.size(), Stream::notice, "later\n"}}, exited(0));

  std::string received;
  int pages = 0;
  for (bool complete = false; !complete && pages < 20; ++pages) {
    const Json page = log(task, {{"offset", std::to_string(received.size())}});
    received += bytes_of(page);
    complete = page["complete"].get<bool>();
  }
  EXPECT_GT(pages, 3);
  EXPECT_TRUE(received.starts_with(sent.substr(0, 5 * kMiB))) << "a mebibyte is allowed for notices";
  EXPECT_EQ(received.substr(5 * kMiB),
            "the log was cut at 4 MiB (the coordinator's limits.log_size); the run goes on\nlater\n");
  EXPECT_EQ(coordinator_.show(task)["state"], "succeeded");
  EXPECT_EQ(coordinator_.show(task)["result"]["incomplete"][0]["part"], "log");
}

TEST_F(Tasks, SurviveARestartWithTheirLogsAndRuns) {
  TestWorker worker(coordinator_, "w1");
  const std::string running = coordinator_.submit({{"idempotency_key", "k"}});
  const RunId run = worker.start_next();
  worker.report(run, {{0, Stream::out, "before "}});
  const std::string offered = coordinator_.submit();
  const protocol::Offer offer = worker.claim().value();
  const std::string queued = coordinator_.submit();

  coordinator_.restart();
  viewer_ = coordinator_.options(viewer_.bearer_token);
  EXPECT_FALSE(coordinator_.list("/v1/workers")[0]["last_seen_at"].is_null());
  EXPECT_EQ(coordinator_.submit({{"idempotency_key", "k"}}), running);
  worker.report(run, {{7, Stream::out, "after"}}, exited(0));
  EXPECT_EQ(bytes_of(log(running)), "before after");
  EXPECT_EQ(coordinator_.show(running)["state"], "succeeded");
  EXPECT_EQ(verdict_of([&] { worker.claim(); }).code, "hello_required");
  worker.hello();
  worker.confirm(offer, RunId::generate());
  EXPECT_EQ(coordinator_.show(offered)["state"], "running");
  EXPECT_EQ(worker.claim().value().task.str(), queued);
}

TEST_F(Tasks, ASecondProcessWithOneCertificateEndsTheFirstsSession) {
  TestWorker first(coordinator_, "w1");
  HeldPoll claim([&] { return verdict_of([&] { first.claim(60s); }); });
  TestWorker second = first;
  second.session = SessionId::generate();
  second.hello();
  EXPECT_EQ(claim.get().code, "session_replaced");
  EXPECT_EQ(verdict_of([&] { first.hello(); }).code, "session_replaced");
  EXPECT_FALSE(second.claim());
  EXPECT_EQ(verdict_of([&] { second.post(protocol::Hello::kPath, {{"protocol", 1}}); }).code,
            "protocol_mismatch");
}

TEST_F(Tasks, AWorkerThatHangsUpIsOfferedNothing) {
  const TestWorker gone(coordinator_, "gone");
  const TestWorker other(coordinator_, "other");
  http::Client claims(coordinator_.options({}, gone.identity));
  HeldPoll claim([&] { claims.post(protocol::Sync::kPath, test::claiming(gone.session, 60s).to_json()); });
  claims.interrupt();
  EXPECT_THROW(claim.get(), http::Unreachable);

  const std::string task = coordinator_.submit();
  EXPECT_EQ(other.claim().value().task.str(), task);
}

TEST_F(Tasks, RacingWorkersRunEachOnce) {
  constexpr std::size_t kCount = 60;
  std::multiset<std::string> submitted;
  for (std::size_t i = 0; i < kCount; ++i) submitted.insert(coordinator_.submit());
  std::vector<std::future<std::vector<std::string>>> racers(6);
  for (auto& racer : racers) {
    racer = std::async(std::launch::async, [worker = TestWorker(coordinator_, "racer")] {
      std::vector<std::string> ran;
      while (const auto offer = worker.claim()) {
        const RunId run = RunId::generate();
        if (verdict_of([&] { worker.confirm(*offer, run); }).code == test::kRunIsSpent) continue;
        worker.report(run, {}, exited(0));
        ran.push_back(offer->task.str());
      }
      return ran;
    });
  }
  std::multiset<std::string> ran;
  for (auto& racer : racers) std::ranges::copy(racer.get(), std::inserter(ran, ran.end()));
  EXPECT_EQ(ran, submitted);
  EXPECT_EQ(coordinator_.list(kTasks, {{"state", "succeeded"}}).size(), kCount);
}

}  // namespace
}  // namespace trimus::coordinator
