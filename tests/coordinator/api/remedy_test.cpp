#include "coordinator/api/egress/remedy.h"
#include "coordinator/store/denials.h"

#include <gtest/gtest.h>

namespace trimus::coordinator {
namespace {

using namespace denial_reason;

TEST(Remedy, SuggestsOnlyTheNarrowestRuleThatWouldHelp) {
  const RuleSet rules({EgressRule::parse("*.known.example"), EgressRule::parse("db.example:5432", true)});
  const struct {
    const char* name;
    std::vector<DenialCause> causes;
    bool allowed;
    std::set<std::string> suggested;
  } cases[] = {
      {"a.example", {{kNotAllowed, 0}}, false, {"a.example"}},
      {"a.example", {{kNotAllowed, 80}, {kRuleRemoved, 443}}, false, {"a.example"}},
      {"a.example", {{kNotAllowed, 0}, {kNotAllowed, 22}}, false, {"a.example:22"}},
      {"a.known.example", {{kNotAllowed, 0}, {kNotAllowed, 443}}, true, {}},
      {"a.known.example", {{kNotAllowed, 0}, {kPortNotAllowed, 22}}, false, {"a.known.example:22"}},
      {"a.known.example", {{kPrivateAddress, 443}}, false, {}},
      {"a.known.example", {{kHostMismatch, 443}}, false, {}},
      {"db.example", {{kNotAllowed, 0}, {kPrivateAddress, 5432}}, true, {}},
      {"a.example", {{kForbiddenAddress, 443}}, false, {}},
      {"*", {{kOverflow, 0}}, false, {}},
      {"*.a.example", {{kNotAllowed, 0}}, false, {}},
      {"a.example:22", {{kNotAllowed, 0}}, false, {}},
      {"192.0.2.1", {{kNotAllowed, 443}}, false, {}},
  };
  for (const auto& c : cases) {
    const Remedy remedy = remedy_for({.name = c.name, .causes = c.causes}, rules);
    EXPECT_EQ(remedy.allowed, c.allowed) << c.name << " " << c.causes.back().reason;
    EXPECT_EQ(remedy.rules, c.suggested) << c.name << " " << c.causes.back().reason;
  }
}

}  // namespace
}  // namespace trimus::coordinator
