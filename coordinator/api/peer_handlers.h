#pragma once

#include "coordinator/http/call.h"
#include "coordinator/store/audit.h"
#include "coordinator/store/peers.h"

namespace trimus::coordinator {

Json peer_view(const Call& call, const Peer& peer);

// The name that we suggest to the other side: this host's, and the company's unless that is the first.
std::string name_among_peers(const CompanyId& company);

// Deletes a revoked peer, or a join that never finished, that has this name. False if a live peer has it.
bool free_peer_name(Transaction& db, const Services& services, const CompanyId& company,
                    std::string_view name);

namespace handlers {

// peer_handlers.cpp
http::Response get_peers(Call& call);
http::Response get_peer(Call& call);
http::Response tag_peer(Call& call);
http::Response revoke_peer(Call& call);
http::Response remove_peer(Call& call);

// peer_adding.cpp
http::Response add_peer(Call& call);

// invitation_handlers.cpp
http::Response invite_peer(Call& call);

// joiner_handlers.cpp
http::Response join_as_peer(Call& call);
http::Response exchange_skills(Call& call);
http::Response leave_as_peer(Call& call);

}  // namespace handlers
}  // namespace trimus::coordinator
