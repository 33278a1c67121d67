// The work of an agent whose worker was killed, which must hold no provider key.
#include <nlohmann/json.hpp>

#include "shared/text/strings.h"
#include "tests/e2e/agent_world.h"
#include "tests/support/agent_clis.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;

// Gives the task, whose agent has edited a file and now waits for its model.
std::string begin_editing(AgentWorld& world, const char* adapter) {
  world.model().script({{.command = "echo edited >notes.txt"}, {.hang = true}});
  const std::size_t earlier = world.model_requests().size();
  const fs::path file = world.instance().directory() / "task.json";
  replace_file(file, to_text({{"adapter", adapter},
                              {"prompt", "Edit it."},
                              {"adapter_config", {{"allowed_tools", Json::array({"Bash"})}}}}));
  const std::string id = world.instance().must({"submit", "-f", file, "--workspace", world.repository()});
  EXPECT_TRUE(eventually([&] { return world.model_requests().size() >= earlier + 2; }));
  return std::string(trim(id));
}

TEST(KilledAgent, DeliversItsWorkAlthoughTheCompanysKeyHasBeenRemoved) {
  const AgentSetup setup{Adapter::claude_sandbox};
  SKIP_UNLESS_POSSIBLE(setup);
  AgentWorld world(setup);
  WorkerHost& host = world.start_worker({}, false);
  world.instance().must({"secret", "set", "ANTHROPIC_API_KEY"}, kProviderKey);
  const std::string id = begin_editing(world, "claude_sandbox");
  host.process().kill_and_wait();
  world.instance().must({"secret", "remove", "ANTHROPIC_API_KEY"});
  host.start();

  EXPECT_EQ(world.await(id).reason, "worker_restarted");
  EXPECT_THAT(world.instance().must({"patch", id}), HasSubstr("+edited"));
}

TEST(KilledAgent, DeliversLocalWorkOnlyWhileTheWorkerHasTheKeyThatItLent) {
  const AgentSetup setup{Adapter::claude_local};
  SKIP_UNLESS_POSSIBLE(setup);
  AgentWorld world(setup);
  WorkerHost& host = world.start_worker({.environment = {{"OTHER_KEY", "another-key-for-the-mock-only"}}});
  const std::string same = begin_editing(world, "claude_local");
  host.process().kill_and_wait();
  host.start();
  world.await(same);
  EXPECT_THAT(world.instance().must({"patch", same}), HasSubstr("+edited"));

  const std::string changed = begin_editing(world, "claude_local");
  host.process().kill_and_wait();
  const fs::path settings = host.home() / "worker.toml";
  replace_file(settings, "providers.anthropic.api_key_env = 'OTHER_KEY'\n" + read_file(settings));
  host.start();
  EXPECT_THAT(world.await(changed).err, HasSubstr("provider key has changed"));
  EXPECT_THAT(world.instance().json({"show", changed})["files"], testing::IsEmpty());
}

}  // namespace
}  // namespace trimus::test
