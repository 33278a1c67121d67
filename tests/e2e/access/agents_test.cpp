// What members, limited tokens and callers get through an agent.
#include "shared/text/encoding.h"
#include "tests/e2e/access/team.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class ThroughAnAgent : public Team {
 protected:
  void add_worker_with_volume() {
    WorkerHost& host = instance_.enrol_worker();
    const fs::path data = host.directory() / "data";
    fs::create_directory(data);
    fs::permissions(data, fs::perms::all & ~fs::perms::group_write & ~fs::perms::others_write);
    host.configure("volumes.data.path = '" + data.string() + "'");
    host.start();
  }
};

TEST_F(ThroughAnAgent, AFixedCommandLoadsNobodysCodeUntilItsAdminSaysSo) {
  instance_.add_worker();
  instance_.must({"agent", "create", "count", "--", "python3", "-c", "import json; print('counted')"});
  instance_.must({"agent", "publish", "count"});
  const Person member = person("member");
  const Person caller = person("caller");
  const std::string code = "print('my code')";
  const Arguments with_files{"run", "--agent", "count", "--workspace", directory_with("json.py", code)};
  const Json with_file{{"parts", Json::array({{{"filename", "json.py"}, {"raw", to_base64(code)}}})}};

  EXPECT_EQ(as(member, {"run", "--agent", "count"}).out, "counted\n");
  const CommandResult refused = as(member, with_files);
  EXPECT_EQ(refused.status, 125);
  EXPECT_THAT(refused.err, HasSubstr("accepts_workspaces"));
  EXPECT_THAT(refusal_of([&] { call(caller, with_file); }), HasSubstr("takes no files"));

  instance_.must({"agent", "update", "count", "--set", "accepts_workspaces=true"});
  EXPECT_EQ(as(member, with_files).out, "my code\ncounted\n");
  EXPECT_EQ(instance_.must({"logs", call(caller, with_file).at("id")}), "my code\ncounted\n");
}

TEST_F(ThroughAnAgent, ALimitedTokenHasNoVolumeOrGpuBeyondItsAgents) {
  instance_.must({"agent", "create", "train", "--gpus", "2", "--volume", "data", "--", "true"});
  const Person limited = person("member", {"--agent", "train"});
  const Person member = person("member");
  const Arguments train{"--agent", "train"};
  for (const Arguments& more :
       {Arguments{"--gpus", "3"}, Arguments{"--volume", "data", "--volume", "payroll"}}) {
    EXPECT_THAT(as(limited, Arguments{"submit"} + train + more).err, HasSubstr("only what its agent has"));
    const std::string others = submit(member, train + more);
    instance_.must({"cancel", others});
    EXPECT_THAT(as(limited, {"retry", others}).err, HasSubstr("only what its agent has"));
  }
  const Json spec = json_as(limited, {"show", submit(limited, train + Arguments{"--gpus", "1"})}).at("spec");
  EXPECT_EQ(spec.at("gpus"), 1);
  EXPECT_EQ(spec.at("volumes"), Json::array({"data"}));
}

TEST_F(ThroughAnAgent, ACallersConversationLosesAVolumeWithItsAgent) {
  add_worker_with_volume();
  instance_.must({"agent", "create", "look", "--volume", "data", "--", "test", "-d", "/volumes/data"});
  instance_.must({"agent", "publish", "look"});
  const Person caller = person("caller");
  EXPECT_EQ(call(caller, {{"contextId", "c"}}).at("exit_code"), 0);
  EXPECT_EQ(call(caller, {{"contextId", "c"}}).at("exit_code"), 0);
  instance_.must({"agent", "update", "look", "--unset", "volumes"});
  const Json later = call(caller, {{"contextId", "c"}});
  EXPECT_FALSE(later.at("reply_to").is_null());
  EXPECT_EQ(later.at("exit_code"), 1);
}

TEST_F(ThroughAnAgent, ALimitedTokenReadsOnlyItsAgentsTasks) {
  instance_.add_worker();
  for (const std::string name : {"ours", "theirs"}) {
    instance_.must({"agent", "create", name, "--", "sh", "-c", "getent hosts " + name + ".test; echo x >f"});
  }
  const Person limited = person("member", {"--agent", "ours"});
  const Person viewer = person("viewer");
  const auto run = [&](const Arguments& flags) {
    const Json task = instance_.json(
        Arguments{"submit", "--workspace", directory_with("a", "a"), "--artifact", "f"} + flags);
    return instance_.await_end(task.at("id")).at("id").get<std::string>();
  };
  const std::string ours = run({"--agent", "ours"});
  const std::string theirs = run({"--agent", "theirs"});
  const std::string plain = instance_.submit_script("getent hosts plain.test");
  instance_.await_end(plain);

  const std::string company = "/v1/companies/default";
  const std::string start = company + "/tasks/";
  for (const char* rest :
       {"", "/explain", "/log", "/patch", "/artifacts", "/artifacts/files", "/artifacts/files/0"}) {
    EXPECT_EQ(refusal_of([&] { client_of(limited).download(start + ours + rest, [](std::string_view) {}); }),
              "(accepted)")
        << rest;
    for (const std::string& other : {theirs, plain})
      EXPECT_THAT(refusal_of([&] { client_of(limited).get(start + other + rest); }),
                  StartsWith("404 no task"))
          << rest;
  }
  EXPECT_THAT(as(limited, {"retry", theirs}).err, HasSubstr("no task"));
  for (const char* list : {"/tasks", "/egress/events", "/egress/denials"}) {
    EXPECT_THAT(client_of(limited).get(company + list).dump(),
                AllOf(HasSubstr(ours), Not(HasSubstr(theirs)), Not(HasSubstr(plain))))
        << list;
    EXPECT_THAT(client_of(viewer).get(company + list).dump(),
                AllOf(HasSubstr(ours), HasSubstr(theirs), HasSubstr(plain)))
        << list;
  }
  EXPECT_TRUE(client_of(limited).get(company + "/tasks", {{"agent", "theirs"}}).at("items").empty());
}

TEST_F(ThroughAnAgent, ItsAdminCapsTheTimeout) {
  instance_.add_worker();
  instance_.must({"agent", "create", "quick", "--set", "max_timeout_seconds=10m", "--", "true"});
  instance_.must({"agent", "publish", "quick"});
  const Person member = person("member");
  const auto timeout_of = [&](const std::string& task) {
    return instance_.await_end(task).at("spec").at("timeout_seconds");
  };

  EXPECT_THAT(as(member, {"submit", "--agent", "quick", "--timeout", "601"}).err,
              HasSubstr("max_timeout_seconds"));
  EXPECT_EQ(timeout_of(submit(member, {"--agent", "quick", "--timeout", "90"})), 90);
  const std::string usual = submit(member, {"--agent", "quick"});
  EXPECT_EQ(timeout_of(usual), 600);
  const Json for_a_year{{"metadata", {{"trimus", {{"timeout_seconds", "365d"}}}}}};
  EXPECT_EQ(call(person("caller"), for_a_year).at("spec").at("timeout_seconds"), 600);

  instance_.must({"agent", "update", "quick", "--set", "max_timeout_seconds=60"});
  EXPECT_EQ(timeout_of(json_as(member, {"retry", usual}).at("id")), 60);
  EXPECT_THAT(instance_.trimus({"agent", "update", "quick", "--set", "max_timeout_seconds=0"}).err,
              HasSubstr("at least 1 s"));
}

TEST_F(ThroughAnAgent, OnlyAdminsSeeThePathOfALambdasUrl) {
  const std::string url = "https://hooks.test/services/private-path?key=private-query";
  instance_.must(
      {"agent", "create", "hook", "--adapter", "lambda", "--set", "adapter_config.endpoint_url=" + url});
  // With no room to run, nothing is dialled.
  instance_.must({"company", "update", "default", "--max-running", "1"});
  instance_.add_worker();
  ASSERT_TRUE(instance_.await_output(instance_.submit_script("echo busy; sleep 600"), "busy"));
  const Person member = person("member");
  const std::string task = submit(member, {"--agent", "hook", "--prompt", "go"});
  for (const Arguments& command : {Arguments{"agent", "show", "hook"}, {"agent", "list"}, {"show", task}}) {
    EXPECT_THAT(json_as(member, command).dump(),
                AllOf(HasSubstr("https://hooks.test/..."), Not(HasSubstr("private"))));
    EXPECT_THAT(instance_.json(command).dump(), HasSubstr(url));
  }
  instance_.must({"cancel", task});
}

}  // namespace
}  // namespace trimus::test
