#include "coordinator/model/account.h"

#include <algorithm>
#include <array>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::array<std::string_view, 6> kRoleNames{"caller", "monitor", "viewer",
                                                     "member", "admin",   "operator"};

}  // namespace

std::string_view to_string(Role role) { return kRoleNames.at(static_cast<std::size_t>(role)); }

Role parse_role(std::string_view text) {
  const std::string word = to_lower(trim(text));
  const auto* found = std::ranges::find(kRoleNames, word);
  if (found != kRoleNames.end()) return static_cast<Role>(found - kRoleNames.begin());
  throw InvalidInput("unknown role " + quote(text) + "; " +
                     suggest(word, {kRoleNames.begin(), kRoleNames.end()}));
}

}  // namespace trimus::coordinator
