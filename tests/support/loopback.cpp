#include "tests/support/loopback.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "shared/os/system_error.h"

namespace trimus::test {
namespace {

UniqueFd tcp_socket() {
  return UniqueFd(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
}

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

UniqueFd connect_to_loopback(std::uint16_t port) {
  UniqueFd socket = tcp_socket();
  const sockaddr_in address = loopback(port);
  checked(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
  return socket;
}

LoopbackPort::LoopbackPort() : socket(tcp_socket()) {
  sockaddr_in address = loopback(0);
  socklen_t length = sizeof address;
  checked(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), length), "bind a port");
  checked(::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &length), "read the port");
  port = ntohs(address.sin_port);
}

LoopbackPort LoopbackPort::listening() {
  LoopbackPort bound;
  checked(::listen(bound.socket.get(), 1), "listen");
  return bound;
}

}  // namespace trimus::test
