#include "coordinator/tasks/file_upkeep.h"

#include "coordinator/store/blobs.h"
#include "coordinator/tasks/file_parts.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr std::int64_t kChunksInOneWrite = 32;
constexpr std::chrono::milliseconds kRemovingTime{50};
constexpr std::size_t kBlobsInOneCheck = 500;
constexpr std::uint64_t kRoomBesideAMove = 64 * kMiB;

}  // namespace

bool delete_unwanted_files(Store& store, Timestamp cutoff) {
  const auto files = store.read([&](Snapshot& db) { return find_unwanted_files(db, cutoff); });
  const Deadline deadline = Clock::now() + kRemovingTime;
  std::vector<std::string> to_discard;
  std::vector<std::string> to_delete;
  bool has_more = false;
  for (const UnwantedFile& file : files) {
    if (!file.is_discarded) {
      to_discard.push_back(file.id);
      continue;
    }
    const Blobs::Removal removal = store.blobs().remove(file.id);
    if (removal == Blobs::Removal::done) to_delete.push_back(file.id);
    has_more |= removal == Blobs::Removal::unfinished;
    if (Clock::now() >= deadline) break;
  }
  if (to_discard.empty() && to_delete.empty()) return has_more;

  store.write([&](Transaction& db) {
    for (const std::string& id : to_discard) discard_if_unwanted(db, id, cutoff);
    std::int64_t budget = kChunksInOneWrite;
    for (const std::string& id : to_delete) {
      if (delete_file_chunks(db, id, budget)) delete_file_record(db, id);
    }
  });
  return true;
}

// A record is made before its blob, so a blob that is listed first and then has none is stray for good.
bool StrayBlobs::remove_some(Deadline now) {
  if (unchecked_.empty() && now >= next_look_) {
    unchecked_ = store_.read([](Snapshot& db) { return blobs_of(db.connection())->list(); });
    next_look_ = now + std::chrono::days(1);
  }
  if (unchecked_.empty()) return false;
  const bool found_one = store_.read([&](Snapshot& db) {
    for (std::size_t i = 0; i < kBlobsInOneCheck && !unchecked_.empty(); ++i) {
      if (!has_file_record(db, unchecked_.back())) return true;
      unchecked_.pop_back();
    }
    return false;
  });
  if (found_one) {
    const Blobs::Removal removal = store_.blobs().remove(unchecked_.back());
    if (removal == Blobs::Removal::postponed) return false;
    if (removal == Blobs::Removal::done) unchecked_.pop_back();
  }
  return !unchecked_.empty();
}

bool LargeFileMover::move_some() {
  if (is_done_) return false;
  if (!file_) {
    file_ = store_.read([&](Snapshot& db) { return next_large_file_in_rows(db, last_id_); });
    copied_ = 0;
  }
  if (!file_) {
    is_done_ = true;
    return false;
  }

  StoredFile& file = *file_;
  bool is_finished = false;
  if (file.in_blob) {
    std::int64_t budget = kChunksInOneWrite;
    is_finished = store_.write([&](Transaction& db) { return delete_file_chunks(db, file.id, budget); });
  } else {
    const std::optional<std::uint64_t> room = store_.blobs().available_bytes();
    if (room && *room < file.received - copied_ + kRoomBesideAMove) return false;
    is_finished = !copy_some(file);
  }
  if (is_finished) {
    last_id_ = file.id;
    file_.reset();
  }
  return true;
}

bool LargeFileMover::copy_some(StoredFile& file) {
  std::string bytes;
  for (std::uint64_t offset = copied_; offset < file.received && bytes.size() < protocol::kMaxPartBytes;) {
    const std::string piece = next_piece(store_, file, offset);
    if (piece.empty()) return false;
    bytes += piece;
  }
  const std::uint64_t end = store_.blobs().append(file.id, copied_, bytes).value_or(copied_ + bytes.size());
  store_.blobs().sync(file.id);
  if (end == file.received) {
    store_.write([&](Transaction& db) { mark_file_in_blob(db, file); });
    file.in_blob = true;
  }
  copied_ = end;
  return true;
}

}  // namespace trimus::coordinator
