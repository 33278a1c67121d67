#pragma once

#include <map>
#include <set>

#include "shared/model/ids.h"
#include "shared/model/placement.h"
#include "shared/model/tags.h"
#include "shared/time/clock.h"

// The hosts that have enrolled, and the invitations that they did so with.
namespace trimus::coordinator {

struct Invitation {
  std::string secret_hash;
  std::set<CompanyId> companies;
  std::optional<std::string> worker_name;
  TokenId created_by;
  Timestamp expires_at;
  TagSet tags;  // Its workers are granted these.
  int uses = 1;
  int used = 0;
  std::optional<Timestamp> withdrawn_at;
  bool for_peer = false;  // Such an invitation enrols no worker, and no other enrols a peer.

  std::string id() const { return secret_hash.substr(0, 32); }
  bool is_open(Timestamp now) const { return !withdrawn_at && used < uses && now < expires_at; }
};

// Names of tags that count, for a company's tasks, only on a worker that was granted them.
using ProtectedTags = std::map<CompanyId, std::set<std::string>>;

// Who is behind a certificate.
struct WorkerIdentity {
  WorkerId id;
  std::string name;
  std::set<CompanyId> companies;
};

struct Enrolment {
  WorkerIdentity worker;
  std::string key_fingerprint;
  std::string certificate_pem;
};

struct Worker {
  WorkerIdentity identity;
  Timestamp joined_at;
  Timestamp certificate_expires_at;
  // These three are unset until its first hello.
  std::optional<std::string> version;
  std::optional<HostProfile> profile;
  std::optional<Timestamp> last_seen_at;
  TagSet granted_tags;    // From its invitation, and `trimus worker tag`.
  bool draining = false;  // By `trimus worker drain`.
  std::optional<Timestamp> revoked_at;
  std::string boot_id;  // Of its last session: see protocol::Hello.
};

// All that a request is authenticated by. Renewal changes none of it, so an older store still serves.
struct WorkerKey {
  WorkerIdentity worker;
  std::string key_fingerprint;
  bool revoked = false;
};

}  // namespace trimus::coordinator
