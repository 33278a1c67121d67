#include "worker/isolation/init/protocol/channel.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace trimus::worker::detail {
namespace {

constexpr std::size_t kMaxDescriptors = 4;

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

}  // namespace

bool send_bytes(int channel, const void* bytes, std::size_t size, std::initializer_list<int> descriptors) {
  if (descriptors.size() > kMaxDescriptors) return false;
  iovec data{.iov_base = const_cast<void*>(bytes), .iov_len = size};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  ControlBuffer control;
  if (const std::size_t length = descriptors.size() * sizeof(int); length > 0) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(length);
    const cmsghdr header{.cmsg_len = CMSG_LEN(length), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(control.bytes.data(), &header, sizeof header);
    std::memcpy(control.bytes.data() + CMSG_LEN(0), descriptors.begin(), length);
  }
  return ::sendmsg(channel, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == static_cast<ssize_t>(size);
}

bool receive_bytes(int channel, void* bytes, std::size_t size, std::vector<UniqueFd>& descriptors) {
  iovec data{.iov_base = bytes, .iov_len = size};
  ControlBuffer control;
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  const ssize_t received = TEMP_FAILURE_RETRY(::recvmsg(channel, &message, MSG_CMSG_CLOEXEC));
  if (received < 0) return false;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    for (std::size_t at = CMSG_LEN(0); at < header->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, control.bytes.data() + at, sizeof fd);
      descriptors.emplace_back(fd);
    }
  }
  return received == static_cast<ssize_t>(size) && (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) == 0;
}

}  // namespace trimus::worker::detail
