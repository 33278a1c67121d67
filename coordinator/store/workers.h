#pragma once

#include "coordinator/store/invitations.h"

// The hosts that have enrolled.
namespace trimus::coordinator {

// Both spend one use of the invitation. The second gives a retired worker a new key, and sets its tags.
Worker insert_worker(Transaction& db, const Invitation& invitation, const Enrolment& enrolment,
                     Timestamp now);
Worker reinstate_worker(Transaction& db, const Invitation& invitation, const Enrolment& enrolment,
                        const TagSet& granted_tags);
// The unrevoked worker that spent the invitation with this key.
std::optional<Enrolment> find_enrolment(Snapshot& db, const Invitation& invitation,
                                        std::string_view key_fingerprint);
// Only by a worker that shares a company with it: the names of other tenants' hosts are none of its business.
bool worker_name_is_taken(Snapshot& db, const WorkerIdentity& newcomer);
std::optional<WorkerKey> find_worker_key(Snapshot& db, const WorkerId& id);
std::optional<Worker> load_worker(Snapshot& db, const WorkerId& id);
std::vector<Worker> list_workers(Snapshot& db);
std::vector<std::tuple<WorkerId, std::optional<Timestamp>>> list_last_seen(Snapshot& db);
std::vector<std::tuple<CompanyId, RunId>> list_runs_in_progress(Snapshot& db, const WorkerId& id);
void save_certificate(Transaction& db, const WorkerId& id, std::string_view certificate_pem);
void save_boot_id(Transaction& db, const WorkerId& id, std::string_view boot_id);
void save_granted_tags(Transaction& db, const WorkerId& id, const TagSet& tags);
void save_draining(Transaction& db, const WorkerId& id, bool draining);
// False if it was revoked already, or does not exist.
bool mark_revoked(Transaction& db, const WorkerId& id, Timestamp now);
void delete_worker(Transaction& db, const WorkerId& id);
void save_profile(Transaction& db, const WorkerId& id, std::string_view version, const HostProfile& profile);
void save_last_seen(Transaction& db, const WorkerId& id, Timestamp time);

}  // namespace trimus::coordinator
