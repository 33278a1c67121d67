#pragma once

#include "coordinator/store/encryption_key.h"
#include "coordinator/store/tasks.h"
#include "shared/model/secrets.h"
#include "shared/model/task_spec.h"

// Which secrets a task may have. Its secrets are those that its agent holds, those that are for any
// task, and all of them if admins both wrote and submitted it. An agent's are not for cloning with, and only
// one that an admin has marked may push. That is decided at submission, and again when each run starts.
namespace trimus::coordinator {

// Whether its program is an agent CLI, not a command.
bool runs_agent_cli(const TaskSpec& spec);

// Whether the token is an admin's or an operator's.
bool is_admin(Snapshot& db, const TokenId& id);

// A task's summary, which the whole company reads, is so much of its prompt or else of its command.
inline constexpr std::size_t kSummaryBytes = 120;
bool is_summarised_by_prompt(const TaskSpec& spec);
// Whether other members cannot see all of it: it has `env` of its own, stored files, or more prompt than its
// summary shows.
bool has_hidden_values(const TaskSpec& spec);
// Whether a member's task may bring files to the agent of this stored definition, or take files from it.
bool accepts_workspaces(const Json& definition);

// Throws unless the task may have each secret that it names. Only an admin learns whether one exists.
void require_grants(Snapshot& db, const Task& task, const TaskSpec& spec);
// Throws unless the company's allowlist covers the repository that it clones, or pushes to.
void require_allowed_clone(Snapshot& db, const Task& task, const TaskSpec& spec);

// The values that a run may have now, with its provider's credential if it names none. The worker fails a run
// that misses one.
RunSecrets granted_secrets(Snapshot& db, const EncryptionKey& key, const Task& task,
                           std::string_view stored_spec);
// Adds kHistoryKeyName for a run that has secrets, or whose conversation may have had some. Every turn of a
// conversation gets the same key, and no other run does.
void add_history_key(RunSecrets& secrets, const EncryptionKey& key, const Task& task,
                     std::string_view stored_spec, const RunId& run);

// For an admin: that there is no such secret, and the remedy.
std::string explain_unknown_secret(Snapshot& db, const CompanyId& company, const std::string& name);

}  // namespace trimus::coordinator
