// The life of an A2A task: questions, conversations, cancelling, listing and streams.
#include "coordinator/a2a/wire/extension.h"
#include "shared/text/strings.h"
#include "tests/coordinator/serving/fixture.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

using Turns = Serving;

Json answer_to(const Json& task, const std::string& text) {
  return saying(text, {{"taskId", task.at("id")}});
}
Json following(const Json& task, const std::string& text) {
  return saying(text, {{"contextId", task.at("contextId")}});
}

// Has had its first event by the time that it is made.
class Subscriber {
 public:
  Subscriber(const TestCaller& caller, const Json& task)
      : done_(std::async(std::launch::async, [this, &caller, id = id_of(task)] {
          caller.http().download("/a2a/tasks/" + id + ":subscribe?A2A-Version=1.0",
                                 [this](std::string_view piece) {
                                   received_ += piece;
                                   has_begun_ = true;
                                 });
        })) {
    EXPECT_TRUE(test::eventually([&] { return has_begun_.load(); }));
  }

  // Once the stream has closed: a few words for each event.
  std::vector<std::string> events() {
    done_.get();
    std::vector<std::string> events;
    for (const std::string& line : split(received_, '\n')) {
      if (line.starts_with("data: ")) events.push_back(describe(parse_json(line.substr(6))));
    }
    return events;
  }

 private:
  static std::string describe(const Json& event) {
    if (event.contains("task")) return "task " + state_in(event.at("task"));
    if (event.contains("artifactUpdate"))
      return "artifact " + event.at("artifactUpdate").at("artifact").at("artifactId").get<std::string>();
    const Json& update = event.at("statusUpdate");
    const std::string text = update.value(Json::json_pointer("/status/message/parts/0/text"), "");
    return state_in(update) + (text.empty() ? "" : " " + text);
  }

  std::string received_;
  std::atomic<bool> has_begun_ = false;
  std::future<void> done_;
};

TEST_F(Turns, HaveTheStateOfTheirTask) {
  const Json task = caller_.send(saying("go"));
  EXPECT_EQ(state_in(task), "SUBMITTED");
  start();
  EXPECT_EQ(state_in(caller_.get(task)), "WORKING");
  finish(exited(3));
  const Json failed = caller_.get(task);
  EXPECT_EQ(state_in(failed), "FAILED");
  EXPECT_EQ(failed.at("status").at("message").at("parts").at(0).at("text"),
            "exit_code: the command exited with code 3");
  EXPECT_EQ(Outcome::read(Field(failed.at("metadata").at("trimus").at("outcome"))),
            (Outcome{State::failed, 3, Failure{reason::kExitCode, "the command exited with code 3"}}));

  EXPECT_EQ(state_in(run(saying("go"), {State::timed_out, 143, Failure{reason::kTimeout, "too slow"}})),
            "FAILED");
  const RunResult lookalike{
      .text = R"("question":)", .denied_tools = {R"("question":)"}, .data = R"({"question":"?"})"};
  EXPECT_EQ(state_in(run(saying("go"), {.exit_code = 0, .result = lookalike})), "COMPLETED");
}

TEST_F(Turns, AQuestionIsAnsweredWithinTheSameTaskEvenAfterARestart) {
  const Json task = run(saying("Paint it"), asking("Which colour?"));
  const RunId asked = run_;
  EXPECT_EQ(state_in(task), "INPUT_REQUIRED");
  EXPECT_EQ(task.at("status").at("message").at("parts").at(0).at("text"), "Which colour?");
  coordinator_.restart();
  worker_.hello();
  EXPECT_EQ(caller_.get(task), task);

  EXPECT_THAT(caller_.send(saying("Red", {{"taskId", task.at("id")}, {"contextId", "other"}})),
              IsRefusal(-32602, "another context"));
  EXPECT_THAT(caller_.send(from_instance("Red", {{"skill", "other"}}, {{"taskId", task.at("id")}})),
              IsRefusal(-32602, "the skill that asked"));
  const Json resumed = caller_.send(answer_to(task, "Red"));
  EXPECT_EQ(resumed.at("id"), task.at("id"));
  EXPECT_EQ(resumed.at("contextId"), task.at("contextId"));
  EXPECT_EQ(state_in(resumed), "WORKING");
  EXPECT_THAT(caller_.send(answer_to(task, "Blue")), IsRefusal(-32004, "not waiting"));
  EXPECT_THAT(caller_.get({{"id", turn_of(resumed)}}), IsRefusal(-32001, "no task"));

  const Json spec = start();
  EXPECT_EQ(spec.at("prompt"), "Red");
  EXPECT_EQ(spec.at("continues").at("previous"), asked.str());
  finish(answering("Painted"));
  const Json done = caller_.get(task);
  EXPECT_EQ(state_in(done), "COMPLETED");
  EXPECT_EQ(texts_of(done.at("history")), Json({"Paint it", "Which colour?", "Red"}));
  EXPECT_EQ(column(done.at("history"), "role"), Json({"ROLE_USER", "ROLE_AGENT", "ROLE_USER"}));
  EXPECT_EQ(caller_.listed(), Json::array({task.at("id")}));
  EXPECT_THAT(caller_.send(answer_to(task, "Green")), IsRefusal(-32004, "has ended"));
}

TEST_F(Turns, AnAnswerNeedsItsSkillToBePublishedStill) {
  const Json task = run(saying("go"), asking("Where?"));
  api().post(kAgents + "/echo/unpublish", Json::object());
  EXPECT_THAT(caller_.send(answer_to(task, "home")), IsRefusal(-32602, "no agent is published"));
  api().post(kAgents + "/echo/publish", Json::object());
  EXPECT_EQ(state_in(caller_.send(answer_to(task, "home"))), "WORKING");
}

TEST_F(Turns, AMessageInTheSameContextContinuesTheConversation) {
  const Json first = run(saying("one"), answering("1"));
  const RunId began = run_;
  publish("other");
  const Json second = caller_.send(following(first, "two"));
  EXPECT_NE(second.at("id"), first.at("id"));
  EXPECT_EQ(second.at("contextId"), first.at("contextId"));
  EXPECT_THAT(caller_.send(following(first, "too soon")), IsRefusal(-32004, "does not branch"));
  EXPECT_EQ(start().at("continues").at("previous"), began.str());

  finish({State::failed, {}, Failure{reason::kRefusedByHost, "not now"}});
  caller_.send(following(first, "three"));
  EXPECT_EQ(start().at("continues").at("previous"), began.str()) << "a turn that never ran is passed over";

  caller_.send(saying("four", {{"contextId", first.at("contextId")}, {"metadata", {{"skill", "other"}}}}));
  EXPECT_FALSE(start().contains("continues")) << "each skill has a conversation of its own";
}

TEST_F(Turns, ALaterMessageBringsItsOwnIssueAndArtifactPatternsOrKeepsTheLast) {
  publish("maker", {{"accepts_workspaces", true}});
  const auto spec_of = [&](Json ours) {
    ours["skill"] = "maker";
    caller_.send(saying("go", {{"contextId", "one"}, {"metadata", {{"trimus", ours}}}}));
    const Json spec = start();
    finish(answering("ok"));
    return to_text(Json::array({spec.value("issue", Json()), spec.value("artifacts", Json())}));
  };
  EXPECT_EQ(spec_of({{"issue", {{"id", "1"}, {"title", "old"}}}}), R"([{"id":"1","title":"old"},null])");
  EXPECT_EQ(spec_of({{"issue", {{"id", "2"}}}, {"artifacts", {"out"}}}), R"([{"id":"2"},["out"]])");
  EXPECT_EQ(spec_of(Json::object()), R"([{"id":"2"},["out"]])");
  EXPECT_THAT(caller_.send(from_instance("go", {{"issue", 7}}, {{"contextId", "one"}})),
              IsRefusal(-32602, "issue"));
}

TEST_F(Turns, AContextWithNoConversationStartsOne) {
  const Json first = run(saying("one", {{"contextId", "chosen"}}), exited(1));
  EXPECT_EQ(caller_.send(following(first, "two")).at("contextId"), "chosen");
  EXPECT_FALSE(start().contains("continues"));
}

TEST_F(Turns, AContextWhoseConversationIsLostFailsOnceAndBeginsAnew) {
  const Outcome lost{State::failed, {}, Failure{reason::kConversationUnavailable, "no longer kept"}};
  const Json first = run(saying("one"), answering("1"));
  EXPECT_EQ(state_in(run(following(first, "two"), lost)), "FAILED");
  caller_.send(following(first, "three"));
  EXPECT_FALSE(start().contains("continues"));
  finish(answering("3"));

  run(following(first, "four"), lost);
  caller_.send(from_instance("five", Json::object(), {{"contextId", first.at("contextId")}}));
  EXPECT_TRUE(start().contains("continues")) << "an instance's reply is to that conversation or none";
}

TEST_F(Turns, AContextThatItsAgentHasOutgrownSaysHowToBeginAnew) {
  const Json first = run(saying("one"), answering("1"));
  api().post(kAgents + "/echo", task_with({{"adapter", "local"}}));
  EXPECT_THAT(caller_.send(following(first, "two")), IsRefusal(-32004, "neither taskId nor contextId"));
}

TEST_F(Turns, ANewTaskInTheContextCancelsAQuestionThatIsOpen) {
  const Json asked = run(saying("one"), asking("Which?"));
  caller_.send(following(asked, "never mind"));
  EXPECT_TRUE(start().contains("continues"));
  EXPECT_EQ(state_in(caller_.get(asked)), "CANCELED");
}

TEST_F(Turns, CanBeCancelledUntilTheyEnd) {
  const Json queued = caller_.send(saying("go"));
  EXPECT_EQ(state_in(caller_.cancel(queued)), "CANCELED");
  EXPECT_THAT(caller_.cancel(queued), IsRefusal(-32002, "ended"));

  const Json asked = run(saying("go"), asking("Where?"));
  Subscriber subscriber(caller_, asked);
  EXPECT_EQ(state_in(caller_.cancel(asked)), "CANCELED");
  EXPECT_THAT(subscriber.events(), ElementsAre("task INPUT_REQUIRED", "CANCELED"));
  EXPECT_THAT(caller_.send(answer_to(asked, "home")), IsRefusal(-32004, "has ended"));

  for (const Outcome& end :
       {Outcome{State::cancelled, 143, Failure{reason::kCancelled, "stopped"}}, asking("Late?")}) {
    const Json running = caller_.send(saying("go"));
    start();
    auto reply = std::async(std::launch::async, [&] { return caller_.cancel(running); });
    EXPECT_TRUE(test::eventually([&] { return !worker_.heartbeat({run_}).stop.empty(); }));
    finish(end);
    EXPECT_EQ(reply.get().at("id"), running.at("id"));
    EXPECT_EQ(state_in(caller_.get(running)), "CANCELED");
  }
}

TEST_F(Turns, AreListedInPagesByTheirLastChange) {
  const Json asked = run(saying("first"), asking("Which?"));
  const Json done = run(saying("second"), answering("ok"));
  for (int i = 0; i < 5; ++i) caller_.send(saying("more"));

  const Json all = caller_.rpc("ListTasks").at("tasks");
  const Json times = column(column(all, "status"), "timestamp");
  EXPECT_TRUE(std::is_sorted(times.rbegin(), times.rend()));
  Json paged = Json::array();
  std::string token;
  for (int page = 0; page < 4; ++page) {
    const Json reply = caller_.rpc("ListTasks", {{"pageSize", 2}, {"pageToken", token}});
    EXPECT_EQ(reply.at("totalSize"), 7);
    for (const Json& task : reply.at("tasks")) paged.push_back(task);
    token = reply.at("nextPageToken").get<std::string>();
    EXPECT_EQ(token.empty(), page == 3);
  }
  EXPECT_EQ(paged, all);

  EXPECT_EQ(caller_.listed({{"status", "TASK_STATE_INPUT_REQUIRED"}}), Json::array({asked.at("id")}));
  EXPECT_EQ(caller_.listed({{"status", "TASK_STATE_SUBMITTED"}}).size(), 5U);
  EXPECT_TRUE(caller_.listed({{"status", "TASK_STATE_REJECTED"}}).empty());
  EXPECT_EQ(caller_.listed({{"statusTimestampAfter", times.back()}}).size(), 7U);
  EXPECT_TRUE(caller_.listed({{"statusTimestampAfter", format_timestamp(wall_now() + 1h)}}).empty());
  EXPECT_EQ(
      caller_.rpc("ListTasks", {{"contextId", done.at("contextId")}, {"includeArtifacts", true}}).at("tasks"),
      Json::array({done}));
  for (const char* bad : {"x", "1.2", "-1.", "."})
    EXPECT_THAT(caller_.rpc("ListTasks", {{"pageToken", bad}}), IsRefusal(-32602, "pageToken"));
}

TEST_F(Turns, AreStreamedInOrderFromOneToTheNext) {
  const Json task = caller_.send(saying("go"));
  Subscriber first(caller_, task);
  Subscriber second(caller_, task);
  start();
  worker_.report(run_, {{0, Stream::out, "caf\xC3"}, {4, Stream::event, "{}"}, {6, Stream::out, "\xA9"}},
                 asking("Milk?"));
  run(answer_to(task, "No"), answering("Black"));
  const std::vector<std::string> events = first.events();
  EXPECT_THAT(events, ElementsAre("task SUBMITTED", "WORKING", "WORKING caf", "WORKING é", "artifact result",
                                  "INPUT_REQUIRED Milk?", "WORKING", "artifact result", "COMPLETED"));
  EXPECT_EQ(second.events(), events);
}

TEST_F(Turns, HaveAnExactLogThatCanBeReadFromAnyOffset) {
  const std::string path = "/a2a/trimus/turns/" + turn_of(caller_.send(from_instance("go"))) + "/log";
  const auto read = [&](int offset, int wait) {
    const Json page =
        caller_.http().get(path, {{"offset", std::to_string(offset)}, {"wait", std::to_string(wait)}});
    return TurnLog::read(Field(page));
  };
  EXPECT_FALSE(read(0, 0).complete);
  HeldPoll poll([&] { return read(0, 50); });
  start();
  const std::vector<LogChunk> chunks{{0, Stream::out, std::string("\xFF\0\r", 3)}, {3, Stream::event, "{}"}};
  worker_.report(run_, chunks);
  EXPECT_EQ(poll.get().chunks, chunks);

  finish(exited(0));
  const TurnLog rest = read(4, 50);
  EXPECT_THAT(rest.chunks, ElementsAre(LogChunk{4, Stream::event, "}"}));
  EXPECT_EQ(rest.next_offset, 5U);
  EXPECT_TRUE(rest.complete);
}

TEST_F(Turns, GoWithTheirTasksWhenRetentionEnds) {
  const Json task = run(saying("private words"), asking("Sure?"));
  run(answer_to(task, "private too"), answering("ok"));
  const Json waiting = caller_.send(saying("not yet run"));
  coordinator_.settings.retention.tasks = 1s;
  coordinator_.restart();
  EXPECT_TRUE(test::eventually([&] { return coordinator_.list(kTasks).size() == 1; }));
  EXPECT_THAT(caller_.get(task), IsRefusal(-32001, "no task"));
  EXPECT_EQ(caller_.listed(), Json::array({waiting.at("id")}));
  EXPECT_THAT(coordinator_.dump(), Not(HasSubstr("private")));
}

}  // namespace
}  // namespace trimus::coordinator
