// What people do in the console, and its effect on the instance.
#include "shared/text/strings.h"
#include "tests/console/console_test.h"
#include "tests/support/mock_internet.h"

namespace trimus::test {
namespace {

using testing::IsEmpty;

using Actions = ConsoleTest;

void await_state(const Page& page, const std::string& state) {
  page.role("main").role("status").having(state).await_visible();
}

void tab_to(const Page& page, const Locator& target) {
  target.await_visible();
  for (int presses = 0; presses < 40 && !target.has_focus(); ++presses) page.press("Tab");
  if (!target.has_focus()) throw std::runtime_error("Tab does not lead there, on " + page.url());
}

TEST_F(Actions, OneClickLetsADeniedTaskSucceed) {
  const MockInternet internet;
  instance().add_worker(
      {.config = "egress.hosts.'allowed.example:80' = '" + internet.endpoint("http") + "'"});
  const Page page = world().sign_in();
  page.link("Egress").click();
  page.role("main").await_text("No denials");

  const std::string task =
      instance().submit_script("until curl -fsS http://allowed.example/hello.txt; do sleep 0.5; done");
  const Locator denial = page.role("list", "Denied names").role("listitem").having("allowed.example");
  denial.link("Task .*").click();
  page.role("log").await_text("Could not resolve host: allowed.example");
  await_state(page, "Running");
  EXPECT_THAT(internet.seen(), IsEmpty());

  page.role("navigation", "Sections").link("Egress").click();
  denial.button("Allow allowed.example").click();
  denial.await_text("Allowed");
  denial.link("Task .*").click();
  await_state(page, "Succeeded");
  page.role("log").await_text("hello from outside");
  EXPECT_EQ(page.url(), world().url_of("/tasks/" + task));
  EXPECT_EQ(instance().json({"show", task})["attempts"], 1);
}

TEST_F(Actions, AMemberSubmitsCancelsRetriesAndReplies) {
  instance().add_worker();
  const Page page = world().sign_in("member");
  page.link("New task").click();
  page.role("textbox", "Command").fill("echo $((6 * 7)) apples; sleep 600");
  page.button("Submit task").click();
  page.role("log").await_text("42 apples");
  const std::string first = instance().json({"list"}).at(0)["id"];

  page.button("Cancel").click();
  page.role("dialog").button("Cancel task").click();
  await_state(page, "Cancelled");
  EXPECT_EQ(instance().json({"show", first})["state"], "cancelled");

  page.button("Retry").click();
  page.role("dialog").button("Run again").click();
  await_state(page, "Running");
  const Json second = instance().json({"list"}).at(0);
  EXPECT_EQ(second["retry_of"], first);
  EXPECT_EQ(page.url(), world().url_of("/tasks/" + second["id"].get<std::string>()));
  instance().must({"cancel", second["id"].get<std::string>()});

  const std::string asking = instance().submit_script(
      R"(if [ $TRIMUS_TURN = 1 ]; then echo Which colour? >$TRIMUS_OUTBOX/question; else echo painted $(cat); fi)",
      {"--artifact", "none"});
  const Page admin = world().sign_in();
  admin.visit(world().url_of("/tasks/" + asking));
  await_state(admin, "Asked a question");
  admin.role("textbox", "Reply").fill("blue");
  admin.button("Reply").click();
  admin.role("main").await_text("painted blue");
  EXPECT_EQ(instance().json({"list"}).at(0)["reply_to"], asking);
}

TEST_F(Actions, AMemberGivesAPromptToAnAgentCli) {
  instance().add_worker();
  const Page page = world().sign_in("member");
  page.link("New task").click();
  page.button("Codex").click();
  EXPECT_THAT(page.role("group", "Kind of task").css("button").texts(),
              testing::ElementsAre("Command", "Claude Code", "Codex"));
  EXPECT_EQ(page.role("textbox", "Command").count(), 0);
  page.role("textbox", "Prompt").fill("Fix it");
  page.button("Submit task").click();
  page.role("heading", "Fix it").await_visible();
  EXPECT_EQ(instance().json({"list"}).at(0)["adapter"], "codex_sandbox");
}

TEST_F(Actions, AnAdminAddsAPresetAndPastesRulesWithoutChangingAPrivateOne) {
  instance().must({"egress", "allow", "--private", "inside.example"});
  const Page page = world().sign_in();
  page.link("Egress").click();
  page.button("Remove inside.example").await_visible();
  page.role("textbox", "Add rules").fill("Inside.example outside.example");
  page.button("Add").click();
  page.button("Remove outside.example").await_visible();

  page.button("Presets").click();
  page.role("dialog").role("checkbox", "github.*").click();
  page.role("dialog").button("Add").click();
  page.button("Remove api.github.com").await_visible();

  std::map<std::string, bool> is_private;
  for (const Json& rule : instance().json({"egress", "list"})) is_private[rule["rule"]] = rule["private"];
  EXPECT_THAT(is_private, testing::IsSupersetOf({testing::Pair("inside.example", true),
                                                 testing::Pair("outside.example", false),
                                                 testing::Pair("api.github.com", false)}));
}

TEST_F(Actions, AWorkersInvitationNamesEveryCoordinator) {
  const Page page = world().sign_in();
  page.link("Workers").click();
  // As a coordinator answers that shares its database with a second one.
  page.evaluate(R"(() => {
    const read = Response.prototype.json;
    Response.prototype.json = async function () {
      const reply = await read.call(this);
      reply.urls?.push('https://second.example:7443');
      return reply;
    };
  })");
  page.button("Invite worker").click();
  page.button("Create invitation").click();
  const Locator line = page.role("dialog").role("code").having("trimus-worker join");
  line.await_text(",https://second.example:7443 --fingerprint");
  page.button("Done").click();
}

TEST_F(Actions, AnAdminInvitesDrainsAndRevokesAWorker) {
  const Page page = world().sign_in();
  page.link("Workers").click();
  page.button("Invite worker").click();
  page.role("dialog").field("Name").fill("newcomer");
  page.button("Create invitation").click();
  const Locator line = page.role("dialog").role("code").having("trimus-worker join");
  line.await_visible();
  Arguments words = split(line.texts().at(0), ' ');
  words.erase(words.begin());
  WorkerHost host({});
  const CommandResult joined = host.call(words);
  ASSERT_EQ(joined.status, 0) << joined.err;
  host.start();
  page.button("Done").click();

  page.role("table", "Workers").link("newcomer").click();
  page.role("heading", "newcomer Online").await_visible();
  page.button("Drain").click();
  page.role("heading", "newcomer Drained").await_visible();
  EXPECT_EQ(instance().json({"worker", "show", "newcomer"})["drain_requested"], true);
  page.button("Resume").click();
  page.role("heading", "newcomer Online").await_visible();

  page.button("Revoke").click();
  page.role("dialog").button("Revoke").click();
  page.role("heading", "newcomer Revoked").await_visible();
  EXPECT_EQ(instance().json({"worker", "show", "newcomer"})["state"], "revoked");
}

TEST_F(Actions, TheKeyboardAloneWillDo) {
  const Page page = world().sign_in();
  tab_to(page, page.link("Egress"));
  page.press("Enter");
  tab_to(page, page.role("textbox", "Add rules"));
  page.type("typed.example\n");
  const Locator remove = page.button("Remove typed.example");
  tab_to(page, remove);
  EXPECT_EQ(instance().json({"egress", "list"}).at(0)["rule"], "typed.example");
  EXPECT_NE(page.evaluate("() => getComputedStyle(document.activeElement).outlineStyle"), "none");

  page.press("Enter");
  page.role("dialog").await_visible();
  page.press("Escape");
  remove.await_focus();
  page.press("Enter");
  tab_to(page, page.role("dialog").button("Remove"));
  page.press("Enter");
  remove.await_gone();
  EXPECT_THAT(instance().json({"egress", "list"}), IsEmpty());

  tab_to(page, page.role("navigation", "Sections").link("Tasks"));
  page.press("Enter");
  tab_to(page, page.link("New task").first());
  page.press("Enter");
  tab_to(page, page.role("textbox", "Command"));
  page.type("uname -a");
  page.press("Control+Enter");
  await_state(page, "Queued");

  page.type("gt");
  page.role("table").await_text("uname -a");
  page.role("heading", "Tasks").await_visible();
  page.press("j");
  page.press("Enter");
  await_state(page, "Queued");
  EXPECT_EQ(page.url(), world().url_of("/tasks/" + instance().json({"list"}).at(0)["id"].get<std::string>()));
}

}  // namespace
}  // namespace trimus::test
