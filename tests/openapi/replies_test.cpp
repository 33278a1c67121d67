// docs/openapi.yaml against a real coordinator's replies. Each script says what it checks.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/openapi/python.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/network_namespace.h"

namespace trimus::test {
namespace {

// Some routes make the coordinator dial a URL, so it lives in a network that has no way out. It may dial
// itself, to be its own peer.
struct SealedInstance {
  NetworkNamespace network;
  Instance instance{{.serve_flags = {"--allow-private", "127.0.0.1"}, .network = &network}};

  void expect_to_pass(const std::string& script, const std::string& last_words) const {
    const http::ClientOptions api = instance.api_options();
    const Json settings{{"url", api.url.str()}, {"ca", api.trusted_pem}, {"token", api.bearer_token}};
    Command command = openapi_script(script);
    command.argv = network.enter(command.argv);
    command.directory = instance.directory();
    const CommandResult result = run_command(command, Clock::now() + 4 * kPatience, to_text(settings));
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_THAT(result.out, testing::EndsWith(last_words));
  }
};

TEST(OpenApiReplies, HaveTheDescribedFieldsAndNoOthers) {
  SKIP_UNLESS_ROOT();
  SKIP_UNLESS_SCHEMATHESIS();
  SealedInstance sealed;
  sealed.instance.add_worker({.name = "real", .network = &sealed.network});
  sealed.expect_to_pass("check_replies.py", "every reply fits\n");
}

// There is no worker, so nothing runs a generated task.
TEST(OpenApiReplies, StayWithinTheDescriptionUnderSchemathesis) {
  SKIP_UNLESS_ROOT();
  SKIP_UNLESS_SCHEMATHESIS();
  SealedInstance sealed;
  sealed.expect_to_pass("fuzz.py", "no fault\n");
}

}  // namespace
}  // namespace trimus::test
