#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

TEST(EndpointViews, OnlyAdminsSeeHeaderValuesAndTheUrlsPathAndQuery) {
  TestCoordinator coordinator;
  const std::string agents = "/v1/companies/default/agents";
  // The operator has not consented to loopback, so no call is made.
  const Json config{{"endpoint_url", "https://127.0.0.1:1/run?code=hush"}, {"headers", {{"x-key", "hush"}}}};
  coordinator.as_operator().post(agents, {{"name", "fn"}, {"adapter_config", config}});
  http::Client member = coordinator.connect_as("member");
  const std::string task = kTasks + "/" + id_of(member.post(kTasks, {{"agent", "fn"}}));

  for (const std::string& path : {agents + "/fn", task}) {
    EXPECT_THAT(to_text(coordinator.as_operator().get(path)), testing::HasSubstr("?code=hush"));
    const std::string shown = to_text(member.get(path));
    EXPECT_THAT(shown, testing::HasSubstr("https://127.0.0.1:1/..."));
    EXPECT_THAT(shown, testing::Not(testing::HasSubstr("hush")));
  }
}

}  // namespace
}  // namespace trimus::coordinator
