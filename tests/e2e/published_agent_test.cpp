// claude and codex as skills, for a caller that has only a token.
#include "shared/text/encoding.h"
#include "tests/e2e/agent_world.h"
#include "tests/support/agent_clis.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Json text_part(const std::string& text) { return {{"text", text}}; }

Json file_part(const std::string& name, const std::string& content) {
  return {{"filename", name}, {"raw", to_base64(content)}};
}

// Null if the task has no such artifact.
Json part_of(const Json& task, const std::string& artifact_id) {
  for (const Json& artifact : task.value("artifacts", Json::array())) {
    if (artifact.at("artifactId") == artifact_id) return artifact.at("parts").at(0);
  }
  return {};
}

std::string patch_of(const Json& task) {
  return from_base64(part_of(task, "patch").at("raw").get<std::string>());
}

class PublishedAgent : public testing::TestWithParam<AgentSetup> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_POSSIBLE(GetParam());
    world_ = std::make_unique<AgentWorld>(GetParam());
    world_->start_worker();
    const Instance& instance = world_->instance();
    instance.must({"agent", "create", "painter", "--adapter", std::string(to_string(GetParam().adapter))});
    instance.must({"agent", "publish", "painter"});
    caller_ = instance.api_options();
    caller_.bearer_token =
        instance.json({"token", "create", "--role", "caller"}).at("secret").get<std::string>();
  }

  // Gives the task once it rests.
  Json send(const std::vector<Json>& parts, Json message = Json::object()) {
    message.update({{"messageId", std::to_string(++messages_)}, {"role", "ROLE_USER"}, {"parts", parts}});
    http::Client client(caller_);
    const Json task = client
                          .post("/a2a/message:send?A2A-Version=1.0",
                                {{"message", message}, {"configuration", {{"returnImmediately", true}}}})
                          .at("task");
    world_->instance().await_end(task.at("metadata").at("trimus").at("turn"));
    return client.get("/a2a/tasks/" + task.at("id").get<std::string>(), {{"A2A-Version", "1.0"}});
  }

  std::unique_ptr<AgentWorld> world_;
  http::ClientOptions caller_;
  int messages_ = 0;
};

TEST_P(PublishedAgent, AsksReturnsAPatchAndGoesOnInItsContext) {
  world_->model().script({{.text = "I have looked.\nINPUT_REQUIRED: Which colour?"}});
  const Json asked = send({text_part("Paint the wall."), file_part("notes.txt", "first\n")});
  ASSERT_EQ(asked["status"]["state"], "TASK_STATE_INPUT_REQUIRED") << asked;
  EXPECT_EQ(asked["status"]["message"]["parts"][0]["text"], "Which colour?");
  EXPECT_THAT(world_->last_request(), HasSubstr("Paint the wall."));

  world_->model().script({{.command = "echo mauve >>notes.txt"}, {.text = "Painted."}});
  const Json painted = send({text_part("Make it mauve.")}, {{"taskId", asked["id"]}});
  ASSERT_EQ(painted["status"]["state"], "TASK_STATE_COMPLETED") << painted;
  EXPECT_EQ(painted["id"], asked["id"]);
  EXPECT_EQ(part_of(painted, "result")["text"], "Painted.");
  world_->git({"apply", "--check"}, patch_of(painted));
  EXPECT_THAT(patch_of(painted), HasSubstr(" first\n+mauve\n"));

  world_->model().script({{.command = "cat trim.txt >>notes.txt"}, {.text = "Trimmed."}});
  const Json trimmed = send({file_part("trim.txt", "gold\n")}, {{"contextId", asked["contextId"]}});
  ASSERT_EQ(trimmed["status"]["state"], "TASK_STATE_COMPLETED") << trimmed;
  EXPECT_NE(trimmed["id"], asked["id"]);
  EXPECT_THAT(world_->last_request(), AllOf(HasSubstr("Paint the wall."), HasSubstr("Make it mauve.")));
  EXPECT_THAT(patch_of(trimmed), HasSubstr(" first\n+mauve\n+gold\n"));

  world_->model().script({{.command = "ls >listing"}, {.text = "Listed."}});
  const Json apart = send({text_part("List the files.")});
  ASSERT_EQ(apart["status"]["state"], "TASK_STATE_COMPLETED") << apart;
  EXPECT_THAT(world_->last_request(), Not(HasSubstr("mauve")));
  EXPECT_THAT(patch_of(apart), AllOf(HasSubstr("+listing"), Not(HasSubstr("notes.txt"))));
}

TEST_P(PublishedAgent, TellsItsCallerNothingOfAProviderThatRefusesItsKey) {
  world_->model().script({{.status = 401}});
  const Json failed = send({text_part("Hello.")});
  const std::string turn = failed["metadata"]["trimus"]["turn"];
  std::string shown = to_text(failed);
  const Json log = http::Client(caller_).get("/a2a/trimus/turns/" + turn + "/log");
  for (const Json& chunk : log.at("chunks")) shown += from_base64(chunk.at("data").get<std::string>());
  EXPECT_THAT(shown, AllOf(HasSubstr("provider_auth"), Not(HasSubstr(world_->model().url())),
                           Not(HasSubstr(world_->instance().directory().string()))));
  EXPECT_THAT(world_->await(turn).message, HasSubstr(world_->model().url()));
}

INSTANTIATE_TEST_SUITE_P(, PublishedAgent,
                         testing::Values(AgentSetup{Adapter::claude_sandbox},
                                         AgentSetup{Adapter::codex_sandbox}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace trimus::test
