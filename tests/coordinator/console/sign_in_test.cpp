// Links, sessions, and the guards on a session's requests.
#include "coordinator/store/sessions.h"
#include "shared/text/strings.h"
#include "tests/coordinator/console/browser.h"
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using test::Browser;
using test::Headers;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string kLinks = "/v1/console/links";
const std::string kSession = "/v1/console/session";
const std::string kWhoami = "/v1/whoami";

class SignIn : public testing::Test {
 protected:
  Json link_for(const Json& token) {
    return http::Client(coordinator_.options(token.at("secret"))).post(kLinks, Json::object());
  }
  Browser browser_for(const Json& token) { return Browser(link_for(token).at("url").get<std::string>()); }
  Browser signed_in(const Json& token) {
    Browser browser = browser_for(token);
    EXPECT_EQ(browser.sign_in().status, 201);
    return browser;
  }
  std::string dump() { return coordinator_.dump(); }

  TestCoordinator coordinator_;
  Json admin_ = coordinator_.make_token("admin");
};

TEST_F(SignIn, ALinkWorksOnce) {
  Browser first = browser_for(admin_);
  Browser second = first;
  EXPECT_EQ(first.get(kWhoami).status, 401);
  EXPECT_EQ(first.get("/sign-in").status, 200) << "opening the page must not use the link up";
  ASSERT_EQ(first.sign_in().status, 201);
  EXPECT_EQ(first.get(kWhoami).json()["token"]["id"], admin_["id"]);

  const std::string before = dump();
  const test::Reply again = second.sign_in();
  EXPECT_EQ(again.status, 401);
  EXPECT_THAT(again.body, HasSubstr("trimus console"));
  EXPECT_FALSE(again.headers.contains("set-cookie"));
  EXPECT_EQ(dump(), before);
}

TEST_F(SignIn, OneOfManyWhoRaceForALinkGetsIn) {
  const Browser browser = browser_for(admin_);
  std::vector<std::future<int>> racers(8);
  for (auto& racer : racers)
    racer = std::async(std::launch::async, [copy = browser]() mutable { return copy.sign_in().status; });
  std::multiset<int> statuses;
  for (auto& racer : racers) statuses.insert(racer.get());
  EXPECT_EQ(statuses.count(201), 1U);
  EXPECT_EQ(statuses.count(401), 7U);
}

TEST_F(SignIn, OnlyATokenThatCanReadMakesALink) {
  const auto status = [&](const std::string& token) {
    return verdict_of([&] { http::Client(coordinator_.options(token)).post(kLinks, Json::object()); }).status;
  };
  EXPECT_EQ(status(""), 401);
  EXPECT_EQ(status(coordinator_.make_token("caller").at("secret")), 403);
  EXPECT_EQ(status(coordinator_.make_token("monitor").at("secret")), 403);
  EXPECT_EQ(status(coordinator_.make_token("viewer").at("secret")), 200);
}

TEST_F(SignIn, NoSecretIsStoredOrServesAsAnother) {
  const Browser unused = browser_for(admin_);
  Browser browser = signed_in(admin_);
  const std::string cookie = split(browser.cookie, '=').back();
  for (const std::string& secret : {unused.code, cookie, browser.key}) {
    EXPECT_THAT(dump(), Not(HasSubstr(secret)));
    EXPECT_EQ(unused.get(kWhoami, {{"Authorization", "Bearer " + secret}}).status, 401);
  }
  browser.code = admin_.at("secret").get<std::string>();
  EXPECT_EQ(browser.sign_in().status, 401);
}

TEST_F(SignIn, TheCookieIsHiddenFromScriptsAndOtherSites) {
  Browser plain = browser_for(admin_);
  EXPECT_THAT(plain.sign_in().headers.at("set-cookie"),
              AllOf(StartsWith("trimus_session_" + split(plain.origin, ':').back() + "="),
                    EndsWith("; Path=/; Max-Age=43200; HttpOnly; SameSite=Strict")));

  Browser secure(coordinator_.options().url.str(), coordinator_.options().trusted_pem);
  secure.code = browser_for(admin_).code;
  EXPECT_THAT(secure.sign_in().headers.at("set-cookie"),
              AllOf(StartsWith("__Host-"), EndsWith("; HttpOnly; SameSite=Strict; Secure")));
  EXPECT_EQ(secure.get(kWhoami).status, 200);
}

TEST_F(SignIn, ASessionNeedsBothItsCookieAndItsKey) {
  const Browser browser = signed_in(admin_);
  const Browser other = signed_in(admin_);
  EXPECT_EQ(browser.get(kWhoami).status, 200);
  EXPECT_EQ(browser.get(kWhoami, {{"Cookie", ""}}).status, 401);
  EXPECT_EQ(browser.get(kWhoami, {{"X-Trimus-Session-Key", ""}}).status, 401);
  EXPECT_EQ(browser.get(kWhoami, {{"X-Trimus-Session-Key", other.key}}).status, 401);
}

TEST_F(SignIn, OnlyTheConsolesOwnPagesWriteOrSignIn) {
  const Browser browser = signed_in(admin_);
  Browser newcomer = browser_for(admin_);
  const std::string authority = browser.origin.substr(browser.origin.rfind('/') + 1);
  const std::vector<Headers> strangers{
      {{"Origin", "https://evil.example"}},
      {{"Origin", "http://127.0.0.1:1"}},
      {{"Origin", browser.origin + ".evil.example"}},
      {{"Origin", "https://" + authority}},
      {{"Origin", "null"}},
      {{"Origin", ""}},
      {{"Sec-Fetch-Site", "cross-site"}},
      {{"Sec-Fetch-Site", "same-site"}},
  };
  const std::string before = dump();
  for (const Headers& stranger : strangers) {
    SCOPED_TRACE(testing::PrintToString(stranger));
    EXPECT_EQ(browser.send("POST", kTasks, task_with(), stranger).outcome(), "cross_site");
    EXPECT_EQ(browser.send("DELETE", kSession, {}, stranger).outcome(), "cross_site");
    EXPECT_EQ(newcomer.sign_in(stranger).outcome(), "cross_site");
  }
  EXPECT_EQ(browser.get(kTasks, strangers.front()).outcome(), "cross_site");
  const test::Reply preflight = browser.send("OPTIONS", kTasks, {}, strangers.front());
  EXPECT_EQ(preflight.status, 405);
  EXPECT_FALSE(preflight.headers.contains("access-control-allow-origin"));
  EXPECT_EQ(dump(), before);

  EXPECT_EQ(browser.send("POST", kTasks, task_with()).outcome(), "ok");
  EXPECT_EQ(browser.send("POST", kTasks, task_with(), {{"Sec-Fetch-Site", ""}}).outcome(), "ok");
  EXPECT_EQ(newcomer.sign_in().outcome(), "ok");
}

TEST_F(SignIn, ASessionHasItsTokensRoleAndCompany) {
  const Browser viewer = signed_in(coordinator_.make_token("viewer", "other"));
  EXPECT_EQ(viewer.get("/v1/companies/other/tasks").status, 200);
  EXPECT_EQ(viewer.send("POST", "/v1/companies/other/tasks", task_with()).outcome(), "forbidden");
  EXPECT_EQ(viewer.get(kTasks).status, 404);
}

TEST_F(SignIn, ASessionMakesNoTokenOrLinkAndCannotCallA2a) {
  Browser browser(coordinator_.options().url.str(), coordinator_.options().trusted_pem);
  browser.code = browser_for(admin_).code;
  ASSERT_EQ(browser.sign_in().status, 201);
  const Headers bearer{{"Authorization", "Bearer " + admin_.at("secret").get<std::string>()}};
  EXPECT_EQ(browser.send("POST", kLinks, Json::object()).outcome(), "forbidden");
  EXPECT_EQ(browser.send("POST", kLinks, Json::object(), bearer).outcome(), "ok");
  EXPECT_EQ(browser.send("POST", "/v1/tokens", {{"role", "viewer"}}).outcome(), "forbidden");
  EXPECT_EQ(browser.send("POST", "/v1/tokens", {{"role", "viewer"}}, bearer).outcome(), "ok");
  EXPECT_EQ(browser.get("/a2a/tasks?A2A-Version=1.0").status, 401);
  EXPECT_EQ(browser.get("/a2a/tasks?A2A-Version=1.0", bearer).status, 200);
}

TEST_F(SignIn, RevokingATokenEndsItsSessionsAndLinksAlone) {
  const Browser browser = signed_in(admin_);
  Browser waiting = browser_for(admin_);
  const Browser bystander = signed_in(coordinator_.make_token("admin"));
  coordinator_.as_operator().remove("/v1/tokens/" + id_of(admin_));
  EXPECT_EQ(browser.get(kWhoami).status, 401);
  EXPECT_EQ(waiting.sign_in().status, 401);
  EXPECT_EQ(bystander.get(kWhoami).status, 200);
}

TEST_F(SignIn, NeitherALinkNorASessionOutlivesItsToken) {
  const Json brief =
      coordinator_.as_operator().post("/v1/tokens", {{"role", "viewer"}, {"expires_in_seconds", "5m"}});
  EXPECT_EQ(link_for(brief)["expires_at"], brief["expires_at"]);
  EXPECT_EQ(signed_in(brief).get(kSession).json()["expires_at"], brief["expires_at"]);
  const Json lasting = link_for(admin_);
  EXPECT_LE(Field(lasting).at("expires_at").timestamp(), wall_now() + 10min);
}

TEST_F(SignIn, ASessionSurvivesARestartAndExpires) {
  const Browser earlier = signed_in(admin_);
  coordinator_.settings.console.session_lifetime = 1s;
  coordinator_.restart();
  const Browser brief = signed_in(admin_);
  EXPECT_TRUE(test::eventually([&] { return brief.get(kWhoami).status == 401; }));
  EXPECT_EQ(earlier.get(kWhoami).status, 200);
}

TEST_F(SignIn, SigningOutOrInAgainEndsThatSessionAloneAndIsRecorded) {
  Browser browser = signed_in(admin_);
  const Browser elsewhere = signed_in(admin_);
  const Browser replaced = browser;
  browser.code = browser_for(admin_).code;
  ASSERT_EQ(browser.sign_in().status, 201);
  EXPECT_EQ(replaced.get(kWhoami).status, 401);

  EXPECT_THAT(browser.send("DELETE", kSession).headers.at("set-cookie"), HasSubstr("=; Path=/; Max-Age=0;"));
  EXPECT_EQ(browser.get(kWhoami).status, 401);
  EXPECT_EQ(elsewhere.get(kWhoami).status, 200);
  EXPECT_EQ(verdict_of([&] { coordinator_.as_operator().remove(kSession); }).status, 404);

  const Json records = coordinator_.list("/v1/audit", {{"action", "console"}, {"company", "default"}});
  EXPECT_EQ(column(records, "action"),
            Json::array({"console.sign_out", "console.sign_in", "console.sign_in", "console.sign_in"}));
  EXPECT_EQ(records.at(0)["actor"]["id"], admin_["id"]);
}

class Passes : public testing::Test {
 protected:
  TemporaryDirectory directory_;
  TestStore place_{directory_.path() / "trimus.db"};
  Store store_{place_.connect()};
  Timestamp now_ = wall_now();
  Token token_{.id = TokenId::generate(), .role = Role::instance_operator, .created_at = now_};
};

TEST_F(Passes, EndExactlyAtTheirDeadlines) {
  store_.write([&](Transaction& db) {
    insert_token(db, token_);
    insert_pass(db, PassKind::link, "code", token_, now_, 10min);
    insert_pass(db, PassKind::session, "secret", token_, now_, 1h);
    EXPECT_TRUE(find_pass(db, PassKind::link, "code", now_ + 10min - 1ms));
    EXPECT_FALSE(find_pass(db, PassKind::link, "code", now_ + 10min));
    EXPECT_TRUE(find_pass(db, PassKind::session, "secret", now_ + 1h - 1ms));
    EXPECT_FALSE(find_pass(db, PassKind::session, "secret", now_ + 1h));
    EXPECT_FALSE(find_pass(db, PassKind::session, "code", now_));
  });
}

TEST_F(Passes, DoNotPileUp) {
  store_.write([&](Transaction& db) {
    insert_token(db, token_);
    for (int i = 0; i <= kMostPassesPerToken; ++i)
      insert_pass(db, PassKind::session, std::to_string(i), token_, now_ + i * 1s, 1h);
    EXPECT_FALSE(find_pass(db, PassKind::session, "0", now_));
    EXPECT_TRUE(find_pass(db, PassKind::session, "1", now_));
    insert_pass(db, PassKind::session, "next day", token_, now_ + 24h, 1h);
    EXPECT_EQ(db.number("SELECT COUNT(*) FROM console_sessions"), 1);
  });
}

}  // namespace
}  // namespace trimus::coordinator
