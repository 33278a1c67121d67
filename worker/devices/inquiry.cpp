#include "worker/devices/inquiry.h"

#include <future>
#include <stdexcept>
#include <thread>

namespace trimus::worker {

CommandResult inquire(Command command, std::chrono::seconds limit) {
  constexpr std::chrono::seconds kTimeToDie{1};
  const std::string program = command.argv.front();
  const Deadline deadline = Clock::now() + limit;
  std::packaged_task<CommandResult()> task(
      [command = std::move(command), deadline] { return run_command(command, deadline); });
  std::future<CommandResult> result = task.get_future();
  std::thread waiter(std::move(task));
  if (result.wait_until(deadline + kTimeToDie) != std::future_status::ready) {
    // The program will not die, so the thread stays behind to reap it. It borrows nothing.
    waiter.detach();
    throw std::runtime_error(program + " did not finish in time");
  }
  waiter.join();
  return result.get();
}

}  // namespace trimus::worker
