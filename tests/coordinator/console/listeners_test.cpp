// What each listener serves, to whom, and under which certificate.
#include "coordinator/api/routes.h"
#include "coordinator/console/assets.h"
#include "coordinator/http/outbound/relay.h"
#include "shared/http/acceptor.h"
#include "shared/http/loopback.h"
#include "shared/http/url.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/coordinator/console/browser.h"
#include "tests/coordinator/harness.h"
#include "tests/support/machine.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using test::Browser;
using test::complaint_of;
using test::Headers;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string kCard = "/.well-known/agent-card.json";
const Headers kRebound{{"Host", "evil.example"}};

Json new_link(TestCoordinator& coordinator, const Json& body = Json::object()) {
  return coordinator.as_operator().post("/v1/console/links", body);
}

Browser new_browser(TestCoordinator& coordinator, const std::string& trusted_pem = {}) {
  return Browser(new_link(coordinator).at("url").get<std::string>(), trusted_pem);
}

Browser on_private_listener(TestCoordinator& coordinator) {
  Browser browser(coordinator.options().url.str(), coordinator.options().trusted_pem);
  browser.code = new_link(coordinator).at("code").get<std::string>();
  return browser;
}

Headers bearer(const TestCoordinator& coordinator) {
  return {{"Authorization", "Bearer " + coordinator.profile().at("token").get<std::string>()}};
}

// Chosen by path, and not by the credential that the product goes by.
void expect_no_host_routes(const Browser& browser, TestCoordinator& coordinator) {
  const Browser control = on_private_listener(coordinator);
  int checked = 0;
  for (const Route& route : routes()) {
    const std::string& path = route.pattern;
    if (!path.starts_with("/v1/worker/") && !path.starts_with("/v1/peer/") && path != "/v1/join") continue;
    EXPECT_EQ(browser.send(route.method, path).status, 404) << path;
    EXPECT_NE(control.send(route.method, path).status, 404) << path;
    ++checked;
  }
  EXPECT_GE(checked, 11);
}

TEST(Pages, AreTheFilesOfTheSourceTree) {
  TestCoordinator coordinator;
  const Browser browser = new_browser(coordinator);
  const fs::path root = test::source_file("coordinator/console/assets");
  for (const Asset& asset : embedded_assets()) {
    const test::Reply reply = browser.get("/assets/" + std::string(asset.path));
    EXPECT_TRUE(reply.body == read_file(root / asset.path)) << asset.path;
  }
  for (const char* page : {"/", "/sign-in", "/companies/default", "/companies/default/tasks/3f9a?tab=log"})
    EXPECT_EQ(browser.get(page).body, read_file(root / "index.html")) << page;
  EXPECT_THAT(browser.get("/").headers.at("content-type"), StartsWith("text/html"));
  EXPECT_THAT(browser.get("/assets/app/main.js").headers.at("content-type"), StartsWith("text/javascript"));
  for (const char* absent : {"/assets", "/assets/", "/assets/../routes.cpp", "/assets/%2e%2e/tsconfig.json"})
    EXPECT_EQ(browser.get(absent).status, 404) << absent;
}

TEST(Pages, AreSentAgainOnlyWhenTheyHaveChanged) {
  TestCoordinator coordinator;
  const Browser browser = new_browser(coordinator);
  const Headers cached{{"If-None-Match", browser.get("/").headers.at("etag")}};
  EXPECT_EQ(browser.get("/", cached).status, 304);
  EXPECT_EQ(browser.get("/assets/app/main.js", cached).status, 200);
}

TEST(Pages, RunNoInlineScriptAndCannotBeFramed) {
  TestCoordinator coordinator;
  for (const Browser& browser : {new_browser(coordinator), on_private_listener(coordinator)}) {
    EXPECT_THAT(
        browser.get("/").headers.at("content-security-policy"),
        AllOf(StartsWith("default-src 'none'; script-src 'self';"), HasSubstr("frame-ancestors 'none'"),
              HasSubstr("require-trusted-types-for 'script'"), Not(HasSubstr("unsafe"))));
    for (const char* data : {"/v1/whoami", "/<script>"}) {
      const test::Reply reply = browser.get(data, bearer(coordinator));
      EXPECT_THAT(reply.headers.at("content-security-policy"), HasSubstr("sandbox"));
      EXPECT_EQ(reply.headers.at("x-content-type-options"), "nosniff");
      EXPECT_EQ(reply.headers.at("cache-control"), "no-store");
    }
  }
}

TEST(Pages, ARunsFilesOnlyDownload) {
  TestCoordinator coordinator;
  const TestWorker worker(coordinator, "host");
  const std::string task = kTasks + "/" + coordinator.submit() + "/";
  const RunId run = worker.start_next();
  const Json markup = "<script>alert(1)</script>";
  Browser browser = new_browser(coordinator);
  browser.sign_in();
  for (const std::string kind : {"patch", "artifacts"}) {
    const http::Query part{{"company", "default"},
                           {"run", run.str()},
                           {"kind", kind},
                           {"sha256", sha256_hex(to_text(markup))},
                           {"size", std::to_string(to_text(markup).size())}};
    worker.post(http::with_query("/v1/worker/file", part).c_str(), markup);
    const test::Reply reply = browser.get(task + kind);
    EXPECT_EQ(reply.body, to_text(markup));
    EXPECT_EQ(reply.headers.at("content-type"), "application/octet-stream");
    EXPECT_THAT(reply.headers.at("content-disposition"), StartsWith("attachment"));
    EXPECT_THAT(reply.headers.at("content-security-policy"), HasSubstr("sandbox"));
  }
}

TEST(Loopback, IsJudgedByItsText) {
  for (const char* host : {"127.0.0.1", "127.8.9.10", "localhost", "::1"})
    EXPECT_TRUE(http::is_loopback(host)) << host;
  for (const char* host : {"", "0.0.0.0", "::", "128.0.0.1", "10.0.0.127", "127.0.0.1.evil.example",
                           "localhost.evil.example", "::ffff:10.0.0.1"})
    EXPECT_FALSE(http::is_loopback(host)) << host;
}

TEST(PlainListener, IsRefusedOffLoopback) {
  const TemporaryDirectory directory;
  const auto load = [&](const std::string& address) {
    return load_settings({{"--dir", directory.path()}, {"--console-listen", address}}, {}).console;
  };
  EXPECT_THAT(complaint_of([&] { load("0.0.0.0:7080"); }),
              AllOf(HasSubstr("--console-listen"), HasSubstr("only on loopback")));
  EXPECT_EQ(load("localhost:7080").listen, (Endpoint{"127.0.0.1", 7080}));
  EXPECT_FALSE(load("off").listens);
  EXPECT_THAT(complaint_of([] {
                const http::Server server(
                    {.listen = {"0.0.0.0", 0}, .transport = http::Transport::plain_on_loopback});
              }),
              HasSubstr("only on loopback"));
}

TEST(PlainListener, ServesTokensButNoHostOrA2aClient) {
  TestCoordinator coordinator;
  const Browser browser = new_browser(coordinator);
  EXPECT_THAT(browser.origin, StartsWith("http://127.0.0.1:"));
  const Json task = task_with({{"prompt", std::string(kMiB, 'x')}});
  const test::Reply submitted = browser.send("POST", kTasks, task, bearer(coordinator));
  EXPECT_EQ(coordinator.show(id_of(submitted.json()))["state"], "queued");
  expect_no_host_routes(browser, coordinator);
  EXPECT_EQ(browser.get(kCard).status, 404);
  EXPECT_EQ(browser.get("/a2a/tasks", bearer(coordinator)).status, 404);
}

TEST(PlainListener, AnswersNothingUnderAnotherName) {
  TestCoordinator coordinator;
  Browser browser = new_browser(coordinator);
  const std::string port = split(browser.origin, ':').back();
  // What a page sends once its own name resolves to 127.0.0.1.
  const Headers rebound{{"Host", "evil.example:" + port}, {"Origin", "http://evil.example:" + port}};
  EXPECT_EQ(browser.sign_in(rebound).outcome(), "wrong_host");
  EXPECT_EQ(browser.sign_in().outcome(), "ok");
  for (const char* path : {"/", "/assets/app/main.js", "/v1/whoami", "/healthz", "/absent"})
    EXPECT_EQ(browser.get(path, rebound).status, 421) << path;
  for (const char* host : {"localhost.evil.example", "127.0.0.1@evil.example", "127.0.0.1:x", "["})
    EXPECT_EQ(browser.get("/", {{"Host", host}}).status, 421) << host;
  for (const char* host : {"localhost:8000", "LOCALHOST", "[::1]:8000"})
    EXPECT_EQ(browser.get("/", {{"Host", host}}).status, 200) << host;
}

TEST(PlainListener, TakesAnotherPortIfItsOwnIsTaken) {
  TestCoordinator coordinator;
  const std::string before = new_browser(coordinator).origin;
  coordinator.stop();
  const http::Server squatter(
      {.listen = http::Url::parse(before).endpoint, .transport = http::Transport::plain_on_loopback});
  coordinator.start();
  Browser browser = new_browser(coordinator);
  EXPECT_NE(browser.origin, before);
  EXPECT_EQ(browser.sign_in().outcome(), "ok");
}

TEST(PlainListener, IsNotNamedToAnotherMachineOrWhenOff) {
  TestCoordinator coordinator;
  EXPECT_EQ(new_link(coordinator)["via"], "loopback");
  EXPECT_EQ(new_link(coordinator, {{"machine", "another"}})["via"], "private");
  coordinator.settings.console.listens = false;
  coordinator.restart();
  EXPECT_EQ(new_browser(coordinator).origin, coordinator.options().url.str());
}

TEST(PrivateListener, ChecksTheHostOfBrowsersAlone) {
  TestCoordinator coordinator([](Settings& settings) { settings.advertise = {{"trimus.example", 0}}; });
  Browser browser = on_private_listener(coordinator);
  EXPECT_EQ(browser.sign_in({{"Host", "trimus.example"}, {"Origin", "http://trimus.example"}}).outcome(),
            "cross_site");
  ASSERT_EQ(browser.sign_in().outcome(), "ok");
  EXPECT_EQ(browser.get("/", {{"Host", "trimus.example"}}).status, 200);
  EXPECT_EQ(browser.get("/", kRebound).status, 421);
  EXPECT_EQ(browser.get("/v1/whoami", kRebound).status, 421);
  Headers program = bearer(coordinator);
  program["Host"] = "forwarded.example";
  EXPECT_EQ(browser.get("/v1/whoami", program).status, 200);
}

class PublicListener : public testing::Test {
 protected:
  static http::TlsIdentity issue(const certs::Authority& authority, const std::string& name = "127.0.0.1") {
    return authority.issue_server({name}, wall_now(), 1h);
  }
  PublicSettings install(const http::TlsIdentity& identity) const {
    PublicSettings settings{
        {"127.0.0.1", 0}, {{"127.0.0.1", 0}}, files_.path() / "cert.pem", files_.path() / "key.pem"};
    replace_file(settings.certificate_file, identity.certificate_pem);
    replace_file(settings.key_file, identity.key_pem);
    return settings;
  }

  TemporaryDirectory files_;
  certs::Authority authority_ = certs::Authority::create(wall_now());
  TestCoordinator coordinator_{
      [this](Settings& settings) { settings.public_listener = install(issue(authority_)); }};
  Browser browser_ = new_browser(coordinator_, authority_.certificate_pem());
};

TEST_F(PublicListener, ServesBrowsersWhileWorkersKeepThePrivateAuthority) {
  EXPECT_THAT(browser_.sign_in().headers.at("set-cookie"),
              AllOf(StartsWith("__Host-"), HasSubstr("; Secure")));
  EXPECT_EQ(Browser(browser_.origin, coordinator_.options().trusted_pem).get("/").outcome(), "no reply");
  EXPECT_EQ(browser_.send("POST", "/v1/invitations", Json::object()).json()["url"],
            coordinator_.options().url.str());

  const TestWorker worker(coordinator_, "host");
  const std::string task = id_of(browser_.send("POST", kTasks, task_with()).json());
  worker.report(worker.start_next(), {}, exited(0));
  EXPECT_EQ(browser_.get(kTasks + "/" + task).json()["state"], "succeeded");
  expect_no_host_routes(browser_, coordinator_);
}

TEST_F(PublicListener, ServesA2aAndEachCardNamesItsOwnListener) {
  const auto interface_of = [](const Json& card) { return card.at("supportedInterfaces").at(0).at("url"); };
  EXPECT_EQ(interface_of(browser_.get(kCard).json()), browser_.origin + "/a2a");
  EXPECT_EQ(interface_of(coordinator_.as_operator().get(kCard)), coordinator_.options().url.str() + "/a2a");
  EXPECT_EQ(browser_.get("/a2a/tasks?A2A-Version=1.0", bearer(coordinator_)).status, 200);
  EXPECT_EQ(browser_.get("/a2a/tasks?A2A-Version=1.0").status, 401);
}

TEST_F(PublicListener, OffersNoClientCertificateInAnyCard) {
  const Browser inside = on_private_listener(coordinator_);
  for (const std::string& path : {kCard, kCard + "?A2A-Version=1.0", std::string("/.well-known/agent.json"),
                                  std::string("/a2a/extendedAgentCard?A2A-Version=1.0")}) {
    SCOPED_TRACE(path);
    EXPECT_THAT(browser_.get(path, bearer(coordinator_)).body,
                AllOf(HasSubstr("Bearer"), Not(HasSubstr("\"certificate\""))));
    EXPECT_THAT(inside.get(path, bearer(coordinator_)).body,
                AllOf(HasSubstr("Bearer"), HasSubstr("\"certificate\"")));
  }
}

TEST_F(PublicListener, AsksForNoClientCertificate) {
  TestCoordinator foreign;
  http::ClientOptions options =
      coordinator_.options(coordinator_.profile().at("token"), TestWorker(foreign, "host").identity);
  EXPECT_EQ(verdict_of([&] { http::Client(options).get("/v1/whoami"); }).status, 401);
  options.url = http::Url::parse_coordinator(browser_.origin);
  options.trusted_pem = authority_.certificate_pem();
  EXPECT_EQ(verdict_of([&] { http::Client(options).get("/v1/whoami"); }).status, 200);
}

TEST_F(PublicListener, AnswersOnlyProbesUnderAnotherName) {
  for (const char* path : {"/", "/v1/whoami", "/metrics"})
    EXPECT_EQ(browser_.get(path, kRebound).status, 421) << path;
  EXPECT_EQ(browser_.get("/", {{"Host", "localhost"}}).status, 421);
  EXPECT_EQ(browser_.get("/").status, 200);
  for (const char* path : {"/healthz", "/readyz"}) {
    EXPECT_EQ(browser_.get(path, kRebound).status, 200) << path;
    EXPECT_EQ(browser_.send("HEAD", path, nullptr, kRebound).status, 200) << path;
  }
}

TEST_F(PublicListener, TakesUpARenewalOnlyOnceItIsWhole) {
  const certs::Authority next = certs::Authority::create(wall_now());
  const http::TlsIdentity renewed = issue(next);
  const Browser later(browser_.origin, next.certificate_pem());
  replace_file(files_.path() / "cert.pem", renewed.certificate_pem);
  EXPECT_EQ(browser_.get("/").status, 200) << "the key is still the old one";
  fs::remove(files_.path() / "key.pem");
  EXPECT_EQ(browser_.get("/").status, 200) << "there is no key";
  EXPECT_EQ(later.get("/").outcome(), "no reply");
  install(renewed);
  EXPECT_EQ(later.get("/").status, 200);
  EXPECT_EQ(browser_.get("/").outcome(), "no reply");
}

TEST_F(PublicListener, DoesNotStartWithFilesThatCannotServe) {
  coordinator_.stop();
  const auto complaint = [&](const http::TlsIdentity& identity) {
    install(identity);
    return complaint_of([&] { coordinator_.start(); });
  };
  const http::TlsIdentity sound = issue(authority_);
  EXPECT_THAT(complaint(issue(authority_, "other.example")), HasSubstr("does not name 127.0.0.1"));
  EXPECT_THAT(complaint({sound.certificate_pem, issue(authority_).key_pem}), HasSubstr("the key is not"));
  EXPECT_THAT(complaint({"", sound.key_pem}), HasSubstr("cert.pem"));
  EXPECT_EQ(complaint(sound), "(accepted)");
}

TEST(PublicSettings, ComeFromTheFileAndTheFlagsAndMustBeWhole) {
  const TemporaryDirectory directory;
  replace_file(directory.path() / "coordinator.toml",
               "console.session_seconds = '1h'\n[public]\nlisten = '0.0.0.0:443'\ncert_file = 'chain.pem'\n");
  Flags flags{{"--dir", directory.path()}, {"--public-url", "https://Trimus.example/"}};
  EXPECT_THAT(complaint_of([&] { load_settings(flags, {}); }), HasSubstr("also needs --public-key"));
  flags.emplace("--public-key", "/etc/key.pem");
  const Settings settings = load_settings(flags, {});
  EXPECT_EQ(settings.console.session_lifetime, 1h);
  EXPECT_EQ(settings.public_listener.value().url.str(), "https://trimus.example:443");
  EXPECT_EQ(settings.public_listener.value().certificate_file, settings.directory / "chain.pem");
}

TEST(Relay, CarriesASessionToTheCoordinatorThatItTrusts) {
  TestCoordinator coordinator;
  const http::ClientOptions server = coordinator.options();
  const http::Relay relay({"127.0.0.1", 0}, server.url, server.trusted_pem);
  Browser browser(relay.origin());
  EXPECT_EQ(browser.get("/v1/whoami").status, 401) << "the relay lends no credential";
  browser.code = new_link(coordinator).at("code").get<std::string>();
  EXPECT_THAT(browser.sign_in().headers.at("set-cookie"), Not(HasSubstr("Secure")));
  const std::string prompt(3 * kMiB, 'x');
  const std::string task = id_of(browser.send("POST", kTasks, task_with({{"prompt", prompt}})).json());
  EXPECT_EQ(browser.get(kTasks + "/" + task).status, 200);
  EXPECT_EQ(browser.send("POST", kTasks, task_with(), {{"Origin", "http://127.0.0.1:1"}}).outcome(),
            "cross_site");
  EXPECT_EQ(browser.get(kCard).status, 200);
  EXPECT_EQ(browser.get(kCard, kRebound).status, 421);
  coordinator.stop();
  EXPECT_EQ(browser.get("/").outcome(), "unavailable");
}

TEST(Relay, TellsABalancerWhichServerItWants) {
  std::array<char, 16 * kKiB> hello{};
  http::Acceptor balancer({"127.0.0.1", 0}, {.connections = 4, .unauthenticated = 4});
  balancer.start([&](int socket, const std::function<void()>& /*admit*/) {
    if (wait_readable({socket}, Clock::now() + test::kPatience)) read_some(socket, hello);
  });
  const http::Relay relay({"127.0.0.1", 0}, {{"localhost", balancer.port()}},
                          certs::Authority::create(wall_now()).certificate_pem());
  EXPECT_EQ(Browser(relay.origin()).get("/").outcome(), "unavailable");
  balancer.stop();
  EXPECT_THAT(std::string(hello.begin(), hello.end()), HasSubstr("localhost"));
}

TEST(Relay, RefusesAnotherAuthorityAnotherNameAndOtherHosts) {
  const TestCoordinator coordinator([](Settings& settings) { settings.console.listens = false; });
  const http::ClientOptions server = coordinator.options();
  const certs::Authority other = certs::Authority::create(wall_now());
  const http::Relay distrustful({"127.0.0.1", 0}, server.url, other.certificate_pem());
  EXPECT_THAT(Browser(distrustful.origin()).get("/").body, HasSubstr("cannot trust"));

  http::Server misnamed(
      {.listen = {"127.0.0.1", 0}, .identity = other.issue_server({"other.example"}, wall_now(), 1h)});
  misnamed.start();
  const http::Relay misled({"127.0.0.1", 0}, {{"127.0.0.1", misnamed.port()}}, other.certificate_pem());
  EXPECT_THAT(Browser(misled.origin()).get("/").body, HasSubstr("mismatch"));

  EXPECT_THAT(complaint_of([&] { const http::Relay open({"0.0.0.0", 0}, server.url, server.trusted_pem); }),
              HasSubstr("only on loopback"));
}

}  // namespace
}  // namespace trimus::coordinator
