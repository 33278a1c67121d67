#include "coordinator/backup/blob_copying.h"

#include <fmt/core.h>

#include "shared/crypto/sha256.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kBlobIdLength = 32;
constexpr std::size_t kBlobSizeLength = 20;

std::string remedy_for(const ListedBlob& blob) {
  const std::string company = " --company " + blob.file.company.str();
  if (!blob.tasks.empty()) {
    return "`trimus delete " + join(blob.tasks, " ") + company + "` removes it, with the tasks that hold it" +
           (blob.tasks.size() == ListedBlob::kMostTasks ? ", of which there may be more" : "");
  }
  if (blob.file.kind) return "no task holds it, so a running coordinator removes it by itself";
  return "`trimus upload remove " + blob.file.identity.sha256 + company + "` removes it";
}

void read_blob(Blobs& from, const ListedBlob& blob,
               const std::function<void(std::uint64_t, std::string_view)>& take) {
  const StoredFile& file = blob.file;
  Sha256 hash;
  std::uint64_t offset = 0;
  while (offset < file.received) {
    const std::string piece =
        from.read(file.id, offset, std::min<std::uint64_t>(protocol::kMaxPartBytes, file.received - offset));
    if (piece.empty()) break;
    hash.add(piece);
    take(offset, piece);
    offset += piece.size();
  }
  if (offset == file.received && (!file.complete || hash.finish_hex() == file.identity.sha256)) return;
  throw StoreError(fmt::format(
      "the store is damaged: the blob {}, which holds {} of the company {}, is {}; {}", file.id,
      file.kind ? "a run's " + std::string(to_string(*file.kind)) : "an upload", file.company.str(),
      offset < file.received ? "missing or cut short" : "changed", remedy_for(blob)));
}

std::string read_field(SealedReader& from, std::size_t length) {
  std::string field;
  while (field.size() < length) field += from.read(length - field.size());
  return field;
}

}  // namespace

std::uint64_t backed_up_size(std::span<const ListedBlob> blobs) {
  std::uint64_t size = 0;
  for (const ListedBlob& blob : blobs) size += kBlobIdLength + kBlobSizeLength + blob.file.received;
  return size;
}

void back_up_blob(Blobs& from, const ListedBlob& blob, SealedWriter& to) {
  const StoredFile& file = blob.file;
  if (file.id.size() != kBlobIdLength) throw StoreError("the store is damaged: a file has no proper id");
  to.write(fmt::format("{}{:0{}}", file.id, file.received, kBlobSizeLength));
  read_blob(from, blob, [&](std::uint64_t /*offset*/, std::string_view piece) { to.write(piece); });
}

void restore_blobs(SealedReader& from, Blobs& to) {
  while (!from.is_at_end()) {
    const std::string id = read_field(from, kBlobIdLength);
    const std::uint64_t size = std::stoull(read_field(from, kBlobSizeLength));
    for (std::uint64_t offset = 0; offset < size;) {
      const std::string_view piece = from.read(size - offset);
      to.append(id, offset, piece);
      offset += piece.size();
    }
    to.sync(id);
  }
}

void copy_blob(Blobs& from, const ListedBlob& blob, Blobs& to) {
  const StoredFile& file = blob.file;
  read_blob(from, blob, [&](std::uint64_t offset, std::string_view piece) {
    if (to.append(file.id, offset, piece))
      throw StoreError("the database has the blob " + file.id + " already");
  });
  to.sync(file.id);
}

}  // namespace trimus::coordinator
