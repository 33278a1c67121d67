// Setting up, settings, and the program itself.
#include <csignal>
#include <future>

#include "certs/trust.h"
#include "coordinator/store/encryption_key.h"
#include "shared/os/child_process.h"
#include "shared/text/encoding.h"
#include "tests/coordinator/harness.h"
#include "tests/support/machine.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using test::complaint_of;
using testing::HasSubstr;
using testing::Not;

TEST(FirstStart, KeepsSecretsPrivateAndOutOfTheStore) {
  const TestCoordinator coordinator;
  std::vector<const char*> names{".", "client.toml", "encryption.key"};
  if (!coordinator.settings.database_url) names.insert(names.end(), {"trimus.db", "trimus.db-wal"});
  for (const char* name : names) {
    EXPECT_EQ(fs::status(coordinator.file(name)).permissions() & ~fs::perms::owner_all, fs::perms::none)
        << name;
  }
  EXPECT_EQ(coordinator.profile()["company"], "default");
  const std::string dump = coordinator.dump();
  EXPECT_THAT(dump, HasSubstr(read_file(coordinator.file("ca.pem"))));
  EXPECT_THAT(dump, Not(HasSubstr("PRIVATE KEY")));
  EXPECT_THAT(dump, Not(HasSubstr(coordinator.profile()["token"].get<std::string>())));
}

TEST(Restart, KeepsTheAuthorityAndTheTokenAndUpdatesTheUrl) {
  TestCoordinator coordinator;
  const Json before = coordinator.profile();
  const std::string authority = read_file(coordinator.file("ca.pem"));
  coordinator.settings.listen.host = "127.0.0.2";
  coordinator.restart();
  EXPECT_EQ(read_file(coordinator.file("ca.pem")), authority);
  EXPECT_EQ(coordinator.profile()["token"], before["token"]);
  EXPECT_THAT(coordinator.profile()["url"].get<std::string>(), HasSubstr("127.0.0.2"));
  EXPECT_EQ(coordinator.list("/v1/tokens").size(), 1U);
}

TEST(Restart, ReplacesARevokedOperatorsTokenOnlyOnceItsFileIsDeleted) {
  TestCoordinator coordinator;
  const auto whoami = [&] { return coordinator.as_operator().get("/v1/whoami")["token"]; };
  coordinator.as_operator().remove("/v1/tokens/" + id_of(whoami()));
  coordinator.restart();
  EXPECT_EQ(verdict_of(whoami).status, 401);
  fs::remove(coordinator.file("client.toml"));
  coordinator.restart();
  EXPECT_EQ(whoami()["role"], "operator");
}

TEST(Restart, NeedsTheKeyOfTheFirstStart) {
  const std::string key = random_bytes(32);
  TestCoordinator coordinator([&](Settings& settings) { settings.encryption_key = to_hex(key); });
  const auto start_with = [&](const std::optional<std::string>& given) {
    coordinator.settings.encryption_key = given;
    return complaint_of([&] { coordinator.restart(); });
  };
  EXPECT_THAT(start_with(to_hex(random_bytes(32))), HasSubstr("TRIMUS_ENCRYPTION_KEY is not the key"));
  EXPECT_THAT(start_with("hunter2"),
              testing::AllOf(HasSubstr("must be 32 bytes"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(start_with({}), HasSubstr("set TRIMUS_ENCRYPTION_KEY"));
  EXPECT_FALSE(fs::exists(coordinator.file("encryption.key")));
  EXPECT_EQ(start_with(to_base64(key)), "(accepted)");
  replace_file(coordinator.file("encryption.key"), to_hex(key) + "\r\n");
  EXPECT_EQ(start_with({}), "(accepted)");
}

TEST(Sealing, HoldsOnlyForTheSameKeyPurposeAndBytes) {
  const EncryptionKey key = EncryptionKey::generate();
  const std::string sealed = key.seal("plain", "one");
  EXPECT_EQ(key.unseal(sealed, "one"), "plain");
  EXPECT_NE(key.seal("plain", "one"), sealed);
  EXPECT_FALSE(key.unseal(sealed, "two"));
  EXPECT_FALSE(EncryptionKey::generate().unseal(sealed, "one"));
  for (std::size_t i = 0; i < sealed.size(); ++i) {
    std::string damaged = sealed;
    damaged[i] = static_cast<char>(damaged[i] ^ 1);
    EXPECT_FALSE(key.unseal(damaged, "one")) << i;
    EXPECT_FALSE(key.unseal(sealed.substr(0, i), "one")) << i;
  }
}

TEST(Advertise, NamesTheCoordinatorInInvitations) {
  TestCoordinator coordinator(
      [](Settings& settings) { settings.advertise = {{"trimus.example", 443}, {"b.example", 0}}; });
  const Json invitation = coordinator.as_operator().post("/v1/invitations", Json::object());
  EXPECT_EQ(invitation["url"], "https://trimus.example:443");
  EXPECT_EQ(certs::fetch_authority(coordinator.options().url, invitation["fingerprint"].get<std::string>()),
            read_file(coordinator.file("ca.pem")));
}

TEST(Leases, ExpireOnARunningCoordinator) {
  TestCoordinator coordinator([](Settings& settings) { settings.terms = {1s, 1s}; });
  const TestWorker worker(coordinator, "silent");
  const std::string task = coordinator.submit();
  worker.start_next();
  EXPECT_EQ(coordinator.as_operator().get(kTasks + "/" + task, {{"wait", "60"}})["state"], "lost");
  EXPECT_EQ(coordinator.list("/v1/workers")[0]["state"], "offline");
}

TEST(SettingsFile, IsReadAsPeopleWriteItAndYieldsToFlags) {
  const TemporaryDirectory home;
  make_private_directory(home.path() / "coordinator");
  replace_file(home.path() / "coordinator/coordinator.toml",
               "\xEF\xBB\xBFlisten = \"127.0.0.1:1\"\r\nadvertise = \"A.example, https://b.example:8/\"\r\n"
               "lease_seconds = \"1m\"\r\nlost_after_seconds = 90\r\nretention_seconds = \"7d\"\r\n"
               "[limits]\r\nlog_size = \"1g\"\r\nrules = 5\r\n");
  const Settings settings = load_settings({{"--listen", "[::1]:0"}, {"--lost-after-seconds", "2h"}},
                                          {{"TRIMUS_HOME", home.path()}});
  EXPECT_EQ(settings.listen.str(), "[::1]:0");
  EXPECT_EQ(settings.advertise, (std::vector<Endpoint>{{"a.example", 0}, {"b.example", 8}}));
  EXPECT_EQ(settings.terms.lease, 1min);
  EXPECT_EQ(settings.terms.lost_after, 2h);
  EXPECT_EQ(settings.retention.tasks, std::chrono::days(7));
  EXPECT_EQ(settings.limits.log_size, kGiB);
  EXPECT_EQ(settings.limits.rules, 5U);
}

// Other tests pass these limits only once they are lowered.
TEST(SettingsFile, LeavesTheLimitsThatAreSlowToReachAsDocumented) {
  const TemporaryDirectory home;
  const Settings settings = load_settings({}, {{"TRIMUS_HOME", home.path()}});
  EXPECT_EQ(settings.limits.queued_tasks, 1'000'000U);
  EXPECT_EQ(settings.limits.artifacts_size, 512 * kMiB);
  EXPECT_EQ(settings.unauthenticated_limits.timeout, 10s);
  EXPECT_EQ(settings.retention.tasks, std::chrono::days(30));
}

TEST(SettingsFile, AMistakeIsNamed) {
  const TemporaryDirectory directory;
  const std::string file = directory.path() / "settings.toml";
  const auto complaint = [&](Flags flags) {
    flags.emplace("--dir", directory.path());
    return complaint_of([&] { load_settings(flags, {}); });
  };
  EXPECT_THAT(complaint({{"--config", file}}), HasSubstr(file));
  EXPECT_THAT(complaint({{"--lease-seconds", "0"}}), HasSubstr("--lease-seconds"));
  EXPECT_THAT(complaint({{"--listen", "localhost"}}), HasSubstr("--listen"));
  EXPECT_THAT(complaint({{"--advertise", "a b"}}), HasSubstr("--advertise"));
  for (const auto& [text, named] : {std::pair("lease_second = 5", "did you mean \"lease_seconds\""),
                                    std::pair("limits.rules = 0", "settings.toml: limits.rules"),
                                    std::pair("limits.prompt_size = \"2g\"", "limits.prompt_size")}) {
    replace_file(file, text);
    EXPECT_THAT(complaint({{"--config", file}}), HasSubstr(named));
  }
}

// The program, in the directory of a TestCoordinator whose own instance has been stopped.
class Program : public testing::Test {
 protected:
  Command command() const {
    Command serve{.argv = {test::product_program("trimus-coordinator"), "serve", "--dir",
                           coordinator_.settings.directory, "--listen", "127.0.0.1:0"}};
    if (const auto& url = coordinator_.settings.database_url) serve.environment["DATABASE_URL"] = *url;
    return serve;
  }

  // Gives the first line of its output.
  std::string start() {
    coordinator_.stop();
    Pipe output = make_pipe();
    Command serve = command();
    serve.descriptors = {{1, output.write.get()}, {2, 2}};
    process_.emplace(serve);
    output.write.reset();
    std::string line(200, '\0');
    if (!wait_readable({output.read.get()}, Clock::now() + test::kPatience)) return {};
    line.resize(read_some(output.read.get(), line).value());
    return line;
  }

  http::Client client() const {
    return http::Client(coordinator_.options(coordinator_.profile()["token"].get<std::string>()));
  }

  TestCoordinator coordinator_;
  std::optional<ChildProcess> process_;
};

TEST_F(Program, SaysWhereItListensRefusesASecondAndStopsWithRequestsHeld) {
  TestWorker worker(coordinator_, "w1", sandbox_host());
  const std::string task = coordinator_.submit({{"tags", "absent"}});
  const std::string line = start();
  ASSERT_EQ(line, "listening on " + coordinator_.profile()["url"].get<std::string>() + "\n");

  const CommandResult second = run_command(command(), Clock::now() + test::kPatience);
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.err, HasSubstr("another coordinator is already running"));

  worker.hello();
  std::vector<std::future<void>> held;
  held.push_back(std::async(std::launch::async, [&] { worker.claim(60s); }));
  held.push_back(std::async(std::launch::async, [&] { worker.heartbeat(); }));
  held.push_back(
      std::async(std::launch::async, [&] { client().get(kTasks + "/" + task + "/log", {{"wait", "60"}}); }));
  EXPECT_EQ(client().get(kTasks + "/" + task, {{"wait", "1"}})["state"], "queued");
  process_->signal(SIGTERM);
  EXPECT_EQ(process_->wait_until(Clock::now() + 30s), 0);
  for (auto& request : held) EXPECT_THROW(request.get(), std::runtime_error);
}

TEST_F(Program, LosesNothingAcknowledgedWhenKilled) {
  start();
  std::set<std::string> acknowledged;
  std::atomic<int> count = 0;
  auto submitter = std::async(std::launch::async, [&] {
    http::Client connection = client();
    for (; count < 100'000; ++count) acknowledged.insert(id_of(connection.post(kTasks, task_with())));
  });
  EXPECT_TRUE(test::eventually([&] { return count >= 30; }));
  process_->signal(SIGKILL);
  process_->wait();
  EXPECT_THROW(submitter.get(), http::Unreachable);

  coordinator_.start();
  EXPECT_THAT(column(coordinator_.list(kTasks), "id").get<std::set<std::string>>(),
              testing::IsSupersetOf(acknowledged));
}

}  // namespace
}  // namespace trimus::coordinator
