// Who gets in, and what they can then do.
#include "tests/console/console_test.h"
#include "tests/support/mock_internet.h"

namespace trimus::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using Access = ConsoleTest;

const std::string kCompany = "/v1/companies/default";

// As the console's own code would ask.
int status_of(const Page& page, const std::string& method, const std::string& path,
              const Json& body = nullptr) {
  return page.evaluate(R"js(async ({method, path, body}) => {
    const headers = {'X-Trimus-Session-Key': localStorage.getItem('trimus.session')};
    return (await fetch(path, {method, headers, body: body && JSON.stringify(body)})).status;
  })js",
                       {{"method", method}, {"path", path}, {"body", body}});
}

TEST_F(Access, ALinkSignsInOnceAndSigningOutEndsTheSession) {
  const std::string link = world().link_for("admin");
  const Page page = world().browser().open();
  page.visit(link);
  page.role("heading", "Overview").await_visible();
  EXPECT_EQ(page.url(), world().url_of(""));
  const Json cookie = page.cookies().at(0);
  EXPECT_EQ(cookie["httpOnly"], true);
  EXPECT_EQ(cookie["sameSite"], "Strict");
  page.reload();
  page.role("heading", "Overview").await_visible();
  EXPECT_THAT(page.take_problems(), IsEmpty());

  const Page latecomer = world().browser().open();
  latecomer.visit(link);
  latecomer.role("alert").await_text("has been used");
  latecomer.role("main").await_text("trimus console");
  EXPECT_EQ(status_of(latecomer, "GET", "/v1/whoami"), 401);
  expect_only_refusals(latecomer, "401");

  EXPECT_EQ(status_of(page, "GET", "/v1/whoami"), 200);
  page.field("Account: admin").click();
  page.button("Sign out").click();
  page.role("heading", "Sign in to Trimus").await_visible();
  EXPECT_THAT(page.cookies(), IsEmpty());
  expect_only_refusals(page, "401");
}

TEST_F(Access, AViewerChangesNothingAndSeesNoOtherCompany) {
  instance().must({"company", "create", "rival"});
  instance().add_worker({.name = "ours"});
  instance().enrol_worker({.name = "theirs", .companies = {"rival"}});
  instance().must({"egress", "allow", "kept.example"});
  const std::string foreign = instance().submit_script("echo confidential", {"--company", "rival"});
  const std::string ended = instance().submit_script("getent hosts wanted.example; echo looked");
  const std::string queued = instance().submit_script("true", {"--tag", "nowhere"});
  instance().await_end(ended);
  const Page admin = world().sign_in();
  const Page page = world().sign_in("viewer");
  const Json audit = instance().json({"audit"});

  const std::string changes =
      "(Add|Allow|Cancel|Drain|Edit|Invite|New|Presets|Remove|Reply|Retry|Revoke|Submit)( .*)?";
  for (const View& view : std::vector<View>{{"", "/tasks", "wanted.example"},
                                            {"", "/tasks/" + ended, "Runs"},
                                            {"", "/tasks/" + queued, "nowhere"},
                                            {"", "/egress", "wanted.example"},
                                            {"", "/workers", "ours"},
                                            {"", "/workers/ours", "Doctor"},
                                            {"", "/peers", "No peers"}}) {
    show(world(), admin, view);
    admin.role(view.page == "/tasks" ? "link" : "button", changes).await_visible();
    show(world(), page, view);
    EXPECT_THAT(page.button(changes).texts(), IsEmpty()) << view.page;
    EXPECT_THAT(page.link(changes).texts(), IsEmpty()) << view.page;
    const std::string text = page.css("body").texts().at(0);
    for (const char* secret : {"rival", "theirs", "confidential"}) EXPECT_THAT(text, Not(HasSubstr(secret)));
  }
  EXPECT_THAT(page.take_problems(), IsEmpty());

  const Json rule = {{"rules", {"wanted.example"}}};
  EXPECT_EQ(status_of(page, "POST", kCompany + "/egress/rules", rule), 403);
  EXPECT_EQ(status_of(page, "DELETE", kCompany + "/egress/rules?rule=kept.example"), 403);
  EXPECT_EQ(status_of(page, "POST", kCompany + "/tasks", {{"prompt", "hello"}}), 403);
  const std::vector<std::string> writes{kCompany + "/tasks/" + queued + "/cancel",
                                        kCompany + "/tasks/" + ended + "/retry",
                                        kCompany + "/tasks/" + ended + "/reply",
                                        kCompany + "/peer-invitations",
                                        "/v1/invitations",
                                        "/v1/tokens",
                                        "/v1/workers/ours/drain",
                                        "/v1/workers/ours/revoke"};
  for (const std::string& path : writes)
    EXPECT_EQ(status_of(page, "POST", path, Json::object()), 403) << path;
  EXPECT_EQ(instance().json({"audit"}), audit);
  EXPECT_EQ(instance().json({"show", queued})["state"], "queued");

  EXPECT_EQ(status_of(page, "GET", kCompany + "/tasks/" + ended), 200);
  const std::vector<std::string> theirs{"/v1/companies/rival/tasks/" + foreign,
                                        kCompany + "/tasks/" + foreign, "/v1/companies/rival/activity",
                                        "/v1/workers/theirs"};
  for (const std::string& path : theirs) EXPECT_EQ(status_of(page, "GET", path), 404) << path;
  page.visit(world().origin() + "/companies/rival/tasks/" + foreign);
  page.role("heading", "Not found").await_visible();
  expect_only_refusals(page, "403|404");
}

// Another port of loopback is the hard case: it is the same site, so the browser sends the cookie along.
TEST_F(Access, APageOfAnotherOriginCannotWriteOrFrame) {
  const MockInternet neighbour;
  const Page page = world().sign_in();
  const Json rule = {{"rules", {"planted.example"}}};
  const Json knowledge = {{"url", world().origin() + kCompany + "/egress/rules"},
                          {"body", to_text(rule)},
                          {"key", page.evaluate("() => localStorage.getItem('trimus.session')")}};

  const Page other = page.open_tab();
  other.visit("http://" + neighbour.endpoint("http") + "/hello.txt");
  EXPECT_EQ(other.evaluate(R"js(async ({url, body, key}) => {
    const write = (more) => fetch(url, {method: 'POST', body, credentials: 'include', ...more})
      .then(() => 'answered', () => 'blocked');
    await write({mode: 'no-cors'});
    return write({headers: {'X-Trimus-Session-Key': key}});
  })js",
                           knowledge),
            "blocked");
  EXPECT_THAT(instance().json({"egress", "list"}), IsEmpty());

  other.evaluate(R"js((src) => new Promise((done) =>
    document.body.append(Object.assign(document.createElement('iframe'), {src, onload: () => done()}))))js",
                 world().url_of("/egress"));
  EXPECT_THAT(other.take_problems(), Contains(HasSubstr("frame-ancestors")));

  EXPECT_LT(status_of(page, "POST", kCompany + "/egress/rules", rule), 300);
  EXPECT_EQ(instance().json({"egress", "list"}).size(), 1U);
}

}  // namespace
}  // namespace trimus::test
