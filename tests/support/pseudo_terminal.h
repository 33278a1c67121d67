#pragma once

#include <fcntl.h>

#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "shared/os/child_process.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "tests/support/expectations.h"

namespace trimus::test {

// A real terminal, with the test as its screen and keyboard.
class PseudoTerminal {
 public:
  PseudoTerminal() {
    std::array<char, 64> name{};
    if (::unlockpt(screen_.get()) != 0 || ::ptsname_r(screen_.get(), name.data(), name.size()) != 0)
      throw std::runtime_error("cannot open a pseudo-terminal");
    terminal_ = open_file(name.data(), O_RDWR | O_NOCTTY);
  }

  // Makes it the command's controlling terminal, and its stdin, stdout and stderr.
  Command attach(Command command) const {
    command.argv.insert(command.argv.begin(), {"setsid", "--ctty"});
    command.descriptors = {{0, terminal_.get()}, {1, terminal_.get()}, {2, terminal_.get()}};
    return command;
  }

  void type(std::string_view keys) const { write_all(screen_.get(), keys); }

  // All that has been written to it so far.
  const std::string& shown() {
    std::array<char, 4096> buffer{};
    while (const std::size_t count = read_some(screen_.get(), buffer).value_or(0))
      shown_.append(buffer.data(), count);
    return shown_;
  }

  [[nodiscard]] bool await(std::string_view text) {
    return eventually([&] { return shown().find(text) != std::string::npos; });
  }

  // Reads meanwhile, so that the program is not held up. Returns its status.
  int await_end(ChildProcess& program) {
    const auto has_ended = [&] {
      shown();
      return program.wait_until(Deadline::min()).has_value();
    };
    if (!eventually(has_ended))
      throw std::runtime_error("the program on the terminal does not end: " + shown_);
    return program.wait();
  }

 private:
  UniqueFd screen_ = open_file("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK);
  UniqueFd terminal_;
  std::string shown_;
};

}  // namespace trimus::test
