// What holds on every page: hostile text stays text, nothing overflows a phone, and size does not matter.
#include "shared/text/strings.h"
#include "tests/console/backlog.h"
#include "tests/console/console_test.h"
#include "tests/support/agent_clis.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using Pages = ConsoleTest;

// It can be a file's name too. Were it parsed, it would leave an element with the class `planted`.
std::string markup(const std::string& where) { return "<img class=planted src=x onerror=alert(1)>" + where; }

void expect_to_fit_a_phone(const Page& page) {
  page.resize(360, 740);
  // Charts follow a new width in the next frame.
  EXPECT_LE(page.evaluate(R"js(async () => {
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    return document.documentElement.scrollWidth - document.documentElement.clientWidth;
  })js"),
            0)
      << page.url();
}

TEST_F(Pages, EachLoadsWithoutAnErrorAndFitsAPhone) {
  SKIP_UNLESS_AGENT_CLIS();
  const Page page = world().sign_in();
  const auto tour = [&](const std::vector<View>& views) {
    for (const View& view : views) {
      show(world(), page, view);
      expect_to_fit_a_phone(page);
      EXPECT_EQ(page.css("h1").count(), 1) << view.name;
      EXPECT_THAT(page.take_problems(), IsEmpty()) << view.name;
    }
  };
  tour(empty_views());
  Demo demo(instance());
  tour(demo.set_the_scene());

  // Other pages link to the list with a filter set.
  const Locator rows = page.role("table", "Tasks").css("tbody tr");
  page.link("Overview").click();
  page.link("Queued now").click();
  rows.await_visible();
  EXPECT_THAT(rows.texts(), ElementsAre(HasSubstr("train.py")));
  page.link("Workers").click();
  page.link("gpu-1").click();
  page.link("All its tasks").click();
  rows.await_visible();
  EXPECT_THAT(rows.css(".task-worker").texts(), AllOf(Not(IsEmpty()), Each("gpu-1")));
}

TEST_F(Pages, UpdatesSurviveAnOutageAndEndOnLeaving) {
  instance().add_worker();
  const std::string task = instance().submit_script("echo $((6 * 7)) apples; sleep 600");
  const Page page = world().sign_in();
  show(world(), page, {"", "/tasks/" + task, "42 apples"});
  page.link("Egress").click();
  page.role("main").await_text("No denials");
  page.link("Tasks").click();
  page.role("row").having("apples").await_text("Running");

  // Four polls of the list outlast the interval of each page that was left.
  const std::vector<std::string> asked = page.evaluate(R"js(() => new Promise((done) => {
    const [start, paths] = [performance.now(), []];
    new PerformanceObserver((list) => {
      paths.push(...list.getEntries().filter((one) => one.startTime > start).map((one) => new URL(one.name).pathname));
      if (paths.length >= 4) done(paths);
    }).observe({type: 'resource'});
  }))js");
  EXPECT_THAT(asked, Each("/v1/companies/default/tasks"));
  EXPECT_THAT(page.take_problems(), IsEmpty());

  instance().coordinator().kill_and_wait();
  const Locator banner = page.role("status").having("Reconnecting");
  banner.await_text("does not answer");
  instance().start_coordinator();
  instance().must({"cancel", task});
  banner.await_gone();
  page.role("row").having("apples").await_text("Cancelled");
  EXPECT_THAT(page.take_problems(), Each(HasSubstr("net::ERR_")));
}

TEST_F(Pages, AResultIsExactAndSaysWhatIsMissing) {
  instance().add_worker({.config = "max_log_size = '4k'"});
  const std::string task =
      instance().submit_script(R"(seq 10000; cd "$TRIMUS_OUTBOX"; printf 'a\033[2Jb' >text
    printf %s '{"id": 123456789012345678901234567890, "n1": ["say \"3.10\"", 3.10, -1e-7]}' >data.json)",
                               {"--artifact", "none"});
  instance().await_end(task);
  const Page page = world().sign_in();
  page.visit(world().url_of("/tasks/" + task));
  page.role("main").await_text("missing from the middle of stdout");
  page.role("region", "Text").await_text("a\\x1b[2Jb");
  page.role("region", "Data")
      .await_text(R"("id": 123456789012345678901234567890, "n1": [ "say \"3.10\"", 3.10, -1e-7 ])");
  page.visit(world().url_of("/tasks"));
  page.role("row").having("seq").await_text("Incomplete");
  EXPECT_THAT(page.take_problems(), IsEmpty());
}

TEST_F(Pages, MarkupStaysTextAndArtifactsOnlyDownload) {
  SKIP_UNLESS_AGENT_CLIS();
  MockModel model;
  instance().add_worker({.config = agent_cli_settings() + model.providers_toml(),
                         .environment = {{"ANTHROPIC_API_KEY", kProviderKey}}});
  const TemporaryDirectory files;
  replace_file(files.path() / "task.sh", fmt::format(R"sh(echo '{}'; echo '{}' >&2
echo '{}' >'{}'
git add .
echo '<script>alert(1)</script>' >page.html
echo '{}' >"$TRIMUS_OUTBOX/question"
python3 - <<'END'
import socket
name = b'{}'
asker = socket.socket(type=socket.SOCK_DGRAM)
resolver = open('/etc/resolv.conf').read().split('nameserver')[1].split()[0]
asker.sendto(b'id\1\0\0\1' + bytes(6) + bytes([len(name)]) + name + b'\0\0\1\0\1', (resolver, 53))
asker.recv(512)
END
)sh",
                                                     markup("out"), markup("err"), markup("diff"),
                                                     markup("file"), markup("question"), markup("host")));
  const std::string command = instance().submit_script("sh task.sh # " + markup("summary"),
                                                       {"--workspace", files.path(), "--artifact", "*"});
  model.script(
      {{.text = markup("said"), .command = "echo '" + markup("tool") + "'"}, {.text = markup("answer")}});
  const std::string agent(
      trim(instance().must({"submit", "--adapter", "claude_sandbox", "--prompt", markup("prompt")})));
  for (const std::string& task : {command, agent})
    ASSERT_EQ(instance().await_end(task)["state"], "succeeded");
  const std::string denied_name = instance().json({"egress", "denials", "--task", command}).at(0)["name"];
  ASSERT_THAT(denied_name, HasSubstr("planted"));

  const Page page = world().sign_in();
  const auto expect_as_text = [&](const std::string& path, const std::vector<std::string>& texts) {
    page.visit(world().url_of(path));
    for (const std::string& text : texts) page.role("main").await_text(text);
    EXPECT_EQ(page.css(".planted, body script, iframe").count(), 0) << path;
    expect_to_fit_a_phone(page);
  };
  expect_as_text("/tasks", {markup("summary"), markup("prompt")});
  expect_as_text("/workers/worker", {markup("summary")});
  expect_as_text("/egress", {denied_name});
  expect_as_text("/tasks/" + agent, {markup("prompt"), markup("said"), markup("tool"), markup("answer")});
  expect_as_text("/tasks/" + agent + "?view=events", {"planted"});
  expect_as_text("/tasks/" + command, {markup("out"), markup("err"), markup("question"), denied_name});
  expect_as_text("/tasks/" + command + "?view=changes", {markup("diff"), markup("file")});
  expect_as_text("/tasks/" + command + "?view=artifacts", {markup("file")});

  const Download saved = page.button("Download page.html").download();
  EXPECT_EQ(saved.name, "page.html");
  EXPECT_EQ(saved.content, "<script>alert(1)</script>\n");
  EXPECT_THAT(page.url(), testing::StartsWith(world().url_of("/tasks/" + command)));
  EXPECT_EQ(page.evaluate(R"js(async (path) => {
    const {headers} = await fetch(path, {headers: {'X-Trimus-Session-Key': localStorage.getItem('trimus.session')}});
    return [headers.get('Content-Type'), headers.get('Content-Disposition').split(';')[0],
            headers.get('X-Content-Type-Options')];
  })js",
                          "/v1/companies/default/tasks/" + command + "/artifacts/files/0"),
            Json::array({"application/octet-stream", "attachment", "nosniff"}));
}

TEST_F(Pages, AHugeLogAndALongListAreShownInSmallParts) {
  instance().add_worker();
  add_backlog(instance());
  const std::string task = run_with_huge_log(instance());
  const Page page = world().sign_in();
  const auto expect_small = [&] {
    const Json load = page.evaluate(R"js(() => ({
      elements: document.querySelectorAll('*').length,
      characters: document.body.textContent.length,
      fetched: performance.getEntriesByType('resource').filter(({name}) => name.includes('/v1/'))
        .reduce((sum, entry) => sum + entry.decodedBodySize, 0),
    }))js");
    EXPECT_LT(load["elements"], 10'000) << page.url();
    EXPECT_LT(load["characters"], 1 << 20) << page.url();
    EXPECT_GT(load["fetched"], 0) << page.url();
    EXPECT_LT(load["fetched"], 3 << 20) << page.url();
  };

  page.role("main").await_text("100,002 tasks");
  expect_small();

  show(world(), page, {"", "/tasks", "job 100000."});
  page.button("Older").click();
  page.role("row").having("job 100000.").await_gone();
  page.role("table").await_text("job 099");
  page.role("searchbox").fill("job 000001.");
  page.role("table").await_text("job 000001.");
  expect_small();

  page.visit(world().url_of("/tasks/" + task));
  page.role("log").await_text("the last line");
  expect_small();
  page.button("Go to the start").click();
  page.role("log").await_text("the first line");
  expect_small();
}

}  // namespace
}  // namespace trimus::test
