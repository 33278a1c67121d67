#pragma once

#include "coordinator/http/caller.h"
#include "coordinator/http/call.h"
#include "coordinator/store/files.h"

// What Trimus adds to A2A, as docs/a2a.md describes it: `metadata.trimus`, and the routes that carry logs and
// large files. The functions are those routes without HTTP. Each throws a 404 for another caller's turn.
namespace trimus::coordinator {

// In a card's `capabilities.extensions`, it says that the agent is Trimus.
inline constexpr const char* kTrimusExtensionUri = "urn:trimus:a2a:1";
inline constexpr int kTrimusExtensionVersion = 1;
inline constexpr const char* kCallerUploadsPath = "/a2a/trimus/uploads/";  // Then the SHA-256.
inline constexpr const char* kCallerTurnsPath = "/a2a/trimus/turns/";      // Then ID/log, patch or artifacts.

// The id of the one skill on a card that has none to show. No agent can have this name.
inline constexpr const char* kNoSkill = "(none)";

// Stands for one company of this instance in a `via` chain. It names neither, and never changes.
std::string hop_id(Snapshot& db, const CompanyId& company);

struct TurnLog {
  std::vector<LogChunk> chunks;
  std::uint64_t next_offset = 0;
  bool complete = false;  // The turn has ended, and nothing follows these chunks.

  static TurnLog read(const Field& object);
  Json to_json() const;
};

// A turn's log has a line of spaces for each notice that callers may not read. This leaves those out.
std::string without_blanked_notices(std::string_view notices);

// Waits until there are bytes from `offset` on, or the turn has ended, or the deadline has passed.
TurnLog read_turn_log(const Services& services, const Caller& caller, const TaskId& turn,
                      std::uint64_t offset, Deadline deadline);
// Read it with read_file_piece. Also a 404 if the turn left none.
StoredFile find_turn_file(const Services& services, const Caller& caller, const TaskId& turn, FileKind kind);

}  // namespace trimus::coordinator
