#pragma once

#include <string>
#include <vector>

#include "shared/model/log_chunk.h"

// What Trimus adds to A2A, as docs/reference/topics/a2a.md describes it: `metadata.trimus`, and the routes
// that carry logs and large files.
namespace trimus::coordinator {

// In a card's `capabilities.extensions`, it says that the agent is Trimus.
inline constexpr const char* kTrimusExtensionUri = "urn:trimus:a2a:1";
inline constexpr int kTrimusExtensionVersion = 1;
// For a message whose workspace is more than a tar upload. An instance that lacks it says to upgrade.
inline constexpr int kTrimusVersionWithLayers = 2;
inline constexpr const char* kCallerUploadsPath = "/a2a/trimus/uploads/";  // Then the SHA-256.
inline constexpr const char* kCallerTurnsPath = "/a2a/trimus/turns/";      // Then ID/log, or a kind of file.

// The id of the one skill on a card that has none to show. No agent can have this name.
inline constexpr const char* kNoSkill = "(none)";

struct TurnLog {
  std::vector<LogChunk> chunks;
  std::uint64_t next_offset = 0;
  bool complete = false;  // The turn has ended, and nothing follows these chunks.

  static TurnLog read(const Field& object);
  Json to_json() const;
};

// A turn's log has a line of spaces for each notice that callers may not read. This leaves those out.
std::string without_blanked_notices(std::string_view notices);

}  // namespace trimus::coordinator
