#include "worker/workspace/cache/pack.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/units.h"

namespace trimus::worker {
namespace {

constexpr const char* kUnfinishedPack = "tmp_pack";
constexpr std::size_t kLargestStoredBlock = 0xFFFF;

const Bytef* as_zlib(std::string_view bytes) { return reinterpret_cast<const Bytef*>(bytes.data()); }

std::string stored_block_header(std::size_t size, bool is_last) {
  return {is_last ? '\1' : '\0', static_cast<char>(size), static_cast<char>(size >> 8U),
          static_cast<char>(~size), static_cast<char>(~size >> 8U)};
}

UniqueFd create_pack_in(const fs::path& directory) {
  make_readable_directory(directory.parent_path());
  make_readable_directory(directory);
  return create_readable_file(directory / kUnfinishedPack);
}

}  // namespace

void append_number(std::string& bytes, std::uint64_t number, int size) {
  for (int shift = 8 * (size - 1); shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
}

UniqueFd create_readable_file(const fs::path& path) {
  UniqueFd file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  checked(::fchmod(file.get(), 0644), "set the mode of", path.native());
  return file;
}

void make_readable_directory(const fs::path& path) {
  if (fs::create_directory(path)) checked(::chmod(path.c_str(), 0755), "set the mode of", path.native());
}

PackWriter::PackWriter(const fs::path& objects, layer::Hash hash, std::size_t count)
    : directory_(objects / "pack"),
      hash_(hash),
      file_(create_pack_in(directory_)),
      digest_(hash),
      pending_("PACK") {
  append_number(pending_, 2);
  append_number(pending_, count);
  size_ = pending_.size();
  objects_.reserve(count);
}

void PackWriter::add(Type type, const layer::ObjectId& id, std::string_view content) {
  add(type, id, content.size(), [&](const layer::Sink& take) { take(content); });
}

void PackWriter::add(Type type, const layer::ObjectId& id, std::uint64_t size,
                     const std::function<void(const layer::Sink&)>& read) {
  objects_.push_back({id, size_});
  std::string header(1, static_cast<char>((static_cast<unsigned>(type) << 4U) | (size & 15U)));
  for (std::uint64_t rest = size >> 4U; rest > 0; rest >>= 7U) {
    header.back() = static_cast<char>(header.back() | 0x80);
    header += static_cast<char>(rest & 0x7FU);
  }
  // A zlib stream of stored blocks. Going through deflate() would copy each byte twice more.
  put(header + "\x78\x01");
  uLong adler = 1;
  read([&](std::string_view bytes) {
    adler = ::adler32_z(adler, as_zlib(bytes), bytes.size());
    for (std::size_t at = 0; at < bytes.size(); at += kLargestStoredBlock) {
      const std::string_view block = bytes.substr(at, kLargestStoredBlock);
      put(stored_block_header(block.size(), false));
      put(block);
    }
  });
  std::string end = stored_block_header(0, true);
  append_number(end, adler);
  put(end);
}

void PackWriter::put(std::string_view bytes) {
  std::uint32_t& checksum = objects_.back().checksum;
  checksum = static_cast<std::uint32_t>(::crc32_z(checksum, as_zlib(bytes), bytes.size()));
  size_ += bytes.size();
  pending_ += bytes;
  if (pending_.size() >= 256 * kKiB) flush();
}

void PackWriter::flush() {
  digest_.add(pending_);
  write_all(file_.get(), pending_);
  pending_.clear();
}

void PackWriter::finish() {
  constexpr std::uint64_t kFarOffset = std::uint64_t{1} << 31U;
  flush();
  const layer::ObjectId name = digest_.finish();
  write_all(file_.get(), name.raw());

  std::ranges::sort(objects_, {}, &Object::id);
  std::string index = "\377tOc";
  append_number(index, 2);
  std::size_t below = 0;
  for (unsigned first_byte = 0; first_byte < 256; ++first_byte) {
    while (below < objects_.size() && static_cast<unsigned char>(objects_[below].id.raw()[0]) == first_byte)
      ++below;
    append_number(index, below);
  }
  for (const Object& object : objects_) index += object.id.raw();
  for (const Object& object : objects_) append_number(index, object.checksum);
  std::string far_offsets;
  for (const Object& object : objects_) {
    append_number(index, object.offset < kFarOffset ? object.offset : kFarOffset + far_offsets.size() / 8);
    if (object.offset >= kFarOffset) append_number(far_offsets, object.offset, 8);
  }
  index.append(far_offsets).append(name.raw());
  layer::Digest digest(hash_);
  digest.add(index);
  index += digest.finish().raw();

  const std::string stem = directory_ / ("pack-" + name.hex());
  fs::rename(directory_ / kUnfinishedPack, stem + ".pack");
  write_all(create_readable_file(stem + ".idx").get(), index);
}

}  // namespace trimus::worker
