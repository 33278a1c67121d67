#include "coordinator/store/migrations.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "coordinator/store/event_log.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// Times are milliseconds since 1970, and flags are 0 or 1. `seq` counts within a company, so that a cursor
// says nothing about the others.
constexpr std::string_view kFirstSchema = R"sql(
CREATE TABLE authorities (
  fingerprint TEXT PRIMARY KEY,
  certificate TEXT NOT NULL,
  sealed_key BYTEA NOT NULL,
  created_at BIGINT NOT NULL);

CREATE TABLE companies (
  id TEXT PRIMARY KEY,
  policy_version BIGINT NOT NULL,
  created_at BIGINT NOT NULL);

CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  role TEXT NOT NULL,
  company TEXT REFERENCES companies,
  secret_hash TEXT NOT NULL UNIQUE,
  created_at BIGINT NOT NULL,
  expires_at BIGINT,
  revoked_at BIGINT);

CREATE TABLE invitations (
  secret_hash TEXT PRIMARY KEY,
  companies TEXT NOT NULL,
  worker_name TEXT,
  created_by TEXT NOT NULL,
  expires_at BIGINT NOT NULL);

CREATE TABLE workers (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  companies TEXT NOT NULL,
  invitation TEXT NOT NULL REFERENCES invitations,
  key_fingerprint TEXT NOT NULL,
  certificate TEXT NOT NULL,
  certificate_fingerprint TEXT NOT NULL UNIQUE,
  certificate_expires_at BIGINT NOT NULL,
  version TEXT,
  profile TEXT,
  joined_at BIGINT NOT NULL,
  last_seen_at BIGINT);
CREATE INDEX workers_by_invitation ON workers (invitation);

CREATE TABLE tasks (
  company TEXT NOT NULL REFERENCES companies,
  id TEXT NOT NULL,
  seq BIGINT NOT NULL,
  state TEXT NOT NULL,
  adapter TEXT NOT NULL,
  tags TEXT NOT NULL,
  priority BIGINT NOT NULL,
  summary TEXT NOT NULL,
  requirements TEXT NOT NULL,
  attempts BIGINT NOT NULL,
  max_attempts BIGINT NOT NULL,
  cancel_requested BIGINT NOT NULL,
  exit_code BIGINT,
  failure_reason TEXT,
  failure_message TEXT,
  worker_name TEXT,
  retry_of TEXT,
  submitted_by TEXT NOT NULL,
  author TEXT NOT NULL,
  idempotency_key TEXT,
  content_hash TEXT,
  created_at BIGINT NOT NULL,
  started_at BIGINT,
  ended_at BIGINT,
  PRIMARY KEY (company, id));
CREATE UNIQUE INDEX tasks_in_order ON tasks (company, seq);
CREATE INDEX tasks_by_state ON tasks (company, state, seq);
CREATE UNIQUE INDEX tasks_by_key ON tasks (company, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX tasks_by_end ON tasks (ended_at) WHERE ended_at IS NOT NULL;

CREATE TABLE task_contents (
  company TEXT NOT NULL,
  task_id TEXT NOT NULL,
  spec TEXT NOT NULL,
  prompt BYTEA NOT NULL,
  PRIMARY KEY (company, task_id),
  FOREIGN KEY (company, task_id) REFERENCES tasks ON DELETE CASCADE);

CREATE TABLE runs (
  id TEXT PRIMARY KEY,
  company TEXT NOT NULL,
  task_id TEXT NOT NULL,
  attempt BIGINT NOT NULL,
  worker_id TEXT NOT NULL,
  worker_name TEXT NOT NULL,
  state TEXT NOT NULL,
  exit_code BIGINT,
  failure_reason TEXT,
  failure_message TEXT,
  reported BIGINT NOT NULL,
  log_size BIGINT NOT NULL,
  log_received BIGINT NOT NULL,
  log_chunks BIGINT NOT NULL,
  log_cut BIGINT NOT NULL,
  started_at BIGINT NOT NULL,
  ended_at BIGINT,
  UNIQUE (company, task_id, attempt),
  FOREIGN KEY (company, task_id) REFERENCES tasks ON DELETE CASCADE);

CREATE TABLE log_chunks (
  run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
  end_offset BIGINT NOT NULL,
  company TEXT NOT NULL,
  stream BIGINT NOT NULL,
  data BYTEA NOT NULL,
  PRIMARY KEY (run_id, end_offset));

CREATE TABLE egress_rules (
  company TEXT NOT NULL REFERENCES companies,
  rule TEXT NOT NULL,
  allow_private BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  PRIMARY KEY (company, rule));

CREATE TABLE egress_anomaly_events (
  company TEXT NOT NULL,
  seq BIGINT NOT NULL,
  task_id TEXT NOT NULL,
  run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
  name TEXT NOT NULL,
  port BIGINT NOT NULL,
  reason TEXT NOT NULL,
  count BIGINT NOT NULL,
  first_at BIGINT NOT NULL,
  last_at BIGINT NOT NULL,
  PRIMARY KEY (run_id, name, port, reason));
CREATE UNIQUE INDEX events_in_order ON egress_anomaly_events (company, seq);
CREATE INDEX events_by_name ON egress_anomaly_events (company, name, seq);
CREATE INDEX events_by_task ON egress_anomaly_events (company, task_id, seq)
)sql";

// `run_usage` refers to no task, so that it outlives them. A task's `result` lacks the text.
constexpr std::string_view kAgentsAndSecrets = R"sql(
CREATE TABLE secrets (
  company TEXT NOT NULL REFERENCES companies,
  name TEXT NOT NULL,
  sealed_value BYTEA NOT NULL,
  any_task BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  PRIMARY KEY (company, name));

CREATE TABLE agents (
  company TEXT NOT NULL REFERENCES companies,
  name TEXT NOT NULL,
  definition TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  PRIMARY KEY (company, name));

CREATE TABLE run_results (
  run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
  company TEXT NOT NULL,
  result TEXT NOT NULL);

CREATE TABLE run_usage (
  company TEXT NOT NULL REFERENCES companies,
  task_id TEXT NOT NULL,
  attempt BIGINT NOT NULL,
  agent TEXT NOT NULL,
  model TEXT NOT NULL,
  input_tokens BIGINT NOT NULL,
  output_tokens BIGINT NOT NULL,
  cache_read_tokens BIGINT NOT NULL,
  cache_write_tokens BIGINT NOT NULL,
  cost_micro_usd BIGINT,
  ended_at BIGINT NOT NULL,
  PRIMARY KEY (company, task_id, attempt));
CREATE INDEX usage_by_end ON run_usage (company, ended_at);

ALTER TABLE tokens ADD COLUMN agents TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN agent TEXT;
ALTER TABLE tasks ADD COLUMN agent_tags TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN runs_agent_cli BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN reply_to TEXT;
ALTER TABLE tasks ADD COLUMN result TEXT;
CREATE INDEX tasks_by_reply ON tasks (company, reply_to, seq) WHERE reply_to IS NOT NULL
)sql";

// A file outlives its run until housekeeping has deleted its chunks, a few at a time.
constexpr std::string_view kFiles = R"sql(
CREATE TABLE files (
  id TEXT PRIMARY KEY,
  company TEXT NOT NULL REFERENCES companies,
  kind TEXT NOT NULL,
  run_id TEXT REFERENCES runs ON DELETE SET NULL,
  sha256 TEXT NOT NULL,
  size BIGINT NOT NULL,
  received BIGINT NOT NULL,
  state TEXT NOT NULL,
  files_changed BIGINT NOT NULL,
  used_at BIGINT NOT NULL);
CREATE UNIQUE INDEX uploads_by_digest ON files (company, sha256) WHERE kind = 'upload' AND state <> 'discarded';
CREATE INDEX files_by_run ON files (run_id, kind);

CREATE TABLE file_chunks (
  file_id TEXT NOT NULL REFERENCES files,
  end_offset BIGINT NOT NULL,
  company TEXT NOT NULL,
  data BYTEA NOT NULL,
  PRIMARY KEY (file_id, end_offset));

CREATE TABLE task_uploads (
  company TEXT NOT NULL,
  task_id TEXT NOT NULL,
  file_id TEXT NOT NULL REFERENCES files,
  PRIMARY KEY (company, task_id),
  FOREIGN KEY (company, task_id) REFERENCES tasks ON DELETE CASCADE);
CREATE INDEX task_uploads_by_file ON task_uploads (file_id)
)sql";

constexpr std::string_view kIdentity = R"sql(
ALTER TABLE invitations ADD COLUMN tags TEXT NOT NULL DEFAULT '';
ALTER TABLE invitations ADD COLUMN uses BIGINT NOT NULL DEFAULT 1;
ALTER TABLE invitations ADD COLUMN used BIGINT NOT NULL DEFAULT 0;
ALTER TABLE invitations ADD COLUMN withdrawn_at BIGINT;
UPDATE invitations SET used = 1 WHERE secret_hash IN (SELECT invitation FROM workers);
ALTER TABLE workers ADD COLUMN revoked_at BIGINT;
ALTER TABLE workers ADD COLUMN seat TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_in_progress ON runs (worker_id) WHERE state = 'running';

CREATE TABLE protected_tags (
  company TEXT NOT NULL REFERENCES companies,
  name TEXT NOT NULL,
  PRIMARY KEY (company, name));

CREATE TABLE server_names (
  name TEXT PRIMARY KEY)
)sql";

constexpr std::string_view kRouting = R"sql(
ALTER TABLE workers ADD COLUMN granted_tags TEXT NOT NULL DEFAULT '';
ALTER TABLE workers ADD COLUMN draining BIGINT NOT NULL DEFAULT 0;
ALTER TABLE companies ADD COLUMN weight BIGINT NOT NULL DEFAULT 1;
ALTER TABLE companies ADD COLUMN max_running BIGINT;
ALTER TABLE tasks ADD COLUMN queue_timeout_seconds BIGINT;
ALTER TABLE tasks ADD COLUMN requeued_at BIGINT;
CREATE INDEX runs_unreported ON runs (company, reported) WHERE reported = 0
)sql";

// A record names its actor and target as text, so that it outlives both.
constexpr std::string_view kAudit = R"sql(
CREATE TABLE audit_records (
  seq BIGINT PRIMARY KEY,
  recorded_at BIGINT NOT NULL,
  actor_role TEXT NOT NULL,
  actor_id TEXT NOT NULL,
  actor_name TEXT NOT NULL,
  actor_address TEXT NOT NULL,
  action TEXT NOT NULL,
  target TEXT NOT NULL,
  detail TEXT NOT NULL);
CREATE INDEX audit_by_time ON audit_records (recorded_at);

CREATE TABLE audit_companies (
  company TEXT NOT NULL REFERENCES companies,
  seq BIGINT NOT NULL,
  record BIGINT NOT NULL REFERENCES audit_records ON DELETE CASCADE,
  PRIMARY KEY (company, seq));
CREATE INDEX audit_companies_by_record ON audit_companies (record)
)sql";

// An agent is published if it has a `skill_description`, which may be empty.
constexpr std::string_view kServingA2a = R"sql(
ALTER TABLE agents ADD COLUMN skill_description TEXT;
ALTER TABLE agents ADD COLUMN skill_is_public BIGINT NOT NULL DEFAULT 0;

CREATE TABLE a2a_turns (
  company TEXT NOT NULL,
  task_id TEXT NOT NULL,
  caller TEXT NOT NULL,
  a2a_task TEXT NOT NULL,
  number BIGINT NOT NULL,
  is_latest BIGINT NOT NULL,
  context TEXT NOT NULL,
  skill TEXT NOT NULL,
  for_trimus BIGINT NOT NULL,
  withdrawn_at BIGINT,
  message_key TEXT NOT NULL,
  message TEXT NOT NULL,
  PRIMARY KEY (company, task_id),
  FOREIGN KEY (company, task_id) REFERENCES tasks ON DELETE CASCADE);
CREATE UNIQUE INDEX a2a_turns_in_order ON a2a_turns (company, caller, a2a_task, number);
CREATE UNIQUE INDEX a2a_turns_by_message ON a2a_turns (company, caller, message_key);
CREATE INDEX a2a_turns_by_context ON a2a_turns (company, caller, context)
)sql";

// `company` owns the row. The run and its task may be another instance's.
constexpr std::string_view kDispatchJournal = R"sql(
CREATE TABLE dispatch_journal (
  company TEXT NOT NULL REFERENCES companies,
  dispatcher TEXT NOT NULL,
  run_id TEXT NOT NULL,
  task_company TEXT NOT NULL,
  task_id TEXT NOT NULL,
  attempt BIGINT NOT NULL,
  started_at BIGINT NOT NULL,
  state TEXT NOT NULL,
  closed_at BIGINT,
  PRIMARY KEY (company, dispatcher, run_id));
CREATE INDEX dispatch_journal_by_close ON dispatch_journal (closed_at)
)sql";

// `skills` is a JSON array. A peer of the kind 'joiner' has a row in `workers` too, with the same id.
constexpr std::string_view kPeers = R"sql(
CREATE TABLE peers (
  id TEXT PRIMARY KEY,
  company TEXT NOT NULL REFERENCES companies,
  name TEXT NOT NULL,
  kind TEXT NOT NULL,
  tags TEXT NOT NULL,
  skills TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  revoked_at BIGINT,
  url TEXT NOT NULL,
  authorities TEXT NOT NULL,
  secret TEXT,
  added_by_operator BIGINT NOT NULL,
  invitation TEXT NOT NULL,
  sealed_key BYTEA,
  certificate TEXT NOT NULL,
  hop TEXT NOT NULL,
  UNIQUE (company, name));

ALTER TABLE invitations ADD COLUMN for_peer BIGINT NOT NULL DEFAULT 0
)sql";

constexpr std::string_view kConsoleSessions = R"sql(
CREATE TABLE console_links (
  code_hash TEXT PRIMARY KEY,
  token TEXT NOT NULL,
  expires_at BIGINT NOT NULL);
CREATE INDEX console_links_by_token ON console_links (token, expires_at);

CREATE TABLE console_sessions (
  secret_hash TEXT PRIMARY KEY,
  token TEXT NOT NULL,
  expires_at BIGINT NOT NULL);
CREATE INDEX console_sessions_by_token ON console_sessions (token, expires_at)
)sql";

constexpr std::string_view kReadiness = R"sql(
CREATE TABLE readiness_probe (
  at BIGINT NOT NULL,
  padding BYTEA NOT NULL)
)sql";

// One index serves both retention and the plots.
constexpr std::string_view kHistory = R"sql(
DROP INDEX tasks_by_end;
CREATE INDEX tasks_by_company_end ON tasks (company, ended_at, seq, state, created_at, started_at, requeued_at)
  WHERE ended_at IS NOT NULL
)sql";

// Only coordinators that share a database fill these. Each `lease_ends_at` is by the database's clock.
constexpr std::string_view kSeveralCoordinators = R"sql(
CREATE TABLE news_log (
  seq BIGINT PRIMARY KEY,
  mark TEXT NOT NULL,
  news TEXT NOT NULL);

CREATE TABLE coordinators (
  id TEXT PRIMARY KEY,
  url TEXT NOT NULL,
  dispatches BIGINT NOT NULL,
  lease_ends_at BIGINT NOT NULL);

ALTER TABLE runs ADD COLUMN lease_ends_at BIGINT;
ALTER TABLE peers ADD COLUMN problem TEXT;
ALTER TABLE peers ADD COLUMN last_seen_at BIGINT
)sql";

// An upload goes to whoever wrote the first task that names it. One that no task names has no known sender.
constexpr std::string_view kOwners = R"sql(
ALTER TABLE secrets ADD COLUMN in_files BIGINT NOT NULL DEFAULT 0;

ALTER TABLE files ADD COLUMN sender TEXT NOT NULL DEFAULT '';
UPDATE files SET sender = (
  SELECT tasks.author FROM task_uploads
  JOIN tasks ON tasks.company = task_uploads.company AND tasks.id = task_uploads.task_id
  WHERE task_uploads.file_id = files.id ORDER BY tasks.seq LIMIT 1)
  WHERE id IN (SELECT file_id FROM task_uploads);
DROP INDEX uploads_by_digest;
CREATE UNIQUE INDEX uploads_by_sender ON files (company, sender, sha256)
  WHERE kind = 'upload' AND state <> 'discarded'
)sql";

// `prices` is a JSON object.
constexpr std::string_view kModelPrices = R"sql(
CREATE TABLE model_prices (
  model TEXT PRIMARY KEY,
  prices TEXT NOT NULL)
)sql";

// A file's bytes are in `file_chunks` unless it is `in_blob`. Only PostgreSQL fills `blob_pieces`. It keeps
// them uncompressed, so that it can read a part of one.
constexpr std::string_view kBlobs = R"sql(
ALTER TABLE files ADD COLUMN in_blob BIGINT NOT NULL DEFAULT 0;

CREATE TABLE blob_pieces (
  blob_id TEXT NOT NULL,
  start_offset BIGINT NOT NULL,
  data BYTEA NOT NULL,
  PRIMARY KEY (blob_id, start_offset));
ALTER TABLE blob_pieces ALTER COLUMN data SET STORAGE EXTERNAL -- PostgreSQL only
)sql";

// store/storage_use.h says what is counted, and the figures here are its own. A null quota is the default.
constexpr std::string_view kStorageQuotas = R"sql(
ALTER TABLE companies ADD COLUMN storage_quota BIGINT;
ALTER TABLE companies ADD COLUMN caller_storage_quota BIGINT;

ALTER TABLE tasks ADD COLUMN stored_bytes BIGINT NOT NULL DEFAULT 0;
UPDATE tasks SET stored_bytes = 2048 +
  COALESCE((SELECT LENGTH(spec) + LENGTH(prompt) FROM task_contents c
    WHERE c.company = tasks.company AND c.task_id = tasks.id), 0) +
  COALESCE((SELECT SUM(log_size + 128 * log_chunks + COALESCE(LENGTH(run_results.result), 0))
    FROM runs LEFT JOIN run_results ON run_results.run_id = runs.id
    WHERE runs.company = tasks.company AND runs.task_id = tasks.id), 0);

ALTER TABLE files ADD COLUMN payer TEXT NOT NULL DEFAULT 'unknown';
UPDATE files SET payer = COALESCE(NULLIF(sender, ''), (
  SELECT tasks.submitted_by FROM runs JOIN tasks ON tasks.company = runs.company AND tasks.id = runs.task_id
  WHERE runs.id = files.run_id), 'unknown');
CREATE INDEX files_being_received ON files (state) WHERE state = 'receiving';

CREATE TABLE storage_use (
  company TEXT NOT NULL REFERENCES companies,
  holder TEXT NOT NULL,
  bytes BIGINT NOT NULL,
  PRIMARY KEY (company, holder));
INSERT INTO storage_use SELECT company, holder, SUM(bytes) FROM (
  SELECT company, submitted_by AS holder, stored_bytes AS bytes FROM tasks
  UNION ALL SELECT company, payer, size + 16384 FROM files
  UNION ALL SELECT company, 'settings', LENGTH(definition) FROM agents
  UNION ALL SELECT company, 'settings', LENGTH(sealed_value) FROM secrets
  UNION ALL SELECT company, 'audit', 1024 FROM audit_companies) AS held GROUP BY company, holder;
INSERT INTO storage_use SELECT company, '', SUM(bytes) FROM storage_use GROUP BY company;

CREATE TABLE deleted_conversations (
  worker_id TEXT NOT NULL,
  run_id TEXT NOT NULL,
  deleted_at BIGINT NOT NULL,
  PRIMARY KEY (worker_id, run_id))
)sql";

// A task names any number of files, which may be another task's result. `project` is set on a sender's latest
// first layer for it.
constexpr std::string_view kLayers = R"sql(
DROP INDEX task_uploads_by_file;
ALTER TABLE task_uploads RENAME TO single_uploads;
CREATE TABLE task_uploads (
  company TEXT NOT NULL,
  task_id TEXT NOT NULL,
  file_id TEXT NOT NULL REFERENCES files,
  PRIMARY KEY (company, task_id, file_id),
  FOREIGN KEY (company, task_id) REFERENCES tasks ON DELETE CASCADE);
INSERT INTO task_uploads SELECT company, task_id, file_id FROM single_uploads;
DROP TABLE single_uploads;
CREATE INDEX task_uploads_by_file ON task_uploads (file_id);

ALTER TABLE files ADD COLUMN project TEXT;
CREATE INDEX uploads_by_project ON files (company, sender, project) WHERE project IS NOT NULL;

ALTER TABLE secrets ADD COLUMN may_push BIGINT NOT NULL DEFAULT 0
)sql";

// Coordinators also tell each other of a worker's room from here on.
constexpr std::string_view kDenialsByTime = R"sql(
CREATE INDEX events_by_time ON egress_anomaly_events (company, last_at DESC, name);
CREATE INDEX events_by_name_and_time ON egress_anomaly_events (company, name, last_at)
)sql";

// So that enrolling a worker does not read the whole fleet.
constexpr std::string_view kWorkersByName = R"sql(
CREATE INDEX workers_by_name ON workers (name);
DROP INDEX workers_by_invitation;
CREATE INDEX workers_by_invitation ON workers (invitation, key_fingerprint)
)sql";

// A migration's number is its place here, from 1. Append new ones; never edit one that has been released.
constexpr std::array kMigrations{
    kFirstSchema,         kAgentsAndSecrets, kFiles,       kIdentity,        kRouting,       kAudit,
    kServingA2a,          kDispatchJournal,  kPeers,       kConsoleSessions, kReadiness,     kHistory,
    kSeveralCoordinators, kOwners,           kModelPrices, kBlobs,           kStorageQuotas, kLayers,
    kDenialsByTime,       kWorkersByName};

std::string in_words_of(const Engine& engine, std::string statement) {
  constexpr std::string_view kText = " TEXT";
  for (auto at = statement.find(kText); at != statement.npos; at = statement.find(kText, at + 1))
    statement.replace(at + 1, kText.size() - 1, engine.text_type);
  return statement;
}

}  // namespace

bool has_schema(Snapshot& db) { return db.number(db.engine().count_schemas) > 0; }

std::size_t schema_version(Snapshot& db) {
  return db.get<std::size_t>("SELECT COALESCE(MAX(version), 0) FROM schema_migrations");
}

std::size_t newest_schema_version() { return kMigrations.size(); }

std::size_t first_schema_version_with_blobs() {
  return static_cast<std::size_t>(std::ranges::find(kMigrations, kBlobs) - kMigrations.begin()) + 1;
}

std::size_t known_schema_version(Snapshot& db) {
  const std::size_t version = schema_version(db);
  if (version <= kMigrations.size()) return version;
  throw StoreError(fmt::format(
      "the store has schema version {}, and this coordinator knows only up to {}; run a newer Trimus",
      version, kMigrations.size()));
}

void migrate(Connection& connection) {
  Transaction db(connection);
  connection.begin();
  if (db.engine().before_schema != nullptr) db.execute(db.engine().before_schema);
  db.execute(
      "CREATE TABLE IF NOT EXISTS schema_migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT "
      "NULL)");
  const std::size_t found = known_schema_version(db);
  for (std::size_t version = found; version < kMigrations.size(); ++version) {
    for (const std::string& statement : split(kMigrations.at(version), ';')) {
      if (db.engine().is_shared || !trim(statement).ends_with("-- PostgreSQL only"))
        db.execute(in_words_of(db.engine(), statement));
    }
    db.execute("INSERT INTO schema_migrations VALUES ($1, $2)", version + 1, wall_now());
  }
  // An older coordinator that is still running then finds that it cannot go on.
  if (found < kMigrations.size()) break_event_log(db);
  connection.run("COMMIT", {});
}

}  // namespace trimus::coordinator
