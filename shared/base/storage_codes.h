#pragma once

// Words about the coordinator's storage that workers act on.
namespace trimus {

// A quota is used up: the code of a refusal, and the reason of a failure or an omission.
inline constexpr const char* kStorageFull = "storage_full";

// A Stop's reason for a run that has long ended: its task was deleted, so the worker removes the conversation
// that it keeps. The order comes with every reply until a Heartbeat lists the run in `stopping`.
inline constexpr const char* kConversationDeleted = "conversation_deleted";

}  // namespace trimus
