// What a run may give and what a file may hold, against a worker and a client whose memory is capped too.
#include <fmt/core.h>

#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/limits/capped_instance.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;

constexpr std::uint64_t kSmallCap = 96 * kMiB;

class Runs : public CappedInstance {
 protected:
  void start_with_worker(const std::string& worker_toml = {}) {
    cap(start(kSmallCap).add_worker({.config = worker_toml}).process(), {.memory = kSmallCap});
  }

  CommandResult trimus(const Arguments& arguments) {
    return run_capped(instance().trimus_command(arguments), kSmallCap);
  }

  std::string tree_made_by(const std::string& script) {
    const fs::path tree = directory() / "tree";
    must_run({"sh", "-ec", R"(mkdir -p "$0"; cd "$0"; )" + script, tree});
    return tree;
  }
};

TEST_F(Runs, ALogPastItsLimitKeepsItsEndAndTheRunGoesOn) {
  start_with_worker();
  const std::string id = instance().submit_script("head -c 400M /dev/zero; echo the end; exit 7");
  const Json task = instance().await_end(id);
  EXPECT_EQ(task.at("exit_code"), 7);
  const auto size = task.at("runs").at(0).at("log_size").get<std::uint64_t>();
  EXPECT_GT(size, 256 * kMiB);
  EXPECT_LT(size, 256 * kMiB + kKiB);

  http::Client client(instance().api_options());
  const Json tail = client.get("/v1/companies/default/tasks/" + id + "/log", {{"tail", "200"}});
  EXPECT_THAT(from_base64(tail.at("chunks").back().at("data").get<std::string>()),
              testing::EndsWith("the end\n"));
  EXPECT_THAT(to_text(task.at("result").at("incomplete")), HasSubstr("limited to 256 MiB"));
}

TEST_F(Runs, DenialsPastTheirLimitAreCountedAndTheRunGoesOn) {
  start_with_worker();
  const std::string id =
      instance().submit_script("getent ahostsv4 $(seq -f n%g.invalid. 1200); echo went on");
  EXPECT_EQ(instance().await_end(id).at("state"), "succeeded");
  const Json denials = instance().json({"egress", "denials"});
  EXPECT_EQ(denials.size(), 1001U);
  const auto rest = std::ranges::find_if(denials, [](const Json& row) { return row.at("name") == "*"; });
  ASSERT_NE(rest, denials.end());
  EXPECT_GE(rest->at("count"), 200);
}

TEST_F(Runs, AWorkspaceOf512MiBArrivesAndOneByteMoreIsRefused) {
  start_with_worker();
  const CommandResult over =
      trimus({"run", "--workspace", tree_made_by("truncate -s 512M big; truncate -s +1 big"), "--", "true"});
  EXPECT_EQ(over.status, 125);
  EXPECT_THAT(over.err, HasSubstr("limits.workspace_size"));

  const CommandResult run =
      trimus({"run", "--workspace", tree_made_by("truncate -s 512M big"), "--", "sh", "-c", "wc -c <big"});
  EXPECT_EQ(run.out, fmt::format("{}\n", 512 * kMiB)) << run.err;
}

TEST_F(Runs, AnArchiveBombIsRefusedByTheWorkerThatWouldUnpackIt) {
  start_with_worker();
  // No client would send it, so it goes by the API.
  const std::string bomb =
      read_file(tree_made_by("truncate -s 100G big; tar --sparse -czf bomb big") + "/bomb");
  const std::string digest = sha256_hex(bomb);
  http::Client client(instance().api_options());
  client.send("POST", fmt::format("/v1/companies/default/uploads/{}?size={}", digest, bomb.size()), bomb);
  const Json failure = instance().await_end(
      instance().submit_script("true", {"--set", "workspace.upload=" + digest}))["failure"];
  EXPECT_EQ(failure.at("reason"), "workspace_size");
  EXPECT_THAT(failure.dump(), HasSubstr("workspaces.max_size"));
}

TEST_F(Runs, AnArtifactPastTheLimitIsLeftOutByName) {
  start_with_worker();
  const TemporaryDirectory out;
  const CommandResult run =
      trimus({"run", "--artifact", "big", "--out", out.path(), "--", "truncate", "-s", "513M", "big"});
  EXPECT_EQ(run.status, 125);
  EXPECT_THAT(run.err,
              HasSubstr("\"big\": it is larger than 512 MiB, the worker's workspaces.max_result_size"));
}

using Files = CappedInstance;

TEST_F(Files, ThatAreEndlessOrWouldGrowInMemoryAreRefusedByName) {
  start(kSmallCap);
  const Arguments task{"submit", "-f"};
  const Arguments rules{"egress", "allow", "--file"};
  const Arguments prompt{"submit", "--prompt-file"};
  const struct {
    Arguments command;
    std::optional<std::string> content;  // Or else it has no end.
    const char* named;
  } cases[] = {
      {task, {}, "limit of 64 MiB"},
      {rules, {}, "limit of 64 MiB"},
      {prompt, {}, "limit of 64 MiB"},
      {prompt, std::string(10 * kMiB, 'x'), "limits.prompt_size"},
      {task, repeated("a.", 500'000) + "a = 1", "depth limit of 64"},
      {task, "[" + repeated(R"("a" . )", 500'000) + "a]", "depth limit of 64"},
      {task, "b = '''x'''' # '\n" + repeated("a.", 500'000) + "a = 1", "depth limit of 64"},
      {task, "a = " + std::string(500'000, '['), "depth limit of 64"},
      {task, "a = [" + repeated("1,", 4'000'000) + "]", "1000000 values"},
      {task, R"({"a": [)" + repeated("{},", 4'000'000) + "1]}", "1000000 values"},
      {task, "?" + std::string(12 * kMiB, '\n'), "line 1"},
      {rules, std::string(12 * kMiB, '\n'), "has no rules"},
      {rules, repeated("a.b,", 4'000'000), "limit of 1 MiB"},
      {rules, repeated("a.b\n", 4'000'000), "100000 rules"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(join(c.command, " ") + " " + c.content.value_or("").substr(0, 30));
    const fs::path file = c.content ? directory() / "input" : "/dev/zero";
    if (c.content) replace_file(file, *c.content);
    const CommandResult result =
        run_capped(instance().trimus_command(c.command + Arguments{file}), 2 * kSmallCap);
    EXPECT_THAT(result.err, HasSubstr(c.named)) << "status " << result.status;
  }
}

}  // namespace
}  // namespace trimus::test
