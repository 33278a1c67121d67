#pragma once

#include <optional>
#include <set>

#include "shared/model/ids.h"
#include "shared/time/clock.h"

// Companies, and the tokens that people and programs hold.
namespace trimus::coordinator {

// A company's part of the workers that it shares with others.
struct Share {
  int weight = 1;
  std::optional<int> max_running;

  bool operator==(const Share&) const = default;
};

struct Company {
  CompanyId id;
  std::uint64_t policy_version = 1;
  Timestamp created_at;
  Share share;
};

// Weakest first. A caller can use A2A and a monitor /metrics, and neither has any other route.
enum class Role { caller, monitor, viewer, member, admin, instance_operator };

std::string_view to_string(Role role);
// Throws InvalidInput.
Role parse_role(std::string_view text);

struct Token {
  TokenId id;
  std::string name;
  Role role = Role::viewer;
  std::optional<CompanyId> company;  // Unset for an operator, and a monitor of the whole instance.
  Timestamp created_at;
  std::optional<Timestamp> expires_at;
  std::optional<Timestamp> revoked_at;
  std::set<std::string> agents;  // If there are any, it can run and read only their tasks.

  bool is_valid(Timestamp now) const { return !revoked_at && (!expires_at || now < *expires_at); }
  bool can_see(const CompanyId& other) const { return role == Role::instance_operator || company == other; }
};

}  // namespace trimus::coordinator
