#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "tests/e2e/local_tasks.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;

const Environment kJsonLog{{"TRIMUS_LOG_FORMAT", "JSON"}, {"TRIMUS_LOG_LEVEL", "debug"}};

// Throws unless every whole line is JSON.
std::vector<Json> records_of(const std::string& log) {
  std::vector<std::string> lines = split(log, '\n');
  lines.pop_back();
  std::vector<Json> records;
  for (const std::string& line : lines) {
    const Json& record = records.emplace_back(parse_json(line));
    parse_timestamp(record.at("time").get<std::string>());
    EXPECT_THAT(record.value("level", ""), testing::AnyOf("debug", "info", "warning", "error"));
  }
  return records;
}

Json await_record(const BackgroundProcess& daemon, const std::string& words) {
  Json found;
  EXPECT_TRUE(eventually([&] {
    for (const Json& record : records_of(daemon.err())) {
      if (record.at("message").get<std::string>().find(words) != std::string::npos) found = record;
    }
    return !found.is_null();
  })) << words;
  return found;
}

TEST(JsonLog, CarriesTheTaskAndTheRunInBothDaemons) {
  Instance instance({.environment = kJsonLog});
  WorkerOptions options = local_worker();
  options.environment.insert(kJsonLog.begin(), kJsonLog.end());
  const WorkerHost& host = instance.add_worker(options);
  const std::string id(
      trim(instance.must({"submit", "--adapter", "local", "--", "no\",\"task\":\"x\\\n\x1b[2J"})));
  const Json task = instance.await_end(id);

  for (const BackgroundProcess* daemon : {&instance.coordinator(), &host.process()}) {
    for (const char* words : {" starts", " ends: failed"}) {
      const Json record = await_record(*daemon, words);
      EXPECT_EQ(record.value("company", ""), "default") << record;
      EXPECT_EQ(record.value("task", ""), id) << record;
      EXPECT_EQ(task["runs"][0]["id"], record.value("run", "")) << record;
    }
  }
  EXPECT_THAT(await_record(host.process(), " ends: ").value("message", ""),
              HasSubstr(R"(no","task":"x\\x0a\x1b[2J)"));

  instance.must({"company", "create", "afterwards"});
  EXPECT_FALSE(await_record(instance.coordinator(), "afterwards").contains("task"))
      << "a subject must not linger";
}

TEST(JsonLog, CarriesTheTaskWhileARunsFilesAreDelivered) {
  const TemporaryDirectory files;
  replace_file(files.path() / "coordinator.toml", "[limits]\nartifacts_size = \"64k\"\n");
  Instance instance({.serve_flags = {"--config", files.path() / "coordinator.toml"}});
  WorkerOptions options = local_worker();
  options.environment.insert(kJsonLog.begin(), kJsonLog.end());
  const WorkerHost& host = instance.add_worker(options);
  const std::string id(trim(instance.must({"submit", "--adapter", "local", "--artifact", "big", "--", "sh",
                                           "-c", "head -c 200000 /dev/urandom >big"})));
  EXPECT_EQ(await_record(host.process(), "could not be stored").value("task", ""), id);
}

TEST(JsonLog, HoldsTheErrorThatStopsADaemon) {
  const TemporaryDirectory home;
  for (const auto& [program, command] :
       {std::pair("trimus-coordinator", "serve"), {"trimus-worker", "run"}}) {
    Command daemon{.argv = {product_program(program), command, "--config", home.path() / "absent.toml"},
                   .environment = kJsonLog};
    daemon.environment["TRIMUS_HOME"] = home.path();
    const CommandResult result = run_command(daemon, Clock::now() + kPatience);
    EXPECT_EQ(result.status, 1) << program;
    const std::vector<Json> records = records_of(result.err);
    ASSERT_FALSE(records.empty()) << program;
    EXPECT_EQ(records.back()["level"], "error");
  }
}

TEST(JsonLog, IsNotTheDefaultAndAnUnknownFormatIsNamed) {
  const Instance instance({.environment = {{"TRIMUS_LOG_FORMAT", "yaml"}}});
  instance.must({"company", "create", "logged"});
  EXPECT_THAT(instance.coordinator().err(),
              HasSubstr("Z warning TRIMUS_LOG_FORMAT is \"yaml\"; use text or json\n"));
  EXPECT_THAT(instance.coordinator().err(), HasSubstr("Z info audit: company.create logged"));
}

}  // namespace
}  // namespace trimus::test
