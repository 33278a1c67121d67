// What a caller is told of failures, refusals and notices, and what only the company's members are.
#include "coordinator/a2a/wire/extension.h"
#include "tests/coordinator/serving/fixture.h"

namespace trimus::coordinator {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Disclosure : public Serving {
 protected:
  // Runs the message's task to that end, and gives all that its subscriber was sent.
  std::string stream_of(const Json& task, std::vector<LogChunk> chunks, const Outcome& outcome) {
    std::string received;
    std::atomic<bool> has_begun = false;
    auto done = std::async(std::launch::async, [&] {
      caller_.http().download("/a2a/tasks/" + id_of(task) + ":subscribe?A2A-Version=1.0",
                              [&](std::string_view piece) {
                                received += piece;
                                has_begun = true;
                              });
    });
    EXPECT_TRUE(test::eventually([&] { return has_begun.load(); }));
    start();
    worker_.report(run_, std::move(chunks), outcome);
    done.get();
    return received;
  }

  std::string log_from(const Json& task, std::size_t offset) const {
    const Json page = caller_.http().get("/a2a/trimus/turns/" + turn_of(task) + "/log",
                                         {{"offset", std::to_string(offset)}});
    std::string bytes;
    for (const LogChunk& chunk : TurnLog::read(Field(page)).chunks) bytes += chunk.data;
    return bytes;
  }
};

TEST_F(Disclosure, AFailureHasItsReasonAndNoneOfItsWords) {
  const std::string words = "https://gateway.example/hush refused HUSH_KEY in /srv/hush";
  for (const char* why : {reason::kProviderAuth, reason::kExitCode, "a_newer_reason"}) {
    for (const Json& message : {saying("go"), from_instance("go")}) {
      const Json task = caller_.send(message);
      const std::string stream = stream_of(task, {}, {State::failed, 1, Failure{why, words}});
      const Json ended = caller_.get(task);
      for (const std::string& shown : {stream, to_text(ended), to_text(caller_.rpc("ListTasks"))})
        EXPECT_THAT(shown, AllOf(HasSubstr(why), Not(HasSubstr("hush")), Not(HasSubstr("HUSH"))));
      EXPECT_EQ(ended.at("/metadata/trimus/outcome/failure/reason"_json_pointer), why);
      EXPECT_THAT(ended.at("/status/message/parts/0/text"_json_pointer).get<std::string>(),
                  testing::StartsWith(std::string(why) + ": the "));
      EXPECT_EQ(coordinator_.show(turn_of(task)).at("failure").at("message"), words);
    }
  }
}

TEST_F(Disclosure, OnlyNoticesAboutTheCallersOwnRequestAreShown) {
  const std::string shown = "no file matches the artifact \"report\"\n";
  const std::string hidden = "cannot open: no file matches the artifact /srv/hush\n";
  const std::size_t trap = hidden.find("no file");
  const std::vector<LogChunk> chunks{{0, Stream::notice, hidden.substr(0, trap)},
                                     {trap, Stream::notice, hidden.substr(trap) + shown},
                                     {hidden.size() + shown.size(), Stream::out, "done"}};
  const Json task = caller_.send(saying("go"));
  EXPECT_THAT(stream_of(task, chunks, exited(0)),
              AllOf(HasSubstr("report"), HasSubstr("done"), Not(HasSubstr("hush")), Not(HasSubstr("  "))));

  const std::string whole = std::string(hidden.size() - 1, ' ') + "\n" + shown + "done";
  for (std::size_t offset = 0; offset <= hidden.size(); ++offset)
    EXPECT_EQ(log_from(task, offset), whole.substr(offset));
}

TEST_F(Disclosure, ARefusalIsExplainedOnlyIfTheCallerCanMendIt) {
  api().post("/v1/companies/default/secrets", {{"name", "HUSH_KEY"}, {"value", "a-dummy-value"}});
  publish("keyed", {{"secrets", {"HUSH_KEY"}}});
  publish("relay", {{"adapter", "remote"}, {"adapter_config", {{"command", nullptr}, {"peer", "hush"}}}});
  api().remove("/v1/companies/default/secrets/HUSH_KEY");
  for (const std::string skill : {"keyed", "relay"}) {
    const Json refusal = caller_.send(saying("go", {{"metadata", {{"skill", skill}}}}));
    EXPECT_THAT(refusal, IsRefusal(-32004, "the skill " + skill + " cannot take tasks"));
    EXPECT_THAT(to_text(refusal), AllOf(Not(HasSubstr("hush")), Not(HasSubstr("HUSH"))));
  }
  EXPECT_THAT(verdict_of([&] { api().post(kTasks, {{"agent", "keyed"}}); }).message, HasSubstr("HUSH_KEY"));

  for (const auto& [key, value] : std::map<std::string, Json>{{"timeout_seconds", -1}, {"issue", 7}})
    EXPECT_THAT(caller_.send(from_instance("go", {{"skill", "echo"}, {key, value}})), IsRefusal(-32602, key));
}

}  // namespace
}  // namespace trimus::coordinator
