#include "coordinator/store/workers.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "certs/certificate.h"

namespace trimus::coordinator {
namespace {

const std::string kSelectWorkers =
    "SELECT id, name, companies, joined_at, certificate_expires_at, version, profile, last_seen_at, "
    "granted_tags, draining, revoked_at, seat, "
    "(SELECT peers.name FROM peers WHERE peers.id = workers.id) FROM workers ";

}  // namespace

template <>
WorkerIdentity Row::take() {
  return {take<WorkerId>(), text(), take<std::set<CompanyId>>()};
}

template <>
Worker Row::take() {
  Worker worker{take<WorkerIdentity>(),
                take<Timestamp>(),
                take<Timestamp>(),
                take_optional<std::string>(),
                take_optional<HostProfile>(),
                take_optional<Timestamp>(),
                take<TagSet>(),
                take<bool>(),
                take_optional<Timestamp>(),
                text()};
  // Of what a peer says in its hello, only its number of slots counts.
  if (auto peer = take_optional<std::string>()) {
    worker.profile = HostProfile{
        .slots = worker.profile ? worker.profile->slots : 1, .kind = HostKind::peer, .peer = std::move(peer)};
  }
  return worker;
}

template <>
Enrolment Row::take() {
  return {take<WorkerIdentity>(), text(), text()};
}

template <>
WorkerKey Row::take() {
  return {take<WorkerIdentity>(), text(), take_optional<Timestamp>().has_value()};
}

Worker insert_worker(Transaction& db, const Invitation& invitation, const Enrolment& enrolment,
                     Timestamp now) {
  db.execute(
      "INSERT INTO workers (id, name, companies, invitation, key_fingerprint, certificate, "
      "certificate_fingerprint, certificate_expires_at, joined_at, granted_tags) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
      enrolment.worker.id, enrolment.worker.name, enrolment.worker.companies, invitation.secret_hash,
      enrolment.key_fingerprint, enrolment.certificate_pem, certs::fingerprint(enrolment.certificate_pem),
      certs::expiry(enrolment.certificate_pem), now, invitation.tags);
  spend(db, invitation);
  return load_worker(db, enrolment.worker.id).value();
}

Worker reinstate_worker(Transaction& db, const Invitation& invitation, const Enrolment& enrolment,
                        const TagSet& granted_tags) {
  const WorkerId& id = enrolment.worker.id;
  db.execute(
      "UPDATE workers SET invitation = $2, key_fingerprint = $3, granted_tags = $4, revoked_at = NULL, "
      "seat = '' WHERE id = $1",
      id, invitation.secret_hash, enrolment.key_fingerprint, granted_tags);
  save_certificate(db, id, enrolment.certificate_pem);
  spend(db, invitation);
  return load_worker(db, id).value();
}

std::optional<Enrolment> find_enrolment(Snapshot& db, const Invitation& invitation,
                                        std::string_view key_fingerprint) {
  return db.find<Enrolment>(
      "SELECT id, name, companies, key_fingerprint, certificate FROM workers "
      "WHERE invitation = $1 AND key_fingerprint = $2 AND revoked_at IS NULL",
      invitation.secret_hash, key_fingerprint);
}

bool worker_name_is_taken(Snapshot& db, const WorkerIdentity& newcomer) {
  const auto namesakes = db.list<WorkerIdentity>(
      "SELECT id, name, companies FROM workers WHERE name = $1 AND id NOT IN (SELECT id FROM peers)",
      newcomer.name);
  return std::ranges::any_of(namesakes, [&](const WorkerIdentity& other) {
    return std::ranges::find_first_of(other.companies, newcomer.companies) != other.companies.end();
  });
}

std::optional<WorkerKey> find_worker_key(Snapshot& db, const WorkerId& id) {
  return db.find<WorkerKey>(
      "SELECT id, name, companies, key_fingerprint, revoked_at FROM workers WHERE id = $1", id);
}

std::optional<Worker> load_worker(Snapshot& db, const WorkerId& id) {
  return db.find<Worker>(kSelectWorkers + "WHERE id = $1", id);
}

std::vector<Worker> list_workers(Snapshot& db) { return db.list<Worker>(kSelectWorkers); }

std::vector<std::tuple<WorkerId, std::optional<Timestamp>>> list_last_seen(Snapshot& db) {
  return db.list<WorkerId, std::optional<Timestamp>>("SELECT id, last_seen_at FROM workers");
}

std::vector<std::tuple<CompanyId, RunId>> list_runs_in_progress(Snapshot& db, const WorkerId& id) {
  return db.list<CompanyId, RunId>("SELECT company, id FROM runs WHERE worker_id = $1 AND state = 'running'",
                                   id);
}

void save_certificate(Transaction& db, const WorkerId& id, std::string_view certificate_pem) {
  db.execute(
      "UPDATE workers SET certificate = $2, certificate_fingerprint = $3, certificate_expires_at = $4 "
      "WHERE id = $1",
      id, certificate_pem, certs::fingerprint(certificate_pem), certs::expiry(certificate_pem));
}

void save_boot_id(Transaction& db, const WorkerId& id, std::string_view boot_id) {
  db.execute("UPDATE workers SET seat = $2 WHERE id = $1", id, boot_id);
}

void save_granted_tags(Transaction& db, const WorkerId& id, const TagSet& tags) {
  db.execute("UPDATE workers SET granted_tags = $2 WHERE id = $1", id, tags);
}

void save_draining(Transaction& db, const WorkerId& id, bool draining) {
  db.execute("UPDATE workers SET draining = $2 WHERE id = $1", id, draining);
}

bool mark_revoked(Transaction& db, const WorkerId& id, Timestamp now) {
  return db.change("UPDATE workers SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL", id, now) > 0;
}

void delete_worker(Transaction& db, const WorkerId& id) {
  db.execute("DELETE FROM workers WHERE id = $1", id);
}

void save_profile(Transaction& db, const WorkerId& id, std::string_view version, const HostProfile& profile) {
  db.execute("UPDATE workers SET version = $2, profile = $3 WHERE id = $1", id, version, profile);
}

void save_last_seen(Transaction& db, const WorkerId& id, Timestamp time) {
  db.execute("UPDATE workers SET last_seen_at = $2 WHERE id = $1 AND COALESCE(last_seen_at, 0) <> $2", id,
             time);
}

}  // namespace trimus::coordinator
