#pragma once

#include <cerrno>
#include <string>

#include "worker/doctor/wire/wire.h"

// What the probe can try. Each takes a request's arguments and gives its findings, or throws Failed. None
// judges anything, and each stops at a bound that its caller gives.
namespace trimus::worker::probe {

struct Failed {
  int error;
};

template <class Result>
Result must(Result result) {
  if (result < 0) throw Failed{errno};
  return result;
}

// To the end of input, or 1 MiB.
std::string read_to_end(int fd);

// files.cpp
Words read_file(const Words& path);
Words identify(const Words& path);          // Its device and inode.
Words create(const Words& path);            // It is removed when the probe ends.
Words is_writable(const Words& path_name);  // Makes and removes NAME in it. Fails with EROFS if it is not.
Words fill(const Words& path_bytes);        // How many bytes a new file took, and the errno that stopped it.
void remove_created();

// processes.cpp
Words list_environment(const Words& none);
Words find_process(const Words& argument);  // Fails with ESRCH unless some visible process has it.
Words make_user_namespace(const Words& none);
Words spawn(const Words& count);     // How many children it had at once, and the errno that stopped it.
Words allocate(const Words& bytes);  // How many bytes a child held, and the signal that ended it.

// network.cpp
Words list_addresses(const Words& none);            // IPv4, but for the loopback device's.
Words exchange(const Words& address_port_bytes);    // One datagram each way.
Words call(const Words& address_port_bytes_wait);   // All that the server says. Waits WAIT ms to connect.
Words answer_calls(const Words& address_greeting);  // The port, served until the probe ends.

}  // namespace trimus::worker::probe
