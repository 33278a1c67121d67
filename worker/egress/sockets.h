#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "shared/net/ip_address.h"
#include "shared/os/io.h"

// Calls on non-blocking sockets. Errors are std::system_error.
namespace trimus::worker {

int read_option(int socket, int option);
void enable_option(int socket, int level, int option);
// As large as the host lets this process make it, up to `bytes`.
void size_receive_queue(int socket, int bytes);
// Makes the kernel ask now and then whether the other end still exists. If it does not, the socket has an
// error.
void probe_when_idle(int socket, std::chrono::seconds interval);

// Neither call reads, so the answer holds even while bytes are waiting.
bool peer_has_ended(int socket);
bool has_error(int socket);

// Binds an unbound socket and makes it non-blocking. A stream socket also starts to listen.
void serve_on(int socket, const SocketAddress& address);
// The same with a new IPv4 socket, SOCK_STREAM or SOCK_DGRAM, in the calling thread's network namespace.
UniqueFd serving_socket(int type, const SocketAddress& address);

// The socket becomes writable when the attempt is over; finish_connecting then throws if it failed.
UniqueFd start_connecting(const SocketAddress& address);
void finish_connecting(int socket);

SocketAddress local_address(int socket);
// Of every interface.
std::vector<IpAddress> host_addresses();

// A view of `buffer`, empty at the end of the stream. Nothing if there is no data now.
std::optional<std::string_view> receive(int socket, std::span<char> buffer);

// Sends what fits now, and returns the rest.
std::string_view send_some(int socket, std::string_view bytes);

// Moves bytes from one socket to another without copying them. Its one pipe serves every connection, and
// holds nothing between calls. The calling thread must block or ignore SIGPIPE.
class Splicer {
 public:
  Splicer();

  // Takes at most what would fill `buffer`, and returns the part that `to` did not accept, as a view of that.
  // Nothing if it took nothing, and then receive() has to be called: it sees the stream's end, and steps over
  // TCP's urgent byte, which stops a splice for good.
  std::optional<std::string_view> pass(int from, int to, std::span<char> buffer);

 private:
  std::optional<Pipe> pipe_;
};

// Makes closing the socket discard what is unsent and reset the peer.
void reset_on_close(int socket) noexcept;

}  // namespace trimus::worker
