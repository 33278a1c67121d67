#include "tests/faults/sweeper.h"

#include <unistd.h>

#include <climits>
#include <stdexcept>

#include "shared/os/environment.h"
#include "tests/support/background_process.h"

namespace trimus::faults {

std::filesystem::path harness_program(const std::string& name) {
  return (own_executable().parent_path() / "../faults" / name).lexically_normal();
}

Sweeper::Sweeper() : Sweeper(make_pipe(), make_pipe()) {}

Sweeper::Sweeper(Pipe orders, Pipe answer)
    : orders_(std::move(orders.write)),
      process_({.argv = {harness_program("fault-sweeper")},
                .environment = test::bare_environment(),
                .descriptors = {{STDIN_FILENO, orders.read.get()},
                                {STDOUT_FILENO, answer.write.get()},
                                {STDERR_FILENO, STDERR_FILENO}},
                .new_session = true}) {
  answer.write.reset();
  directory_ = read_all(answer.read.get(), PATH_MAX, "the sweeper's directory");
  if (directory_.empty()) throw std::runtime_error("the sweeper made no directory");
}

Sweeper::~Sweeper() {
  orders_.reset();
  process_.wait();
}

void Sweeper::watch_worker(const std::string& id, bool uses_docker) const {
  write_all(orders_.get(), id + (uses_docker ? " docker\n" : " native\n"));
}

}  // namespace trimus::faults
