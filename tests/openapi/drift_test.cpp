// docs/openapi.yaml against the route table. Each side gives one line for a route, and the lines must match.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <regex>

#include "coordinator/api/routes.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "tests/openapi/python.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

using coordinator::Credential;
using coordinator::Role;
using coordinator::Route;
using testing::ElementsAre;
using Lines = std::vector<std::string>;

// Its `x-access`, and then its security scheme.
std::string access_of(const Route& route) {
  if (const Role* role = std::get_if<Role>(&route.access))
    return fmt::format("{} by token", to_string(*role));
  switch (std::get<Credential>(route.access)) {
    case Credential::worker_certificate:
      return "worker_certificate by certificate";
    case Credential::renewable_certificate:
      return "renewable_certificate by certificate";
    case Credential::invitation:
      return "invitation";
    case Credential::a2a_caller:
      return "a2a_caller";
    case Credential::none:
      break;
  }
  return "none";
}

Lines served(const std::vector<Route>& table) {
  const std::regex parameter(":(\\w+)");
  Lines lines;
  for (Route route : table) {
    if (!route.pattern.starts_with("/v1/")) continue;
    std::ranges::sort(route.query_keys);
    lines.push_back(fmt::format("{} {}?{} {}", route.method,
                                std::regex_replace(route.pattern, parameter, "{$1}"),
                                join(route.query_keys, "&"), access_of(route)));
  }
  return lines;
}

std::string description() { return read_file(source_file("docs/openapi.yaml")); }

Lines described(const std::string& yaml) {
  const CommandResult result = run_command(openapi_script("list_routes.py"), Clock::now() + kPatience, yaml);
  if (result.status != 0) throw std::runtime_error(result.err);
  return split(trim(result.out), '\n');
}

Lines drift(const Lines& served, const Lines& described) {
  Lines found;
  for (const std::string& line : served) {
    if (std::ranges::count(described, line) == 0) found.push_back("only served: " + line);
  }
  for (const std::string& line : described) {
    if (std::ranges::count(served, line) == 0) found.push_back("only described: " + line);
  }
  return found;
}

TEST(OpenApiDrift, TheDescriptionHasEveryRouteAndNoOther) {
  SKIP_UNLESS_SCHEMATHESIS();
  EXPECT_EQ(join(drift(served(coordinator::routes()), described(description())), "\n"), "")
      << "bring docs/openapi.yaml up to date";
}

TEST(OpenApiDrift, AChangeToTheRouteTableIsNoticed) {
  SKIP_UNLESS_SCHEMATHESIS();
  const Lines lines = described(description());
  const struct {
    void (*change)(Route&);
    const char* line;
  } cases[] = {
      {[](Route& route) { route.method = "PUT"; }, "PUT /v1/limits? viewer by token"},
      {[](Route& route) { route.pattern += "/:name"; }, "GET /v1/limits/{name}? viewer by token"},
      {[](Route& route) { route.query_keys = {"unit"}; }, "GET /v1/limits?unit viewer by token"},
      {[](Route& route) { route.access = Role::admin; }, "GET /v1/limits? admin by token"},
      {[](Route& route) { route.access = Credential::none; }, "GET /v1/limits? none"},
  };
  for (const auto& [change, line] : cases) {
    std::vector<Route> table = coordinator::routes();
    change(*std::ranges::find(table, "/v1/limits", &Route::pattern));
    EXPECT_THAT(drift(served(table), lines), ElementsAre(std::string("only served: ") + line,
                                                         "only described: GET /v1/limits? viewer by token"));
  }
}

TEST(OpenApiDrift, AChangeToTheDescriptionIsNoticed) {
  SKIP_UNLESS_SCHEMATHESIS();
  const std::pair<std::string, std::string> edits[] = {
      {"/v1/limits:", "/v1/limit:"},
      {"name: force", "name: forced"},
      {"x-access: operator", "x-access: admin"},
      {"security: [{certificate: []}]", "security: []"},
  };
  for (const auto& [before, after] : edits) {
    std::string yaml = description();
    yaml.replace(yaml.find(before), before.size(), after);
    EXPECT_EQ(drift(served(coordinator::routes()), described(yaml)).size(), 2U) << after;
  }
}

}  // namespace
}  // namespace trimus::test
