#pragma once

#include <string_view>

#include "coordinator/store/encryption_key.h"
#include "coordinator/store/tasks.h"
#include "shared/model/secrets.h"

namespace trimus::coordinator {

// Adds kHistoryKeyName for a run that has secrets, or whose conversation may have had some. Every turn of a
// conversation gets the same key, and no other run does.
void add_history_key(RunSecrets& secrets, const EncryptionKey& key, const Task& task,
                     std::string_view stored_spec, const RunId& run);

}  // namespace trimus::coordinator
