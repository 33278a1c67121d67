#pragma once

#include "coordinator/store/encryption_key.h"
#include "coordinator/store/tasks.h"
#include "shared/protocol/messages.h"

// What a worker is told of a run's task, both when it confirms the run and when it recalls it.
namespace trimus::coordinator {

// For Assignment::submitter.
std::string submitter_of(const Task& task);
// The value of kHistoryKeyName. Every turn of a conversation has the same key, and no other run does.
std::string history_key(const EncryptionKey& key, const Task& task, std::string_view stored_spec,
                        const RunId& run);

// The answer to protocol::kRecallPath, for the run's own worker.
protocol::Assignment recall_assignment(Snapshot& db, const EncryptionKey& key, const Run& run);

}  // namespace trimus::coordinator
