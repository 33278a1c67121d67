// What is kept of a log past its limit, and how a task says that something is missing.
#include "shared/text/strings.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

// Each entry's part and reason.
std::vector<std::string> missing_from(const Json& task) {
  std::vector<std::string> entries;
  for (const Json& entry : task.at("result").at("incomplete"))
    entries.push_back(entry.at("part").get<std::string>() + " " + entry.at("reason").get<std::string>());
  return entries;
}

void set_limit(Instance& instance, const std::string& line) {
  instance.coordinator().kill_and_wait();
  replace_file(instance.state() / "coordinator.toml", "[limits]\n" + line + "\n");
  instance.start_coordinator();
}

// Under the limit of the worker, or of the coordinator.
class LongLog : public testing::TestWithParam<std::string> {
 protected:
  LongLog() {
    if (GetParam() == "coordinator") set_limit(instance_, "log_size = '64k'");
    instance_.add_worker({.config = GetParam() == "worker" ? "max_log_size = '64k'" : ""});
  }

  Instance instance_;
};

TEST_P(LongLog, KeepsItsStartItsEndAndEveryNotice) {
  const std::string id =
      instance_.submit_script("seq 100000; echo warning >&2; seq 100001 600000", {"--artifact", "typo"});
  const Json task = instance_.await_end(id);
  EXPECT_EQ(task.at("state"), "succeeded");
  const CommandResult log = instance_.trimus({"logs", id});
  EXPECT_LE(log.out.size(), 64U * 1024);
  EXPECT_THAT(log.out, AllOf(StartsWith("1\n2\n"), EndsWith("\n599999\n600000\n")));
  EXPECT_THAT(log.err, AllOf(HasSubstr("warning\n"), HasSubstr("\"typo\""), HasSubstr("are left out here")));
  for (const std::string& line : split(log.out, '\n'))
    ASSERT_LE(line.size(), 6U) << "the gap joins two lines";

  ASSERT_THAT(missing_from(task), ElementsAre("log size_limit"));
  const std::size_t gap = must_run({"seq", "600000"}).size() - log.out.size();
  EXPECT_THAT(task["result"]["incomplete"][0].at("message").get<std::string>(),
              StartsWith(std::to_string(gap) + " bytes are missing from the middle of stdout"));
  EXPECT_EQ(missing_from(instance_.json({"list"}).at(0)), missing_from(task));
  const Json page = http::Client(instance_.api_options()).get("/v1/companies/default/tasks/" + id + "/log");
  EXPECT_EQ(missing_from(page.at("task")), missing_from(task));
}

TEST_P(LongLog, OfStderrDoesNotCostTheAnswer) {
  const std::string id = instance_.submit_script("seq 100000 >&2; echo answer; seq 100000 >&2");
  EXPECT_THAT(to_text(instance_.await_end(id)["result"]["incomplete"]), HasSubstr("middle of stderr"));
  EXPECT_EQ(instance_.trimus({"logs", id}).out, "answer\n");
}

TEST_P(LongLog, ThatJustFitsIsWhole) {
  const CommandResult run = instance_.run_script("seq 100000 | head -c 65536");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_TRUE(run.out == must_run({"seq", "100000"}).substr(0, 65536));
  EXPECT_EQ(instance_.json({"list"}).at(0).at("result"), nullptr);
}

INSTANTIATE_TEST_SUITE_P(, LongLog, testing::Values("worker", "coordinator"),
                         [](const auto& test) { return test.param; });

TEST(Incomplete, FilesThatTheCoordinatorRefuses) {
  Instance instance;
  set_limit(instance, "artifacts_size = '64k'");
  instance.add_worker();
  const TemporaryDirectory project;
  replace_file(project.path() / "a", "a\n");
  const auto run_writing = [&](const std::string& size) {
    return instance.await_end(instance.submit_script("head -c " + size + " /dev/urandom | tee a >new",
                                                     {"--workspace", project.path(), "--artifact", "new"}));
  };
  // The changes file counts as part of the patch.
  EXPECT_THAT(missing_from(run_writing("200000")),
              ElementsAre("artifacts size_limit", "patch size_limit", "patch size_limit"));
  EXPECT_EQ(run_writing("200").at("files").size(), 3U);
}

TEST(Incomplete, ALargeFileCostsNeitherTheEditNorTheOtherArtifacts) {
  Instance instance;
  instance.add_worker({.config = "workspaces.max_result_size = '1m'"});
  const TemporaryDirectory project;
  const TemporaryDirectory out;
  replace_file(project.path() / "a", "a\n");
  const CommandResult run = instance.run_script(
      "echo fix >>a; mkdir -p out/cache; head -c 900K /dev/urandom >out/model; truncate -s 2M out/huge",
      {"--workspace", project.path(), "--artifact", "out", "--out", out.path()});
  EXPECT_EQ(run.status, 125) << run.err;
  const Json task = instance.json({"list"}).at(0);
  EXPECT_EQ(task.at("state"), "succeeded");
  EXPECT_THAT(missing_from(task), ElementsAre("artifacts size_limit", "patch size_limit"));
  EXPECT_THAT(read_file(out.path() / "changes.patch"), EndsWith(" a\n+fix\n"));
  EXPECT_EQ(fs::file_size(out.path() / "out/model"), 900U * 1024);
  EXPECT_TRUE(fs::is_directory(out.path() / "out/cache"));
}

TEST(Incomplete, TheLogOfARunWhoseWorkerRestartedOrWasGivenUp) {
  Instance instance;
  WorkerHost& host = instance.add_worker({.name = "host"});
  const auto begin = [&] {
    std::string id = instance.submit_script("echo began; sleep 600");
    EXPECT_TRUE(instance.await_output(id, "began"));
    return id;
  };
  const std::string restarted = begin();
  host.process().kill_and_wait();
  host.start();
  EXPECT_THAT(missing_from(instance.await_end(restarted)), ElementsAre("log interrupted"));

  const std::string given_up = begin();
  instance.must({"worker", "revoke", "host"});
  const Json task = instance.await_end(given_up);
  for (const Json& view : {task, task.at("runs").at(0), instance.json({"list"}).at(0)})
    EXPECT_THAT(missing_from(view), ElementsAre("log interrupted"));
}

}  // namespace
}  // namespace trimus::test
