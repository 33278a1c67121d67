#pragma once

#include "coordinator/http/call.h"
#include "coordinator/store/peers.h"

// The names and tags of workers and peers, and the adding of a peer.
namespace trimus::coordinator {

std::string parse_worker_name(std::string_view text);

// The name that we suggest to the other side: this host's, and the company's unless that is the first.
std::string name_among_peers(const CompanyId& company);

// Deletes a revoked peer, or a join that never finished, that has this name. False if a live peer has it.
bool free_peer_name(Transaction& db, const Services& services, const CompanyId& company,
                    std::string_view name);

// Reaches the peer that `body` describes, and stores it. Also gives whether it is new.
std::pair<Peer, bool> add_dialled_peer(const Call& call, const Field& body);

// A request to change the tags that a worker or a peer was granted.
struct Retagging {
  TagSet added;
  TagSet removed;

  static Retagging read(const Field& body);
  // A new value of a key replaces those granted before. Throws InvalidInput if there would be too many.
  TagSet applied_to(TagSet tags) const;
};

}  // namespace trimus::coordinator
