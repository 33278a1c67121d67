#include "shared/program/service_manager.h"

#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <stdexcept>

#include "shared/log/log.h"
#include "shared/os/system_error.h"
#include "shared/os/unique_fd.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

// systemd ignores a message of more than 4 KiB, and escaping can make four bytes of one.
constexpr std::size_t kMaxStatus = 1000;

// From systemd.exec(5). PATH, HOME, LANG and the like describe the account, so they stay.
constexpr auto kServiceVariables = std::to_array<std::string_view>({"CACHE_DIRECTORY",
                                                                    "CONFIGURATION_DIRECTORY",
                                                                    "CREDENTIALS_DIRECTORY",
                                                                    "FDSTORE",
                                                                    "INVOCATION_ID",
                                                                    "JOURNAL_STREAM",
                                                                    "LISTEN_FDNAMES",
                                                                    "LISTEN_FDS",
                                                                    "LISTEN_PID",
                                                                    "LISTEN_PIDFDID",
                                                                    "LOGS_DIRECTORY",
                                                                    "LOG_NAMESPACE",
                                                                    "MAINPID",
                                                                    "MAINPIDFDID",
                                                                    "MANAGERPID",
                                                                    "MANAGERPIDFDID",
                                                                    "MEMORY_PRESSURE_WATCH",
                                                                    "MEMORY_PRESSURE_WRITE",
                                                                    "NOTIFY_SOCKET",
                                                                    "PIDFILE",
                                                                    "RUNTIME_DIRECTORY",
                                                                    "STATE_DIRECTORY",
                                                                    "SYSTEMD_EXEC_PID",
                                                                    "WATCHDOG_PID",
                                                                    "WATCHDOG_USEC"});

void send_datagram(const std::string& name, std::string_view message) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (!(name.starts_with('/') || name.starts_with('@')) || name.size() >= sizeof address.sun_path)
    throw std::runtime_error("it is neither the absolute path nor the @name of a Unix socket");
  name.copy(address.sun_path, name.size());
  if (name.starts_with('@')) address.sun_path[0] = '\0';
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());

  const UniqueFd socket(checked(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket"));
  const timeval patience{.tv_sec = 1};
  checked(::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience), "set a timeout");
  while (::sendto(socket.get(), message.data(), message.size(), MSG_NOSIGNAL,
                  reinterpret_cast<const sockaddr*>(&address), length) < 0) {
    if (errno != EINTR) throw_errno("notify the service manager");
  }
}

}  // namespace

ServiceManager::ServiceManager(const Environment& environment)
    : socket_(variable(environment, "NOTIFY_SOCKET").value_or("")) {}

void ServiceManager::send(std::string_view assignments, std::string_view status) const {
  if (socket_.empty()) return;
  try {
    // A line break in the status would begin an assignment of its own.
    const std::string line = printable(status.substr(0, kMaxStatus));
    send_datagram(socket_, fmt::format("{}STATUS={}\n", assignments, line));
  } catch (const std::exception& error) {
    log::warn("NOTIFY_SOCKET is {}: {}", quote(socket_), error.what());
  }
}

Environment without_service_variables(Environment environment) {
  std::erase_if(environment, [](const auto& entry) {
    return std::ranges::find(kServiceVariables, entry.first) != kServiceVariables.end();
  });
  return environment;
}

}  // namespace trimus
