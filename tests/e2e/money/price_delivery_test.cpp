// Who is sent the prices.
#include "shared/model/prices.h"
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

TEST(PriceDelivery, OnlyARunOfClaudeOrCodexIsSentThem) {
  TestCoordinator coordinator;
  HostProfile host = sandbox_host();
  host.adapters[Adapter::claude_sandbox] = {};
  TestWorker worker(coordinator, "host", host);
  coordinator.as_operator().post("/v1/prices", {{"model", "own"}, {"input", 1}, {"output", 2}});
  const auto next_prices = [&] { return worker.confirm(worker.claim().value(), RunId::generate()).prices; };

  coordinator.submit();
  EXPECT_EQ(next_prices(), "");
  coordinator.as_operator().post(kTasks, {{"adapter", "claude_sandbox"}, {"prompt", "Hello"}});
  const PriceList sent = PriceList::parse(next_prices());
  EXPECT_EQ(sent.find({"own"}), (Prices{.input = 1, .output = 2}));
  EXPECT_EQ(sent.find({"claude-haiku-4-5-20251001"}).value().cache_write_1h, 2);
}

}  // namespace
}  // namespace trimus::coordinator
