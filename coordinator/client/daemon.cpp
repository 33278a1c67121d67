#include "coordinator/client/daemon.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "coordinator/client/terminal.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;

// Followed by the parent's pid, the program and its arguments.
constexpr std::string_view kChildFlag = "--as-child-of";

ChildProcess start(const std::vector<std::string>& argv, const Environment& environment, const fs::path& log,
                   const UniqueFd& output) {
  const fs::path self = own_executable();
  const fs::path program = self.parent_path() / argv.front();
  if (!fs::exists(program)) {
    throw std::runtime_error(program.string() + " is missing. Install the three programs in one directory");
  }
  const UniqueFd errors = open_file(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
  // In a session of its own, so that Ctrl-C reaches only the parent, which stops the two in order.
  Command command{.argv = {self, std::string(kChildFlag), std::to_string(::getpid()), program},
                  .environment = environment,
                  .descriptors = {{STDOUT_FILENO, output.get()}, {STDERR_FILENO, errors.get()}},
                  .new_session = true};
  command.argv.insert(command.argv.end(), argv.begin() + 1, argv.end());
  return ChildProcess(command);
}

}  // namespace

Daemon::Daemon(const std::vector<std::string>& argv, const Environment& environment, fs::path log)
    : name_(argv.front()),
      log_(std::move(log)),
      output_(make_pipe()),
      process_(start(argv, environment, log_, output_.write)) {
  output_.write.reset();
}

std::optional<std::string> Daemon::await_line(std::string_view prefix, int interrupt_fd) {
  const Deadline deadline = Clock::now() + 2min;
  std::string text;
  for (;;) {
    const std::optional<int> ready =
        wait_readable({interrupt_fd, output_.read.get(), process_.ended_fd()}, deadline);
    if (!ready) fail("did not start within two minutes");
    if (ready == interrupt_fd) return std::nullopt;

    std::array<char, 4096> buffer{};
    const std::size_t size = ready == output_.read.get() ? read_some(*ready, buffer).value_or(0) : 0;
    if (size == 0) {
      process_.wait_until(deadline);  // For its last words.
      fail("could not start");
    }
    text.append(buffer.data(), size);
    for (std::size_t end = 0; (end = text.find('\n')) != std::string::npos; text.erase(0, end + 1)) {
      if (text.starts_with(prefix)) return text.substr(prefix.size(), end - prefix.size());
    }
  }
}

void Daemon::fail(std::string_view what) const {
  constexpr std::size_t kTailBytes = 2048;
  const UniqueFd file = open_file(log_, O_RDONLY);
  const bool cut = ::lseek(file.get(), -static_cast<off_t>(kTailBytes), SEEK_END) > 0;
  std::string tail(kTailBytes, '\0');
  tail.resize(read_some(file.get(), tail).value_or(0));
  if (cut) tail.erase(0, tail.find('\n'));
  for (const std::string& line : split(tail, '\n')) {
    if (!line.empty()) say(line);
  }
  throw std::runtime_error(name_ + " " + std::string(what) + ". Its log is " + log_.string());
}

void become_daemon_if_asked(std::span<char*> words) {
  if (words.size() < 4 || words[1] != kChildFlag) return;
  // SIGKILL, because a worker would answer SIGTERM by waiting for its runs. Both programs recover from it.
  // The parent may have died before the request was made, hence the second check.
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && std::to_string(::getppid()) == words[2]) {
    ::execv(words[3], &words[3]);
  }
  std::perror(words[3]);
  std::_Exit(127);
}

}  // namespace trimus::cli
