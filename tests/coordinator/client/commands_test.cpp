// Help, `dev`, `login` and the commands that manage an instance, through the real programs.
#include <csignal>

#include "certs/certificate.h"
#include "shared/text/strings.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Someone with a home directory of their own, and no profile yet.
class Person {
 public:
  Command command(const Arguments& arguments) const {
    Command client{.argv = Arguments{product_program("trimus")} + arguments,
                   .environment = bare_environment(),
                   .directory = home()};
    client.environment["HOME"] = home();
    return client;
  }

  CommandResult trimus(const Arguments& arguments, std::string_view input = {}) const {
    return run_command(command(arguments), Clock::now() + kPatience, input);
  }

  const fs::path& home() const { return home_.path(); }

 private:
  TemporaryDirectory home_;
};

Arguments column(const Json& items, const char* key) {
  Arguments values;
  for (const Json& item : items) values.push_back(item.at(key));
  std::ranges::sort(values);
  return values;
}

// The first word of each line under "Subcommands:".
Arguments subcommands_in(const std::string& help) {
  Arguments names;
  bool listing = false;
  for (const std::string& line : split(help, '\n')) {
    if (!line.starts_with("  ")) {
      listing = line == "Subcommands:" || line == "SUBCOMMANDS:";
    } else if (listing && line[2] != ' ') {
      names.push_back(split(trim(line), ' ').front());
    }
  }
  return names;
}

TEST(Help, EveryCommandHasAnExampleAndAnEntryInTheManual) {
  const Person person;
  const std::string manual = read_file(source_file("docs/reference/trimus.md"));
  std::vector<Arguments> commands{{}};
  for (std::size_t i = 0; i < commands.size(); ++i) {
    const Arguments words = commands[i];
    const std::string name = join(Arguments{"trimus"} + words, " ");
    const CommandResult help = person.trimus(words + Arguments{"--help"});
    EXPECT_EQ(help.status, 0) << name;
    const std::size_t example = help.out.find("Example:");
    ASSERT_NE(example, std::string::npos) << name;
    EXPECT_THAT(help.out.substr(example), HasSubstr(name + " "));
    EXPECT_NE(manual.find(name), std::string::npos) << name;
    for (const std::string& child : subcommands_in(help.out)) commands.push_back(words + Arguments{child});
  }
  EXPECT_THAT(commands, testing::Contains(Arguments{"egress", "denials"}));
}

TEST(Help, AMistakeNamesTheWayOn) {
  const Person person;
  const CommandResult misspelt = person.trimus({"egress", "alow", "example.com"});
  EXPECT_EQ(misspelt.status, 2);
  EXPECT_THAT(misspelt.err, HasSubstr("did you mean \"allow\""));
  EXPECT_THAT(person.trimus({"--json", "list"}).err, HasSubstr("put --json after \"list\""));
  const CommandResult lost = person.trimus({"list"});
  EXPECT_EQ(lost.status, 1);
  EXPECT_THAT(lost.err, HasSubstr("trimus dev"));
}

class Dev : public testing::Test {
 protected:
  BackgroundProcess& start(const Arguments& flags = {}) {
    Command command = person_.command(Arguments{"dev", "--dir", "state", "--listen", "127.0.0.1:0"} + flags);
    command.environment["TRIMUS_LOCAL_ADAPTERS"] = "allow";
    // With an engine, it would claim the machine's one default egress network.
    command.environment["DOCKER_HOST"] = "unix://" + (person_.home() / "no-docker.sock").native();
    dev_.reset();
    return dev_.emplace(command, person_.home() / "dev");
  }

  BackgroundProcess& start_and_await(const Arguments& flags = {}) {
    BackgroundProcess& dev = start(flags);
    dev.await_line("Trimus is running at ");
    return dev;
  }

  // Each daemon has a path in the directory among its arguments.
  std::size_t daemons() const { return count_processes_marked((person_.home() / "state").native()); }
  fs::path profile() const { return person_.home() / "state/client.toml"; }
  const Person& person() const { return person_; }

 private:
  Person person_;
  std::optional<BackgroundProcess> dev_;
};

TEST_F(Dev, ServesAClientWithNoSettingsAndKeepsItsTasksAcrossARestart) {
  BackgroundProcess& dev = start_and_await();
  EXPECT_EQ(fs::status(profile()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(person().trimus({"run", "--adapter", "local", "--", "echo", "hi"}).out, "hi\n");
  const std::string running(
      trim(person().trimus({"submit", "--adapter", "local", "--", "sleep", "600"}).out));
  const auto show = [&] { return parse_json(person().trimus({"show", running, "--json"}).out); };
  ASSERT_TRUE(eventually([&] { return show().at("state") == "running"; }));

  dev.signal(SIGINT);
  EXPECT_EQ(dev.wait(), 0);
  EXPECT_EQ(daemons(), 0U);
  EXPECT_FALSE(fs::exists(profile()));
  EXPECT_THAT(person().trimus({"list"}).err, HasSubstr("no coordinator is set"));

  start_and_await({"--outbound-ca", "state/coordinator/ca.pem"});  // A relative path starts here.
  EXPECT_EQ(show().at("failure").at("reason"), "worker_stopped");
  EXPECT_THAT(column(parse_json(person().trimus({"worker", "list", "--json"}).out), "state"),
              ElementsAre("online"));
}

TEST_F(Dev, ItsDaemonsEndWithItWhenItIsKilled) {
  BackgroundProcess& dev = start_and_await();
  EXPECT_GE(daemons(), 2U);
  dev.kill_and_wait();
  EXPECT_TRUE(eventually([&] { return daemons() == 0; }));
  EXPECT_THAT(person().trimus({"list"}).err, HasSubstr("no coordinator is set"));

  start_and_await();
  EXPECT_EQ(person().trimus({"run", "--adapter", "local", "--", "true"}).status, 0);
}

TEST_F(Dev, ASecondOneInTheSameDirectoryIsRefusedAndHarmless) {
  start_and_await();
  const CommandResult second = person().trimus({"dev", "--dir", "state", "--listen", "127.0.0.1:0"});
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.err, HasSubstr("already running"));
  EXPECT_EQ(person().trimus({"list"}).status, 0);
}

TEST_F(Dev, AFaultInTheWorkerConfigIsShownAndLeavesNothingRunning) {
  replace_file(person().home() / "worker.toml", "slotz = 2\n");
  BackgroundProcess& dev = start({"--worker-config", "worker.toml"});
  EXPECT_EQ(dev.wait(), 1);
  EXPECT_THAT(dev.err(), HasSubstr("did you mean \"slots\""));
  EXPECT_FALSE(fs::exists(profile()));
  EXPECT_EQ(daemons(), 0U);
}

TEST_F(Dev, ASandboxedTaskIsToldWhatWasDenied) {
  const BackgroundProcess& dev = start_and_await();
  SKIP_UNLESS(dev.err().find("the sandbox does not work") == std::string::npos, dev.err());
  const CommandResult result = person().trimus({"run", "--", "getent", "ahostsv4", "denied.example"});
  EXPECT_EQ(result.status, 2);
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(result.err, HasSubstr("trimus egress allow denied.example"));

  const std::string id = parse_json(person().trimus({"list", "--json"}).out).at(0).at("id");
  const Json denials = parse_json(person().trimus({"egress", "denials", "--json", "--since", "1h"}).out);
  ASSERT_THAT(column(denials, "name"), ElementsAre("denied.example"));
  EXPECT_EQ(denials.at(0).at("tasks"), Json::array({id}));
  EXPECT_THAT(person().trimus({"egress", "denials", "--task", id.substr(0, 6)}).out,
              testing::ContainsRegex("denied.example +[0-9]+ +not_allowed .* ago +" + id.substr(0, 12)));
  EXPECT_EQ(person().trimus({"egress", "denials", "--json", "--since", "2999-01-01T00:00:00Z"}).out, "[]\n");
  EXPECT_THAT(person().trimus({"show", id}).out, testing::ContainsRegex("DENIED.*\ndenied.example"));
}

TEST(Login, SavesAProfileThatActsForTheTokensCompanyUntilItIsRevoked) {
  const Instance instance;
  instance.must({"company", "create", "research"});
  const Json token = instance.json({"token", "create", "--company", "research", "--name", "a name"});
  const http::ClientOptions api = instance.api_options();
  const Person person;
  const CommandResult login = person.trimus(
      {"login", api.url.str(), "--fingerprint", "sha256:" + certs::fingerprint(api.trusted_pem)},
      token.at("secret").get<std::string>() + "\r\n");
  ASSERT_EQ(login.status, 0) << login.err;
  EXPECT_THAT(login.out, HasSubstr("as member, company research"));
  EXPECT_EQ(fs::status(person.home() / ".config/trimus/client.toml").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);

  EXPECT_EQ(person.trimus({"submit", "--", "true"}).status, 0);
  EXPECT_EQ(instance.json({"list", "--company", "research"}).size(), 1U);
  EXPECT_EQ(instance.json({"list"}).size(), 0U);
  EXPECT_THAT(person.trimus({"egress", "allow", "example.com"}).err, HasSubstr("admin"));
  EXPECT_THAT(instance.must({"token", "list"}), Not(HasSubstr(token.at("secret").get<std::string>())));

  instance.must({"token", "revoke", token.at("id").get<std::string>().substr(0, 8)});
  EXPECT_EQ(person.trimus({"list"}).status, 1);
}

TEST(Login, AFailureSavesNothing) {
  const Instance instance;
  const http::ClientOptions api = instance.api_options();
  const std::string fingerprint = certs::fingerprint(api.trusted_pem);
  const Person person;
  const auto login = [&](const Arguments& flags, const std::string& token) {
    return person.trimus(Arguments{"login", api.url.str()} + flags, token);
  };
  EXPECT_THAT(login({}, api.bearer_token).err, HasSubstr("--fingerprint"));
  EXPECT_THAT(login({"--fingerprint", std::string(64, '0')}, api.bearer_token).err, HasSubstr("fingerprint"));
  EXPECT_THAT(login({"--fingerprint", fingerprint}, "wrong").err, HasSubstr("token"));
  EXPECT_THAT(login({"--fingerprint", fingerprint, "--company", "absent"}, api.bearer_token).err,
              HasSubstr("absent"));
  EXPECT_THAT(login({"--ca-file", "/dev/null"}, api.bearer_token).err, HasSubstr("the CA file /dev/null"));
  EXPECT_FALSE(fs::exists(person.home() / ".config"));

  EXPECT_EQ(person.trimus({"login", instance.directory() / "coordinator/client.toml"}).status, 0);
  EXPECT_EQ(person.trimus({"list"}).status, 0);
}

TEST(Lists, AreArraysInJsonAndLeaveStdoutEmptyWhenTheyAre) {
  const Instance instance;
  for (const Arguments& list :
       std::vector<Arguments>{{"list"}, {"worker", "list"}, {"egress", "list"}, {"egress", "denials"}}) {
    EXPECT_EQ(instance.json(list), Json::array());
    EXPECT_EQ(instance.must(list), "");
  }
  EXPECT_THAT(column(instance.json({"company", "list"}), "id"), ElementsAre("default"));
  EXPECT_THAT(column(instance.json({"token", "list"}), "role"), ElementsAre("operator"));
}

TEST(Egress, AllowTakesNamesUrlsFilesAndPresets) {
  const Instance instance;
  EXPECT_EQ(
      instance.must({"egress", "allow", "https://A.example:8443/x?y", "--file", "-", "--preset", "go"},
                    "# ours\r\n*.b.example\r\n"),
      "allowed  a.example:8443\nallowed  *.b.example\nallowed  proxy.golang.org\nallowed  sum.golang.org\n");
  EXPECT_EQ(instance.must({"egress", "allow", "*.b.example"}), "already allowed  *.b.example\n");

  EXPECT_THAT(instance.must({"egress", "check", "x.b.example:443"}),
              testing::MatchesRegex("allowed.*\\*.b.example.*"));
  EXPECT_EQ(instance.json({"egress", "check", "https://a.example:8443/"}).at("rule"), "a.example:8443");
  EXPECT_THAT(instance.must({"egress", "check", "b.example"}), testing::StartsWith("denied"));

  // The absent one is reported, and does not save those after it.
  const CommandResult removal = instance.trimus({"egress", "remove", "absent.example", "--preset", "go"});
  EXPECT_EQ(removal.status, 0);
  EXPECT_THAT(removal.err, HasSubstr("no rule \"absent.example\""));
  EXPECT_THAT(column(instance.json({"egress", "list"}), "rule"),
              ElementsAre("*.b.example", "a.example:8443"));
}

TEST(Egress, OneBadRuleStoresNone) {
  const Instance instance;
  EXPECT_THAT(instance.trimus({"egress", "allow", "a.example", "*.co.uk"}).err, HasSubstr("public suffix"));
  EXPECT_THAT(instance.trimus({"egress", "allow", "-f", "-"}, "a.example\n192.0.2.1\n").err,
              HasSubstr("line 2"));

  replace_file(instance.directory() / "hosts.txt", "a.example\n");
  Command forgot_flag = instance.trimus_command({"egress", "allow", "hosts.txt"});
  forgot_flag.directory = instance.directory();
  EXPECT_THAT(run_command(forgot_flag, Clock::now() + kPatience).err, HasSubstr("--file hosts.txt"));
  EXPECT_EQ(instance.json({"egress", "list"}), Json::array());
}

TEST(Egress, AListLongerThanOnePageIsWhole) {
  const Instance instance;
  std::string names;
  for (int i = 0; i < 2500; ++i) names += "host" + std::to_string(i) + ".example\n";
  instance.must({"egress", "allow", "-f", "-"}, names);
  const Arguments rules = column(instance.json({"egress", "list"}), "rule");
  EXPECT_EQ(rules.size(), 2500U);
  EXPECT_EQ(std::ranges::adjacent_find(rules), rules.end());
}

}  // namespace
}  // namespace trimus::test
