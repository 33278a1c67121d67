#include "shared/protocol/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <nlohmann/json.hpp>

#include "shared/crypto/sha256.h"
#include "shared/os/system_error.h"
#include "shared/text/enum_names.h"

namespace trimus {
namespace {

constexpr EnumNames<FileKind, 3> kKinds{
    "kind of file",
    {{{FileKind::patch, "patch"}, {FileKind::artifacts, "artifacts"}, {FileKind::changes, "changes"}}}};

}  // namespace

std::string_view to_string(FileKind kind) { return kKinds.name_of(kind); }
FileKind parse_file_kind(std::string_view text) { return kKinds.parse(text); }

namespace protocol {

FileIdentity FileIdentity::of(int fd) {
  Sha256 hash;
  std::uint64_t size = 0;
  // Small enough to stay in the processor's cache between reading and hashing.
  std::string buffer(std::size_t{128} << 10U, '\0');
  while (const auto count = static_cast<std::size_t>(
             checked(TEMP_FAILURE_RETRY(::pread(fd, buffer.data(), buffer.size(), static_cast<off_t>(size))),
                     "read a file to send"))) {
    hash.add({buffer.data(), count});
    size += count;
  }
  return {.sha256 = hash.finish_hex(), .size = size};
}

PartReply PartReply::read(const Field& object) {
  return {.received = object.at("received").count(), .complete = object.at("complete").boolean()};
}

Json PartReply::to_json() const { return {{"received", received}, {"complete", complete}}; }

std::string read_part(int fd, std::uint64_t offset) {
  struct stat status{};
  checked(::fstat(fd, &status), "examine a file to send");
  const auto end = static_cast<std::uint64_t>(status.st_size);
  std::string part(offset < end ? std::min<std::uint64_t>(end - offset, kMaxPartBytes) : 0, '\0');
  const auto count = TEMP_FAILURE_RETRY(::pread(fd, part.data(), part.size(), static_cast<off_t>(offset)));
  part.resize(static_cast<std::size_t>(checked(count, "read a file to send")));
  return part;
}

}  // namespace protocol
}  // namespace trimus
