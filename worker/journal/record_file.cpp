#include "worker/journal/record_file.h"

#include <fcntl.h>
#include <sodium/crypto_shorthash.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <stdexcept>
#include <string>

#include "shared/base/invalid_input.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"

namespace trimus::worker {
namespace {

constexpr std::string_view kFileHeader = "trimus-journal 1\n";
constexpr std::string_view kAnyVersionHeader = "trimus-journal ";

// A record is its checksum, then what that covers: kind, length and payload.
constexpr std::size_t kChecksumSize = crypto_shorthash_BYTES;
constexpr std::size_t kLengthAt = kChecksumSize + 1;
constexpr std::size_t kLengthSize = 4;
constexpr std::size_t kPayloadAt = kLengthAt + kLengthSize;
constexpr std::size_t kMaxRecord = kPayloadAt + RecordFile::kMaxPayload;
constexpr std::size_t kAllocationStep = std::size_t{128} * 1024;

// SipHash with a fixed key: it is here to notice a torn write, not a forger.
std::string checksum(std::string_view bytes) {
  static constexpr std::array<unsigned char, crypto_shorthash_KEYBYTES> kKey{};
  std::string sum(kChecksumSize, '\0');
  crypto_shorthash(reinterpret_cast<unsigned char*>(sum.data()),
                   reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), kKey.data());
  return sum;
}

std::string encode(std::uint8_t kind, std::string_view payload) {
  std::string record(kChecksumSize, '\0');
  record.reserve(kPayloadAt + payload.size());
  record += static_cast<char>(kind);
  for (std::size_t i = 0; i < kLengthSize; ++i) record += static_cast<char>(payload.size() >> (8 * i));
  record += payload;
  record.replace(0, kChecksumSize, checksum(std::string_view(record).substr(kChecksumSize)));
  return record;
}

// The record that `bytes` starts with, if all of it is there and undamaged.
std::optional<std::string_view> first_record(std::string_view bytes) {
  if (bytes.size() < kPayloadAt) return std::nullopt;
  std::size_t length = 0;
  for (std::size_t i = 0; i < kLengthSize; ++i) {
    length |= std::size_t{static_cast<unsigned char>(bytes[kLengthAt + i])} << (8 * i);
  }
  if (length > bytes.size() - kPayloadAt) return std::nullopt;
  const std::string_view record = bytes.substr(0, kPayloadAt + length);
  if (!record.starts_with(checksum(record.substr(kChecksumSize)))) return std::nullopt;
  return record;
}

}  // namespace

RecordFile::RecordFile(fs::path path, int flags) : path_(std::move(path)), fd_(open_file(path_, flags)) {}

RecordFile RecordFile::create(const fs::path& path) {
  RecordFile file(path, O_RDWR | O_CREAT | O_EXCL);
  file.keep_room_after(kFileHeader.size());
  file.write_at_end(kFileHeader);
  return file;
}

RecordFile RecordFile::recover(const fs::path& path, const Visitor& visit) {
  RecordFile file(path, O_RDWR);
  const std::string header = file.read_at(0, kFileHeader.size());
  if (header == kFileHeader) {
    file.size_ = file.scan(begin_position(), fs::file_size(path), visit);
  } else if (header.starts_with(kAnyVersionHeader) && !kFileHeader.starts_with(header)) {
    throw InvalidInput("it was written by a newer trimus-worker, which can still report it");
  } else {
    file.write_at_end(kFileHeader);
  }
  checked(::ftruncate(file.fd_.get(), static_cast<off_t>(file.size_)), "truncate", path.native());
  return file;
}

std::uint64_t RecordFile::begin_position() { return kFileHeader.size(); }

void RecordFile::append(std::uint8_t kind, std::string_view payload) {
  keep_room_after(size_ + kPayloadAt + payload.size());
  append_last(kind, payload);
}

void RecordFile::append_last(std::uint8_t kind, std::string_view payload) {
  if (payload.size() > kMaxPayload) throw std::length_error("a journal record is too large");
  write_at_end(encode(kind, payload));
}

void RecordFile::sync() const { checked(::fdatasync(fd_.get()), "sync", path_.native()); }

std::uint64_t RecordFile::scan(std::uint64_t from, std::uint64_t to, const Visitor& visit) const {
  while (from < to) {
    const std::string window = read_at(from, std::min<std::uint64_t>(to - from, kMaxRecord));
    std::string_view rest = window;
    while (const auto record = first_record(rest)) {
      if (!visit(static_cast<std::uint8_t>((*record)[kChecksumSize]), record->substr(kPayloadAt)))
        return from;
      from += record->size();
      rest.remove_prefix(record->size());
    }
    if (rest.size() == window.size()) break;  // Any whole record would have fitted.
  }
  return from;
}

void RecordFile::keep_room_after(std::uint64_t end) {
  if (end + kMaxRecord <= allocated_) return;
  const std::uint64_t wanted = end + kMaxRecord + kAllocationStep;
  const long result = TEMP_FAILURE_RETRY(::fallocate(
      fd_.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(size_), static_cast<off_t>(wanted - size_)));
  // Any other failure means that this file system cannot, and the write will tell whether it has room.
  if (result < 0 && (errno == ENOSPC || errno == EDQUOT)) throw_errno("write", path_.native());
  allocated_ = wanted;
}

void RecordFile::write_at_end(std::string_view bytes) {
  // `size_` moves only once all is written, so the next write covers what a failed one left.
  std::uint64_t position = size_;
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(fd_.get(), bytes.data(), bytes.size(), static_cast<off_t>(position));
    if (written < 0 && errno == EINTR) continue;
    const auto count = static_cast<std::size_t>(checked(written, "write", path_.native()));
    bytes.remove_prefix(count);
    position += count;
  }
  size_ = position;
}

std::string RecordFile::read_at(std::uint64_t position, std::uint64_t size) const {
  std::string bytes(size, '\0');
  std::size_t filled = 0;
  while (filled < size) {
    const ssize_t count =
        ::pread(fd_.get(), &bytes[filled], size - filled, static_cast<off_t>(position + filled));
    if (count == 0) break;
    if (count < 0 && errno == EINTR) continue;
    filled += static_cast<std::size_t>(checked(count, "read", path_.native()));
  }
  bytes.resize(filled);
  return bytes;
}

}  // namespace trimus::worker
