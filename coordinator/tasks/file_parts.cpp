#include "coordinator/tasks/file_parts.h"

#include <fmt/core.h>

#include "coordinator/model/refusals.h"
#include "shared/crypto/sha256.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

// However many files are arriving, a commit that other writes share holds at most this much of them.
constexpr std::size_t kBytesInOneCommit = kMiB;
std::mutex file_writer;

// No line of a hunk or of binary data can start like a file's header.
class ChangedFiles {
 public:
  void add(std::string_view bytes) {
    window_ += bytes;
    for (std::size_t at = 0; (at = window_.find(kHeader, at)) != std::string::npos; ++at) ++count_;
    window_.erase(0, window_.size() - std::min(window_.size(), kHeader.size() - 1));
  }
  std::uint64_t count() const { return count_; }

 private:
  static constexpr std::string_view kHeader = "\ndiff --git ";
  std::string window_ = "\n";
  std::uint64_t count_ = 0;
};

std::optional<StoredFile> find_file(Snapshot& db, const Part& part) {
  if (const auto* name = std::get_if<RunFileName>(&part.owner)) return find_run_file(db, part.company, *name);
  return find_upload(db, part.company, std::get<TokenId>(part.owner), part.identity.sha256);
}

StoredFile file_for(Transaction& db, const Part& part) {
  if (auto file = find_file(db, part)) {
    if (file->identity == part.identity) return std::move(*file);
    if (file->complete) throw conflict("this file is already stored, with another size or SHA-256");
    discard_file(db, *file);
  }
  return insert_file(db, part.company, part.owner, part.identity, wall_now());
}

// Gives the file as it then is, and whether the part has more for it.
std::pair<StoredFile, bool> write_some(Store& store, const Part& part) {
  const std::lock_guard turn(file_writer);
  return store.write([&](Transaction& db) {
    StoredFile file = file_for(db, part);
    const auto part_has_more = [&] {
      return file.received >= part.offset && file.received < part.offset + part.bytes.size();
    };
    if (part_has_more())
      append_to_file(db, file,
                     std::string_view(part.bytes).substr(file.received - part.offset, kBytesInOneCommit));
    update_file(db, file, wall_now());
    return std::pair(file, part_has_more());
  });
}

protocol::PartReply verify(Store& store, const Part& part, StoredFile file) {
  Sha256 hash;
  ChangedFiles changed;
  for (std::uint64_t offset = 0;;) {
    const std::string piece = next_piece(store, file, offset);
    if (piece.empty()) break;
    hash.add(piece);
    if (file.kind == FileKind::patch) changed.add(piece);
  }
  const std::string actual = hash.finish_hex();
  file.complete = actual == file.identity.sha256;
  file.files_changed = changed.count();
  const bool still_there = store.write([&](Transaction& db) {
    const auto current = find_file(db, part);
    if (!current || current->id != file.id) return false;
    if (file.complete) {
      update_file(db, file, wall_now());
    } else {
      discard_file(db, file);
    }
    return true;
  });
  if (!still_there) return {};
  if (!file.complete)
    throw InvalidInput(fmt::format("the bytes that arrived have the SHA-256 {}; send them again", actual));
  return {.received = file.received, .complete = true};
}

}  // namespace

protocol::PartReply receive_part(Store& store, const Part& part) {
  if (part.offset > part.identity.size || part.bytes.size() > part.identity.size - part.offset)
    throw InvalidInput("the part ends beyond the file's `size`");
  for (;;) {
    auto [file, has_more] = write_some(store, part);
    if (has_more) continue;
    if (!file.complete && file.received == file.identity.size) return verify(store, part, std::move(file));
    return {.received = file.received, .complete = file.complete};
  }
}

std::string next_piece(Store& store, const StoredFile& file, std::uint64_t& offset) {
  std::string piece = store.read([&](Snapshot& db) { return read_file_piece(db, file, offset); });
  offset += piece.size();
  return piece;
}

void require_size_within(std::uint64_t size, std::uint64_t limit, std::string_view setting) {
  if (size <= limit) return;
  throw http::Error(413, "too_large",
                    fmt::format("{} is over the limit of {} (the coordinator's {})", format_size(size),
                                format_size(limit), setting));
}

}  // namespace trimus::coordinator
