// Doctor's hands inside a run. It is linked statically, so it works in any root, and ends with its stdin.

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <string_view>

#include "worker/doctor/probe/actions.h"

namespace trimus::worker::probe {
namespace {

// Ends a probe whose doctor was killed, even where its stdin stays open.
constexpr unsigned kLifetimeSeconds = 600;

struct Action {
  std::string_view name;
  std::size_t arguments;
  Words (*perform)(const Words&);
};

constexpr Action kActions[] = {
    {"read", 1, read_file},
    {"identify", 1, identify},
    {"create", 1, create},
    {"is_writable", 2, is_writable},
    {"fill", 2, fill},
    {"environment", 0, list_environment},
    {"find_process", 1, find_process},
    {"user_namespace", 0, make_user_namespace},
    {"spawn", 1, spawn},
    {"allocate", 1, allocate},
    {"addresses", 0, list_addresses},
    {"exchange", 3, exchange},
    {"call", 4, call},
    {"answer_calls", 2, answer_calls},
};

Words reply_to(const Words& request) {
  for (const Action& action : kActions) {
    if (request.size() != action.arguments + 1 || request.front() != action.name) continue;
    try {
      Words reply = action.perform({request.begin() + 1, request.end()});
      reply.insert(reply.begin(), "0");
      return reply;
    } catch (const Failed& failure) {
      return {std::to_string(failure.error)};
    }
  }
  return {std::to_string(ENOSYS)};
}

void serve() {
  std::string received;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = ::read(STDIN_FILENO, buffer.data(), buffer.size())) > 0;) {
    received.append(buffer.data(), static_cast<std::size_t>(size));
    while (const auto request = take_message(received)) {
      const std::string reply = encode(reply_to(*request));
      if (std::fwrite(reply.data(), reply.size(), 1, stdout) != 1 || std::fflush(stdout) != 0) return;
    }
  }
}

}  // namespace
}  // namespace trimus::worker::probe

int main() {
  namespace probe = trimus::worker::probe;
  std::signal(SIGPIPE, SIG_IGN);
  ::alarm(probe::kLifetimeSeconds);
  probe::serve();
  probe::remove_created();
}
