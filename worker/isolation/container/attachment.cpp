#include "worker/isolation/container/attachment.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kLongestComplaint = 2 * kKiB;
constexpr std::size_t kMostBuffered = 4 * kMiB;

struct EngineHeader {
  std::uint8_t stream = 0;
  std::array<std::uint8_t, 3> unused{};
  std::uint32_t big_endian_size = 0;
};

template <class Header>
std::optional<Header> header_of(const std::string& bytes) {
  if (bytes.size() < sizeof(Header)) return std::nullopt;
  Header header;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header;
}

}  // namespace

void Attachment::send(init::FrameKind kind, std::string_view payload) {
  const init::FrameHeader header{kind, static_cast<std::uint32_t>(payload.size())};
  std::string frame(reinterpret_cast<const char*>(&header), sizeof header);
  const std::lock_guard lock(sending_);
  for (std::string_view rest = frame.append(payload); !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::send(fd(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (count < 0) {
      ::shutdown(fd(), SHUT_WR);  // No frame can follow half of one.
      return;
    }
    rest.remove_prefix(static_cast<std::size_t>(count));
  }
}

bool Attachment::receive() {
  std::array<char, 64 * kKiB> buffer{};
  const ssize_t count = TEMP_FAILURE_RETRY(::read(fd(), buffer.data(), buffer.size()));
  if (count <= 0) return false;
  engine_bytes_.append(buffer.data(), static_cast<std::size_t>(count));
  while (const auto header = header_of<EngineHeader>(engine_bytes_)) {
    const std::size_t size = ntohl(header->big_endian_size);
    if (engine_bytes_.size() < sizeof *header + size) break;
    (header->stream == STDOUT_FILENO ? init_bytes_ : complaints_).append(engine_bytes_, sizeof *header, size);
    engine_bytes_.erase(0, sizeof *header + size);
  }
  if (complaints_.size() > kLongestComplaint) complaints_.resize(kLongestComplaint);
  return engine_bytes_.size() + init_bytes_.size() < kMostBuffered;
}

std::optional<Attachment::Frame> Attachment::next() {
  const auto header = header_of<init::FrameHeader>(init_bytes_);
  if (!header || init_bytes_.size() < sizeof *header + header->size) return std::nullopt;
  Frame frame{header->kind, init_bytes_.substr(sizeof *header, header->size)};
  init_bytes_.erase(0, sizeof *header + header->size);
  return frame;
}

std::string Attachment::complaints() const { return printable(join(split(trim(complaints_), '\n'), "; ")); }

}  // namespace trimus::worker
