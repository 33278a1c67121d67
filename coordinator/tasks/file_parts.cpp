#include "coordinator/tasks/file_parts.h"

#include <fmt/core.h>

#include <future>

#include "coordinator/model/refusals.h"
#include "coordinator/store/blobs.h"
#include "coordinator/store/running_digests.h"
#include "coordinator/tasks/room.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

// Small files over this size take turns, so that a commit which other writes share holds only one of them.
constexpr std::size_t kTinyFileBytes = 16 * kKiB;
std::mutex small_file_turn;

protocol::PartReply reply_for(const StoredFile& file) {
  return {.received = file.received, .complete = file.complete};
}

InvalidInput wrong_hash(const std::string& actual) {
  return InvalidInput(fmt::format("the bytes that arrived have the SHA-256 {}; send them again", actual));
}

std::optional<StoredFile> find_file(Snapshot& db, const Part& part) {
  if (const auto* name = std::get_if<RunFileName>(&part.owner)) return find_run_file(db, part.company, *name);
  return find_upload(db, part.company, std::get<TokenId>(part.owner), part.identity.sha256);
}

// One that was begun in rows is begun again.
bool can_take(const StoredFile& file, const Part& part) {
  return file.identity == part.identity && (file.complete || file.in_blob || file.received == 0);
}

bool has_more_for(const StoredFile& file, const Part& part) {
  return !file.complete && file.received >= part.offset && file.received < part.offset + part.bytes.size();
}

StoredFile file_for(Transaction& db, const Part& part) {
  if (auto file = find_file(db, part)) {
    if (can_take(*file, part)) return std::move(*file);
    if (file->complete) throw conflict("this file is already stored, with another size or SHA-256");
    discard_file(db, *file);
  }
  require_room_for_file(db, part.company, part.owner, part.identity.size);
  return insert_file(db, part.company, part.owner, part.identity, wall_now());
}

protocol::PartReply receive_small_file(Store& store, const Part& part) {
  const auto* name = std::get_if<RunFileName>(&part.owner);
  FileDigest digest(name != nullptr && name->kind == FileKind::patch);
  digest.add(part.bytes);
  if (const std::string actual = digest.finish_sha256(); actual != part.identity.sha256)
    throw wrong_hash(actual);

  std::unique_lock turn(small_file_turn, std::defer_lock);
  if (part.bytes.size() > kTinyFileBytes) turn.lock();
  return store.write([&](Transaction& db) {
    StoredFile file = file_for(db, part);
    if (!file.complete) {
      insert_file_bytes(db, file, part.bytes);
      file.received = part.bytes.size();
      file.complete = true;
      file.files_changed = digest.files_changed();
      file.in_blob = false;
    }
    update_file(db, file, wall_now());
    return reply_for(file);
  });
}

// Reads what the digest has not seen, as after a restart or from another coordinator. False if it is gone.
bool catch_up(FileDigest& digest, Blobs& blobs, const StoredFile& file) {
  while (digest.length() < file.received) {
    const std::string piece = read_file_piece(blobs, file, digest.length());
    if (piece.empty()) return false;
    digest.add(piece);
  }
  return true;
}

// Brings the file and the digest to the blob's new end. False if earlier bytes are gone.
bool extend_blob(Blobs& blobs, StoredFile& file, FileDigest& digest, const Part& part) {
  if (!catch_up(digest, blobs, file)) return false;
  const std::string_view bytes = std::string_view(part.bytes).substr(file.received - part.offset);
  std::future<void> hashed = std::async(std::launch::async, [&] { digest.add(bytes); });
  const std::optional<std::uint64_t> others_end = blobs.append(file.id, file.received, bytes);
  blobs.sync(file.id);
  hashed.get();
  // Another coordinator's bytes were there first, and may differ from these.
  if (others_end) digest = FileDigest(file.kind == FileKind::patch);
  file.received = others_end.value_or(file.received + bytes.size());
  file.in_blob = true;
  return catch_up(digest, blobs, file);
}

// Gives the file as it then is, or nothing if it has been discarded.
std::optional<StoredFile> append_part(Store& store, const std::string& id, const Part& part) {
  const std::shared_ptr<RunningDigests::Entry> running = store.digests().of(id);
  const std::lock_guard turn(running->mutex);
  const auto find = [&](Snapshot& db) { return find_file_by_id(db, part.company, id); };
  std::optional<StoredFile> file = store.read(find);
  if (!file || !has_more_for(*file, part)) return file;
  store.read([&](Snapshot& db) { require_disk_room(db, 0); });

  // It is put back only once the record counts the bytes that it has seen.
  std::optional<FileDigest> digest = std::exchange(running->digest, std::nullopt);
  if (!digest || digest->length() > file->received) digest.emplace(file->kind == FileKind::patch);
  const bool is_intact = extend_blob(store.blobs(), *file, *digest, part);
  const bool is_whole = is_intact && file->received == file->identity.size;
  const std::string actual = is_whole ? digest->finish_sha256() : std::string();
  file->complete = actual == file->identity.sha256;
  file->files_changed = digest->files_changed();
  const bool is_wrong = is_whole && !file->complete;

  std::optional<StoredFile> saved = store.write([&](Transaction& db) -> std::optional<StoredFile> {
    std::optional<StoredFile> current = find(db);
    if (!current || current->complete) return current;
    if (is_wrong || !is_intact) {
      discard_file(db, *current);
      return std::nullopt;
    }
    if (current->received > file->received) return current;  // Another coordinator has got further.
    update_file(db, *file, wall_now());
    return file;
  });
  if (is_wrong) throw wrong_hash(actual);
  if (saved && !is_whole) running->digest = std::move(digest);
  return saved;
}

// One who is about to send a file learns here that it would not fit.
protocol::PartReply answer_empty_part(Store& store, const Part& part, const TokenId& sender) {
  const bool is_known = store.read([&](Snapshot& db) {
    const std::optional<StoredFile> file = find_file(db, part);
    if (!file) require_room_for_file(db, part.company, part.owner, part.identity.size);
    return file && can_take(*file, part);
  });
  return is_known ? renew_upload(store, part.company, sender, part.identity.sha256) : protocol::PartReply();
}

}  // namespace

protocol::PartReply receive_part(Store& store, const Part& part) {
  if (part.offset > part.identity.size || part.bytes.size() > part.identity.size - part.offset)
    throw InvalidInput("the part ends beyond the file's `size`");
  if (part.bytes.size() == part.identity.size && part.bytes.size() <= kSmallFileBytes)
    return receive_small_file(store, part);
  if (const auto* sender = std::get_if<TokenId>(&part.owner); sender != nullptr && part.bytes.empty())
    return answer_empty_part(store, part, *sender);

  std::optional<StoredFile> file = store.read([&](Snapshot& db) { return find_file(db, part); });
  // A part that adds nothing still counts as a use.
  if (!file || !can_take(*file, part) || !has_more_for(*file, part)) {
    file = store.write([&](Transaction& db) {
      StoredFile current = file_for(db, part);
      update_file(db, current, wall_now());
      return current;
    });
  }
  while (file && has_more_for(*file, part)) file = append_part(store, file->id, part);
  return file ? reply_for(*file) : protocol::PartReply();
}

protocol::PartReply renew_upload(Store& store, const CompanyId& company, const TokenId& sender,
                                 std::string_view sha256) {
  return store.write([&](Transaction& db) -> protocol::PartReply {
    const auto upload = find_upload(db, company, sender, sha256);
    if (!upload) return {};
    update_file(db, *upload, wall_now());
    return reply_for(*upload);
  });
}

std::string next_piece(Store& store, const StoredFile& file, std::uint64_t& offset) {
  std::string piece = file.in_blob
                          ? read_file_piece(store.blobs(), file, offset)
                          : store.read([&](Snapshot& db) { return read_file_piece(db, file, offset); });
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
