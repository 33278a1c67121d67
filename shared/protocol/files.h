#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "shared/json/field.h"

// How files reach the coordinator, from a client or from a worker: as raw parts, each posted with the whole
// file's size and SHA-256 and its own offset. The reply says where to go on from, so a part may be repeated,
// and an empty one just asks.
namespace trimus {

// What a run leaves: its changes in the form of `git diff --binary`, an archive, and its changes as a layer.
enum class FileKind { patch, artifacts, changes };
inline constexpr FileKind kFileKinds[] = {FileKind::patch, FileKind::artifacts, FileKind::changes};

std::string_view to_string(FileKind kind);
FileKind parse_file_kind(std::string_view text);

namespace protocol {

inline constexpr std::size_t kMaxPartBytes = std::size_t{4} << 20U;
inline constexpr const char* kPartContentType = "application/octet-stream";
inline constexpr const char* kWorkspacePath = "/v1/worker/workspace";
inline constexpr const char* kFilePath = "/v1/worker/file";

struct FileIdentity {
  std::string sha256;
  std::uint64_t size = 0;

  // Reads the whole file, and leaves the descriptor's position alone.
  static FileIdentity of(int fd);
  bool operator==(const FileIdentity&) const = default;
};

struct PartReply {
  std::uint64_t received = 0;
  bool complete = false;  // All is there, and has the right SHA-256.

  static PartReply read(const Field& object);
  Json to_json() const;
};

// The part that starts at `offset`. Throws std::system_error.
std::string read_part(int fd, std::uint64_t offset);

}  // namespace protocol
}  // namespace trimus
