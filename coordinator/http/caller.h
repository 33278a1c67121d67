#pragma once

#include <set>
#include <string>

#include "coordinator/store/accounts.h"

namespace trimus::a2a {

// Who is behind an A2A request. It can run its company's published agents, and sees only what it began.
struct Caller {
  CompanyId company;
  TokenId id;                    // A token's, or a peer's own. Its tasks have it as `submitted_by`.
  std::set<std::string> agents;  // If there are any, it can run only these.
  bool is_peer = false;

  // An operator calls the initial company. Throws a 403 for a viewer, who can run nothing.
  static Caller of_token(const coordinator::Token& token);
  static Caller of_peer(const CompanyId& company, const WorkerId& peer) {
    return {company, TokenId::parse(peer.str()), {}, true};
  }

  bool may_run(const std::string& agent) const { return agents.empty() || agents.contains(agent); }
  // What its tasks are drafted with.
  coordinator::Token as_token() const {
    return {.id = id, .role = coordinator::Role::caller, .company = company, .agents = agents};
  }
};

}  // namespace trimus::a2a

namespace trimus::coordinator {

using a2a::Caller;
class Call;

// Throws a 401 or 403.
Caller authenticate_caller(Call& call);
// Throws a 401 if its credential has since been revoked or has expired.
void confirm_caller(Snapshot& db, const Caller& caller);

}  // namespace trimus::coordinator
