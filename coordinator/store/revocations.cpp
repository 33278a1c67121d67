// The details of audit records that this reads are those of the handlers in api/. restore_test.cpp holds the
// two together.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "certs/certificate.h"
#include "coordinator/store/accounts.h"
#include "coordinator/store/agents.h"
#include "coordinator/store/deletion.h"
#include "coordinator/store/egress.h"
#include "coordinator/store/peers.h"
#include "coordinator/store/quotas.h"
#include "coordinator/store/recovery.h"
#include "coordinator/store/secrets.h"
#include "coordinator/store/workers.h"
#include "shared/json/json.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

using Records = std::vector<const AuditRecord*>;

constexpr const char* kAcceptsWorkspaces = "accepts_workspaces";
constexpr const char* kMaxTimeout = "max_timeout_seconds";

// Null if none has one of those actions.
const AuditRecord* last_of(const Records& records, std::initializer_list<std::string_view> actions) {
  const auto found = std::find_if(records.rbegin(), records.rend(), [&](const AuditRecord* record) {
    return std::ranges::count(actions, record->change.action) > 0;
  });
  return found == records.rend() ? nullptr : *found;
}

bool detail_has(const AuditRecord& record, std::string_view words) {
  return record.change.detail.find(words) != std::string::npos;
}

// The list that ends a detail, as in "holds A, B" or "tags: a,b".
std::set<std::string> listed_after(const AuditRecord& record, std::string_view lead) {
  const std::string& detail = record.change.detail;
  const std::size_t start = detail.rfind(lead);
  if (start == detail.npos) return {};
  const std::vector<std::string> names = split_list(std::string_view(detail).substr(start + lead.size()));
  return {names.begin(), names.end()};
}

// Whether it removed any.
bool keep_only(std::set<std::string>& names, const std::set<std::string>& allowed) {
  return std::erase_if(names, [&](const std::string& name) { return !allowed.contains(name); }) > 0;
}

bool withdraw_tags(TagSet& tags, const AuditRecord* retagging) {
  return retagging != nullptr && keep_only(tags, listed_after(*retagging, "tags: "));
}

void keep_only_secrets(Json& definition, const std::set<std::string>& allowed) {
  auto secrets = definition.at("secrets").get<std::set<std::string>>();
  keep_only(secrets, allowed);
  definition["secrets"] = secrets;
  Json& config = definition.at("adapter_config");
  if (!allowed.contains(config.value("auth_header", ""))) config.erase("auth_header");
}

// Nothing tells which of two commands, URLs or variables is the narrower, and the old one may hold a key that
// was withdrawn. So the newer definition stands, less the grants that the older one lacks.
Json without_later_grants(Json newer, const Agent& older_agent) {
  const Json older = parse_json(older_agent.definition);
  keep_only_secrets(newer, older_agent.secrets());

  auto volumes = newer.value("volumes", std::set<std::string>());
  keep_only(volumes, older.value("volumes", std::set<std::string>()));
  newer.erase("volumes");
  if (!volumes.empty()) newer["volumes"] = volumes;

  const int gpus = std::min(newer.value("gpus", 0), older.value("gpus", 0));
  newer.erase("gpus");
  if (gpus > 0) newer["gpus"] = gpus;
  if (older.contains(kMaxTimeout))
    newer[kMaxTimeout] = std::min(older.at(kMaxTimeout), newer.value(kMaxTimeout, older.at(kMaxTimeout)));

  if (!older.value(kAcceptsWorkspaces, true)) {
    newer[kAcceptsWorkspaces] = false;
  } else if (!older.contains(kAcceptsWorkspaces) && newer.value(kAcceptsWorkspaces, false)) {
    newer.erase(kAcceptsWorkspaces);
  }
  return newer;
}

// The stores' rows of one time are copies of one, which a restore may have narrowed to what its backup
// granted. So the one that keeps the most is nearest to what the admin gave.
Json widest_without_later_grants(const std::vector<std::string>& copies, const Agent& older_agent) {
  Json widest;
  for (const std::string& text : copies) {
    Json copy = without_later_grants(parse_json(text), older_agent);
    if (widest.is_null() || without_later_grants(widest, {.definition = to_text(copy)}) == widest)
      widest = std::move(copy);
  }
  return widest;
}

// A record names the fields that changed, and not their values. So a grant is withdrawn whole. False for a
// change to any other field: its old value must not come back, and leaving it out may lift a limit.
bool withdraw_changed_grants(Json& definition, const AuditRecord& record) {
  constexpr std::string_view kLead = "changed ";
  const std::string& detail = record.change.detail;
  if (!detail.starts_with(kLead)) return false;  // It was made again.
  keep_only_secrets(definition, listed_after(record, "holds "));
  for (const std::string& field : split_list(detail.substr(kLead.size(), detail.find(';') - kLead.size()))) {
    if (field == "volumes" || field == "gpus") {
      definition.erase(field);
    } else if (field == kAcceptsWorkspaces) {
      definition[field] = false;
    } else if (field != "secrets" && field != "adapter_config.auth_header") {
      return false;
    }
  }
  return true;
}

// Null unless a store has one that is newer than the backup's.
template <class Stored>
const Stored* newer_row(const std::map<LaterHistory::Name, Stored>& newest, const LaterHistory::Name& name,
                        Timestamp ours) {
  const auto found = newest.find(name);
  return found != newest.end() && found->second.updated_at > ours ? &found->second : nullptr;
}

class Revoker {
 public:
  Revoker(Transaction& db, const LaterHistory& known) : db_(db), known_(known) {
    for (const auto* records : {&known.inferred_records, &known.records}) {
      for (const AuditRecord& record : *records) {
        const std::string& action = record.change.action;
        history_[{action.substr(0, action.find('.')), record.change.target}].push_back(&record);
      }
    }
    for (auto& [object, records] : history_) std::ranges::stable_sort(records, {}, &AuditRecord::at);
  }

  std::vector<std::string> run() {
    for (const Token& stored : list_tokens(db_, std::nullopt)) token(stored);
    for (const Worker& stored : list_workers(db_)) {
      if (!load_peer(db_, stored.identity.id)) worker(stored);
    }
    for (const Company& company : list_companies(db_)) {
      for (Peer& stored : list_peers(db_, company.id)) peer(stored);
      for (StoredRule& stored : list_rules(db_, company.id)) rule(company.id, stored);
      for (const Secret& stored : list_secrets(db_, company.id)) secret(company.id, stored);
      for (Agent& stored : list_agents(db_, company.id)) agent(company.id, stored);
      quotas(company.id);
    }
    deleted_tasks();
    protected_tags();
    return std::move(changes_);
  }

 private:
  // Oldest first. Those before `from` are about an earlier object of that name, or an earlier state.
  Records history(const char* object, const std::string& target, const std::optional<CompanyId>& company,
                  Timestamp from) const {
    Records records = rows_of(history_, {object, target});
    std::erase_if(records, [&](const AuditRecord* record) {
      return record->at < from || (company && !record->change.companies.contains(*company));
    });
    return records;
  }

  // Of an object's changes, those whose outcome no store has.
  template <class Stored>
  Records known_by_audit_alone(Records changes, const Stored* newer, Timestamp ours) const {
    const Timestamp from = newer != nullptr ? newer->updated_at : ours;
    std::erase_if(changes, [&](const AuditRecord* record) { return record->at < from; });
    // A record's time is never before its row's, so the first that writes is the newer row's own. It is the
    // backup's row's own if an older store has kept it for longer than the backup did.
    const auto own = std::ranges::find_if(
        changes, [](const AuditRecord* record) { return !record->change.action.ends_with(".remove"); });
    if (own != changes.end() && (newer != nullptr || (*own)->at < known_.audit_start))
      changes.erase(changes.begin(), own + 1);
    return changes;
  }

  void note(std::string_view object, const std::string& name, const CompanyId& company,
            std::string_view change) {
    changes_.push_back(fmt::format("{} {} of {}: {}", object, name, company.str(), change));
  }

  // As a store has it, or else as the audit does.
  std::optional<Timestamp> revoked_at(const std::string& id, const AuditRecord* record) const {
    if (const auto found = known_.revoked.find(id); found != known_.revoked.end()) return found->second;
    return record != nullptr ? std::optional(record->at) : std::nullopt;
  }

  void token(const Token& stored) {
    const std::string& id = stored.id.str();
    const auto time = revoked_at(id, last_of(history("token", id, {}, {}), {"token.revoke"}));
    if (stored.revoked_at || !time) return;
    revoke_token(db_, stored, *time);
    changes_.push_back(fmt::format("token {}: revoked", id));
  }

  // A worker that has enrolled again has a new key and new grants, and the old key may be why it was revoked.
  // The certificates tell which is the newest, since a store may be an old copy.
  bool adopt_newest_key(const WorkerId& id) {
    bool adopted = false;
    for (const LaterHistory::WorkerRow& other : rows_of(known_.workers, id)) {
      const auto ours =
          db_.find<std::string>("SELECT certificate FROM workers WHERE id = $1 AND key_fingerprint <> $2", id,
                                other.key_fingerprint);
      if (!ours || certs::was_issued_before(other.certificate, *ours)) continue;
      db_.execute("UPDATE workers SET key_fingerprint = $2, revoked_at = $3, granted_tags = $4 WHERE id = $1",
                  id, other.key_fingerprint, other.revoked_at, other.granted_tags);
      save_certificate(db_, id, other.certificate);
      adopted = true;
    }
    return adopted;
  }

  std::optional<Timestamp> end_of_service(const WorkerId& id, const Records& records, bool has_new_key) {
    const std::string key = find_worker_key(db_, id).value().key_fingerprint;
    for (const LaterHistory::WorkerRow& other : rows_of(known_.workers, id)) {
      if (other.key_fingerprint == key && other.revoked_at) return other.revoked_at;
    }
    std::optional<Timestamp> ended_at;
    for (const AuditRecord* record : records) {
      const std::string& action = record->change.action;
      if (action == "worker.revoke" || action == "worker.remove") ended_at = record->at;
      // That ended the old key, whether or not a store still has the new one.
      if (action == "worker.join" && detail_has(*record, "again"))
        ended_at = has_new_key ? std::nullopt : std::optional(record->at);
    }
    return ended_at;
  }

  void worker(const Worker& stored) {
    const auto& [id, name, companies] = stored.identity;
    const CompanyId& company = *companies.begin();
    const Records records = history("worker", name, company, stored.joined_at);
    const bool has_new_key = adopt_newest_key(id);
    if (has_new_key) note("worker", name, company, "has the key that it enrolled again with");
    if (const auto time = end_of_service(id, records, has_new_key); time && mark_revoked(db_, id, *time))
      note("worker", name, company, "revoked");
    if (TagSet tags = stored.granted_tags;
        !has_new_key && withdraw_tags(tags, last_of(records, {"worker.tag"}))) {
      save_granted_tags(db_, id, tags);
      note("worker", name, company, "granted tags withdrawn");
    }
  }

  void peer(Peer& stored) {
    if (stored.revoked_at) return;
    const Records records = history("peer", stored.name, stored.company, stored.created_at);
    stored.revoked_at = revoked_at(stored.id.str(), last_of(records, {"peer.revoke", "peer.remove"}));
    if (!stored.revoked_at && !withdraw_tags(stored.tags, last_of(records, {"peer.tag"}))) return;
    update_peer(db_, stored);
    // One that joined us is a worker too.
    save_granted_tags(db_, stored.id, stored.tags);
    if (stored.revoked_at) mark_revoked(db_, stored.id, *stored.revoked_at);
    note("peer", stored.name, stored.company, stored.revoked_at ? "revoked" : "tags withdrawn");
  }

  void rule(const CompanyId& company, StoredRule& stored) {
    const Records records = history("egress", stored.rule.str(), company, stored.created_at);
    if (records.empty()) return;
    if (records.back()->change.action == "egress.remove") {
      delete_rule(db_, company, stored.rule);
      note("egress rule", stored.rule.str(), company, "removed");
    } else if (!detail_has(*records.back(), "private") && std::exchange(stored.rule.allow_private, false)) {
      put_rule(db_, company, stored.rule, stored.created_at);
      note("egress rule", stored.rule.str(), company, "--private withdrawn");
    }
  }

  void secret(const CompanyId& company, const Secret& stored) {
    const auto* newer = newer_row(known_.secrets, {company.str(), stored.name}, stored.updated_at);
    const Records records =
        known_by_audit_alone(history("secret", stored.name, company, {}), newer, stored.updated_at);
    if (std::ranges::any_of(records, [](auto* record) { return !detail_has(*record, "same value"); })) {
      delete_secret(db_, company, stored.name);
      const bool was_removed = records.back()->change.action == "secret.remove";
      return note("secret", stored.name, company,
                  was_removed ? "removed" : "removed, since it was replaced and no store has the new value");
    }

    bool any_task = stored.any_task;
    bool in_files = stored.allow_in_files;
    bool may_push = stored.allow_push;
    Timestamp updated_at = stored.updated_at;
    if (newer != nullptr) {
      db_.execute("UPDATE secrets SET sealed_value = $3 WHERE company = $1 AND name = $2", company,
                  stored.name, Bytes{newer->sealed_value});
      updated_at = newer->updated_at;
      note("secret", stored.name, company, "has the value that was set last");
      any_task &= newer->any_task;
      in_files &= newer->in_files;
      may_push &= newer->may_push;
    }
    if (!records.empty()) {
      any_task &= detail_has(*records.back(), "for any task");
      in_files &= detail_has(*records.back(), "allowed in files");
      may_push &= detail_has(*records.back(), "may push");
      updated_at = records.back()->at;  // The row must tell of it once the record has expired.
    }
    db_.execute(
        "UPDATE secrets SET any_task = $3, in_files = $4, may_push = $5, updated_at = $6 "
        "WHERE company = $1 AND name = $2",
        company, stored.name, any_task, in_files, may_push, updated_at);
    if (any_task != stored.any_task) note("secret", stored.name, company, "--any-task withdrawn");
    if (in_files != stored.allow_in_files) note("secret", stored.name, company, "--allow-in-files withdrawn");
    if (may_push != stored.allow_push) note("secret", stored.name, company, "--allow-push withdrawn");
  }

  void agent(const CompanyId& company, Agent& stored) {
    Records records = history("agent", stored.name, company, stored.created_at);
    const AuditRecord* latest = last_of(records, {"agent.create", "agent.remove"});
    if (latest != nullptr && latest->change.action == "agent.remove") {
      delete_agent(db_, company, stored.name);
      return note("agent", stored.name, company, "removed");
    }
    publication(company, stored, last_of(records, {"agent.publish", "agent.unpublish", "agent.remove"}));
    description(company, stored, last_of(records, {"agent.publish"}));

    std::erase_if(records, [](const AuditRecord* record) {
      return record->change.action != "agent.create" && record->change.action != "agent.update";
    });
    const Json before = parse_json(stored.definition);
    const auto* newer = newer_row(known_.agents, {company.str(), stored.name}, stored.updated_at);
    Json definition = newer != nullptr ? widest_without_later_grants(newer->texts, stored) : before;
    records = known_by_audit_alone(records, newer, stored.updated_at);
    for (const AuditRecord* change : records) {
      if (withdraw_changed_grants(definition, *change)) continue;
      delete_agent(db_, company, stored.name);
      return note("agent", stored.name, company,
                  "removed, since it was changed and no store has the new settings");
    }
    // So that the next restore can take this row for the last change, also once its record has expired.
    if (newer != nullptr) stored.updated_at = newer->updated_at;
    if (!records.empty()) stored.updated_at = records.back()->at;
    stored.definition = to_text(definition);
    save_agent(db_, company, stored);
    if (definition != before)
      note("agent", stored.name, company,
           "has the settings that were given last, less any grant added since");
  }

  void description(const CompanyId& company, Agent& stored, const AuditRecord* publishing) {
    // An inferred record has no detail, and tells nothing of the description.
    if (!stored.publication || publishing == nullptr || publishing->change.detail.empty() ||
        publishing->at < known_.audit_start)
      return;
    const LaterHistory::DatedTexts newest = rows_of(known_.descriptions, {company.str(), stored.name});
    const bool is_known = newest.updated_at >= publishing->at;
    const std::string text = is_known ? newest.texts.at(0) : "";
    if (std::exchange(stored.publication->description, text) == text) return;
    save_publication(db_, company, stored);
    note("agent", stored.name, company,
         is_known ? "has the description that was given last"
                  : "has no description, since no store has the last");
  }

  void publication(const CompanyId& company, Agent& stored, const AuditRecord* latest) {
    if (!stored.publication || latest == nullptr) return;
    if (latest->change.action != "agent.publish") {
      stored.publication.reset();
    } else if (stored.publication->is_public && !detail_has(*latest, "public")) {
      stored.publication->is_public = false;
    } else {
      return;
    }
    save_publication(db_, company, stored);
    note("agent", stored.name, company, stored.publication ? "taken off the public card" : "unpublished");
  }

  // Also one that was raised, or the company might come back over its quota and unable to work.
  void quotas(const CompanyId& company) {
    const AuditRecord* latest =
        last_of(history("company", company.str(), company, known_.backup_time), {"company.quota"});
    if (latest == nullptr) return;
    const QuotaSettings settings = parse_quota_settings(latest->change.detail);
    if (settings == load_quota_settings(db_, company)) return;
    save_quota_settings(db_, company, settings);
    changes_.push_back(fmt::format("company {}: has the storage quotas that were set last", company.str()));
  }

  void deleted_tasks() {
    for (const AuditRecord& record : known_.records) {
      if (record.change.action != "task.delete") continue;
      for (const CompanyId& company : record.change.companies) {
        const auto task = find_task(db_, company, TaskId::parse(record.change.target));
        if (!task) continue;
        const std::vector<Task> turns = find_conversation(db_, *task);
        for (std::size_t done = 0; done < turns.size();)
          done += delete_some_tasks(db_, std::span(turns).subspan(done));
        note("task", task->id.str(), company, "deleted");
      }
    }
  }

  void protected_tags() {
    for (const auto& [name, until] : known_.protected_tags) {
      const CompanyId company = CompanyId::parse(name.first);
      const Timestamp after = until + std::chrono::milliseconds(1);
      const AuditFilter released{.action = "tag.unprotect", .target = name.second, .since = after};
      if (!find_company(db_, company) || !history("tag", name.second, company, after).empty() ||
          !list_audit_records(db_, company, released).empty())
        continue;
      if (db_.change("INSERT INTO protected_tags (company, name) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                     company, name.second) > 0)
        note("tag", name.second, company, "protected");
    }
  }

  Transaction& db_;
  const LaterHistory& known_;
  std::map<std::pair<std::string, std::string>, Records> history_;  // By the kind of object, and target.
  std::vector<std::string> changes_;
};

}  // namespace

std::vector<std::string> repeat_revocations(Transaction& db, const LaterHistory& known) {
  return Revoker(db, known).run();
}

}  // namespace trimus::coordinator
