// Asking for input and returning results, from submission to result.
#include "shared/text/strings.h"
#include "tests/e2e/adapter_setting.h"
#include "tests/e2e/agent_world.h"
#include "tests/support/agent_clis.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"
#include "tests/support/tar_upload.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kAsksOnce = R"sh(set -e
  if [ $TRIMUS_TURN = 1 ]; then echo sky >notes; echo 'Which colour?' >"$TRIMUS_OUTBOX/question"; exit; fi
  read -r colour || true; echo "a $colour $(cat notes)" >"$TRIMUS_OUTBOX/text"
  cd "$TRIMUS_OUTBOX"; echo "{\"turn\": $TRIMUS_TURN}" >data.json
  mkdir -p files/deep; echo $colour >files/deep/paint; chmod 0 text files/deep/paint files)sh";

class Outbox : public testing::Test {
 protected:
  Outbox() { replace_file(project_.path() / "a.txt", "one\n"); }

  Arguments upload() const { return {"--workspace", project_.path()}; }
  Json run(const std::string& script, const Arguments& flags) const {
    return instance_.await_end(instance_.submit_script(script, flags_ + flags));
  }
  Json run_in_outbox(const std::string& script, const Arguments& flags = {}) const {
    return run("cd \"$TRIMUS_OUTBOX\"; " + script, upload() + flags);
  }
  std::string submit_reply(const Json& earlier, const std::string& answer) const {
    return std::string(trim(instance_.must({"reply", earlier["id"], "--prompt", answer, "--detach"})));
  }
  Json reply(const Json& earlier, const std::string& answer) const {
    return instance_.await_end(submit_reply(earlier, answer));
  }
  std::string notices_of(const Json& task) const { return instance_.trimus({"logs", task["id"]}).err; }
  std::string artifacts_of(const Json& task, int status = 0) const {
    const TemporaryDirectory out;
    EXPECT_EQ(instance_.trimus({"artifacts", task["id"], "--out", out.path()}).status, status);
    return must_run({"sh", "-c", "cd \"$0\"; grep -r . | sort; find . -type l", out.path()});
  }

  AdapterRig rig_;
  const TemporaryDirectory project_;
  Arguments flags_;
  Instance instance_;
};

class OutboxEverywhere : public Outbox, public testing::WithParamInterface<AdapterSetting> {
 protected:
  void SetUp() override {
    rig_.prepare(GetParam());
    if (IsSkipped()) return;
    flags_ = rig_.flags;
    instance_.add_worker(rig_.worker);
  }
};

TEST_P(OutboxEverywhere, ACommandAsksAndGoesOnWithTheAnswer) {
  const Json asked = run(kAsksOnce, upload());
  ASSERT_EQ(asked["state"], "succeeded") << asked << notices_of(asked);
  EXPECT_EQ(asked["result"]["question"], "Which colour?");

  const Json answered = reply(asked, "blue");
  ASSERT_EQ(answered["state"], "succeeded") << answered << notices_of(answered);
  EXPECT_FALSE(answered["result"].contains("question"));
  EXPECT_EQ(answered["result"]["text"], "a blue sky\n");
  EXPECT_EQ(answered["result"]["data"], Json({{"turn", 2}}));
  EXPECT_EQ(artifacts_of(answered), "deep/paint:blue\n");
  EXPECT_THAT(instance_.must({"patch", answered["id"]}), AllOf(HasSubstr("+sky"), Not(HasSubstr("blue"))));
}

TEST_P(OutboxEverywhere, AReplyAddsFilesToAnInteractiveTaskThatAskedNothing) {
  const Json first =
      run("set -e; [ $TRIMUS_TURN != 2 ] || echo more >>a.txt; echo $TRIMUS_TURN >>turns; cat *",
          {"--set", "interactive=true"});
  ASSERT_EQ(first["result"]["resumable"], true) << first;
  const Json source = upload_as_tar(instance_, project_.path());
  const Json queued = http::Client(instance_.api_options())
                          .post("/v1/companies/default/tasks/" + first["id"].get<std::string>() + "/reply",
                                {{"prompt", ""}, {"workspace", source}});
  const Json second = instance_.await_end(queued["id"]);
  ASSERT_EQ(second["state"], "succeeded") << second << notices_of(second);
  EXPECT_EQ(instance_.must({"logs", reply(second, "again")["id"]}), "one\nmore\n1\n2\n3\n");
}

INSTANTIATE_TEST_SUITE_P(, OutboxEverywhere,
                         testing::Values(AdapterSetting{"Local", "local"},
                                         AdapterSetting{"Native", "sandbox"},
                                         AdapterSetting{"NativeAsOrdinaryUser", "sandbox", Account::ordinary},
                                         AdapterSetting{"DockerRuntime", "sandbox", Account::own, true},
                                         AdapterSetting{"Docker", "docker", Account::own, true}),
                         testing::PrintToStringParamName());

TEST_F(Outbox, RunWaitAndShowPrintTheQuestionAndHowToAnswer) {
  instance_.add_worker();
  const CommandResult ran = instance_.run_script(
      R"(printf '\357\273\277One?\r\n\033[2JTwo?\r\n' >$TRIMUS_OUTBOX/question)", upload());
  const std::string id = instance_.json({"list"}).at(0).at("id");
  EXPECT_EQ(ran.out, "");
  for (const std::string& words :
       {ran.err, instance_.trimus({"wait", id}).err, instance_.must({"show", id})}) {
    EXPECT_THAT(words, AllOf(HasSubstr("question: One?\n"), HasSubstr("question: \\x1b[2JTwo?\n"),
                             HasSubstr("to answer: trimus reply " + id.substr(0, 12) + " --prompt")));
  }
}

TEST_F(Outbox, AReplySaysThatItsPatchHoldsEveryTurn) {
  instance_.add_worker();
  const std::string first = run(kAsksOnce, upload())["id"];
  EXPECT_THAT(instance_.trimus({"reply", first, "--prompt", "blue"}).err,
              AllOf(HasSubstr("this patch holds every turn"), HasSubstr("changed: trimus apply ")));
}

TEST_F(Outbox, WhatCannotBeUsedFailsTheRunByName) {
  instance_.add_worker();
  const auto nested = [](std::size_t depth) {
    return "echo '" + std::string(depth, '[') + std::string(depth, ']') + "' >data.json";
  };
  const auto filled = [](int bytes, const std::string& name) {
    return "head -c " + std::to_string(bytes) + " /dev/zero | tr '\\0' x >" + name;
  };
  const std::pair<std::string, std::string> cases[] = {
      {"ln -s /workspace/a.txt text", "text is not a regular file"},
      {"mkfifo question", "question is not a regular file"},
      {"mkdir data.json", "data.json is not a regular file"},
      {"ln -s /workspace files", "files is not a directory"},
      {"echo >question", "question is empty"},
      {"printf '\\377' >text", "text is not UTF-8"},
      {"echo '{} {}' >data.json", "data.json is not one JSON value"},
      {R"(echo '{"a": 1, "a": 2}' >data.json)", "has the same key twice"},
      {R"(printf '1\0002' >data.json)", "a NUL byte follows it"},
      {"echo 1e999 >data.json", "number that is too large"},
      {nested(33), "nested more than 32 deep"},
      {filled(16385, "question"), "question is over the limit of 16"},
      {filled(196609, "text"), "text is over the limit of 192"},
      {filled(196608, "text") + "; echo 1 >data.json", "text, with data.json and written as JSON, is over"}};
  for (const auto& [script, message] : cases) {
    const Json task = run_in_outbox(script);
    ASSERT_EQ(task["state"], "failed") << script;
    EXPECT_EQ(task["failure"]["reason"], "bad_result") << script;
    EXPECT_THAT(task["failure"]["message"].get<std::string>(), HasSubstr(message));
  }
  const Json largest =
      run_in_outbox(filled(16384, "question") + ";" + filled(196608 - 64, "text") + ";" + nested(32));
  ASSERT_EQ(largest["state"], "succeeded") << largest["failure"];
  EXPECT_EQ(largest["result"]["question"], std::string(16384, 'x'));
  EXPECT_EQ(largest["result"]["text"], std::string(196608 - 64, 'x'));
}

TEST_F(Outbox, ItsFilesJoinTheArtifactsAndNoLinkIsFollowed) {
  instance_.add_worker();
  const Json task = run_in_outbox(R"(echo x >question.txt; mkdir files; cd files
    mkdir b; for name in a b/c d; do echo outbox >$name; done; ln -s /workspace link; mkfifo pipe
    cd /workspace; mkdir d; for name in a b d/e kept; do echo workspace >$name; done)",
                                  {"--artifact", "*"});
  EXPECT_EQ(artifacts_of(task, 1), "a.txt:one\na:outbox\nb/c:outbox\nd:outbox\nkept:workspace\n./link\n");
  EXPECT_THAT(notices_of(task),
              AllOf(HasSubstr("take the place of 3"), HasSubstr("\"question.txt\": in $TRIMUS_OUTBOX")));
  EXPECT_THAT(instance_.trimus({"reply", task["id"], "--prompt", "x"}).err, HasSubstr("asked nothing"));
}

TEST_F(Outbox, SecretsAreRedactedFromAllThree) {
  instance_.add_worker();
  instance_.must({"secret", "set", "WORD"}, "opensesame");
  instance_.must({"secret", "set", "PIN"}, "8675309");
  const Arguments secrets{"--secret", "WORD", "--secret", "PIN"};
  const Json result = run_in_outbox(R"(echo $WORD? >question; printf $WORD >text
    printf '{"%s": ["\\u006fpensesame", %s, 7, true]}' $WORD $PIN >data.json)",
                                    secrets)["result"];
  EXPECT_EQ(result["question"], "[redacted WORD]?");
  EXPECT_EQ(result["text"], "[redacted WORD]");
  EXPECT_EQ(result["data"],
            parse_json(R"({"[redacted WORD]": ["[redacted WORD]", "[redacted PIN]", 7, true]})"));

  const Json grown = run_in_outbox("echo \"[$(yes $PIN, | head -20000)1]\" >data.json", secrets);
  EXPECT_THAT(to_text(grown["failure"]), HasSubstr("with its secrets redacted"));
  EXPECT_THAT(to_text(grown["result"]["incomplete"]), HasSubstr("result.data is missing"));

  instance_.must({"secret", "set", "CARD"}, "123456789012345678901234567890");
  EXPECT_EQ(run_in_outbox("echo $CARD >data.json", {"--secret", "CARD"})["result"]["data"],
            "[redacted CARD]");
}

TEST_F(Outbox, AFailedRunReturnsItsResultsButAsksNothing) {
  instance_.add_worker();
  const Json task = run_in_outbox("echo Why? >question; echo 1 >data.json; exit 3");
  EXPECT_EQ(task["exit_code"], 3);
  EXPECT_EQ(task["result"]["data"], 1);
  EXPECT_FALSE(task["result"].contains("question"));
  EXPECT_EQ(task["result"]["resumable"], false);
}

TEST_F(Outbox, AQuestionThatNoAnswerCouldReachIsAFailure) {
  instance_.add_worker({.config = "workspaces.keep_for = 0"});
  const Json task = run(kAsksOnce, upload());
  EXPECT_EQ(task["failure"]["reason"], "conversation_unavailable");
  EXPECT_THAT(to_text(task["failure"]), AllOf(HasSubstr("keep_for"), HasSubstr("Which colour?")));
}

TEST_F(Outbox, RemovingAWorkerEndsTheRepliesThatOnlyItCouldRun) {
  instance_.add_worker({.name = "other", .config = "tags = ['other']"});
  instance_.add_worker({.name = "holder", .config = "tags = ['holder']"});
  const Json elsewhere = run(kAsksOnce, upload() + Arguments{"--tag", "other"});
  const Json early = run(kAsksOnce, upload() + Arguments{"--tag", "holder"});
  const Json late = run(kAsksOnce, upload() + Arguments{"--tag", "holder"});
  for (const char* name : {"other", "holder"}) instance_.must({"worker", "drain", name});
  const std::string stranded = submit_reply(early, "blue");
  const std::string unaffected = submit_reply(elsewhere, "blue");

  instance_.must({"worker", "remove", "holder"});
  EXPECT_EQ(instance_.await_end(stranded)["failure"]["reason"], "conversation_unavailable");
  EXPECT_EQ(reply(late, "blue")["failure"]["reason"], "conversation_unavailable");
  instance_.must({"worker", "resume", "other"});
  EXPECT_EQ(instance_.await_end(unaffected)["state"], "succeeded");
}

class AskingAgent : public testing::TestWithParam<AgentSetup> {};

TEST_P(AskingAgent, IsToldHowToAskOnlyIfTheTaskIsInteractive) {
  SKIP_UNLESS_POSSIBLE(GetParam());
  AgentWorld world(GetParam());
  world.start_worker();
  world.model().script({{.text = "I have looked.\nINPUT_REQUIRED: Which colour?"}});
  const Json config{{"instructions", "Be brief."}};
  const AgentRun plain = world.run("Paint it.", config);
  EXPECT_EQ(plain.result["resumable"], true) << plain;
  EXPECT_FALSE(plain.result.contains("question"));
  EXPECT_THAT(world.last_request(), Not(HasSubstr("INPUT_REQUIRED")));

  const AgentRun asked = world.run("Paint it.", config, {"--set", "interactive=true"});
  ASSERT_EQ(asked.state, "succeeded") << asked;
  EXPECT_THAT(world.last_request(), AllOf(HasSubstr("INPUT_REQUIRED:"), HasSubstr("Be brief.")));
  EXPECT_EQ(asked.result["text"], "I have looked.");
  EXPECT_EQ(asked.result["question"], "Which colour?");

  const bool has_shell = isolation_of(GetParam().adapter) != Adapter::local;
  std::vector<ModelReply> script{{.text = "Painted."}};
  if (has_shell)
    script.insert(script.begin(), {.command = "echo mauve >wall; echo 7 >$TRIMUS_OUTBOX/data.json"});
  world.model().script(script);
  const AgentRun answered = world.reply(asked, "Make it mauve.");
  ASSERT_EQ(answered.state, "succeeded") << answered;
  EXPECT_THAT(world.last_request(), AllOf(HasSubstr("Which colour?"), HasSubstr("Make it mauve.")));
  EXPECT_FALSE(answered.result.contains("question"));
  if (!has_shell) return;
  EXPECT_EQ(answered.result["data"], 7);
  EXPECT_THAT(world.instance().must({"patch", answered.id}), HasSubstr("+mauve"));
}

INSTANTIATE_TEST_SUITE_P(, AskingAgent,
                         testing::Values(AgentSetup{Adapter::claude_sandbox},
                                         AgentSetup{Adapter::codex_sandbox},
                                         AgentSetup{Adapter::claude_local}, AgentSetup{Adapter::codex_local}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace trimus::test
