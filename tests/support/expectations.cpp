#include "tests/support/expectations.h"

#include <algorithm>
#include <thread>

#include "shared/base/invalid_input.h"
#include "shared/time/clock.h"

namespace trimus::test {

using namespace std::chrono_literals;

bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit) {
  const Deadline deadline = Clock::now() + limit;
  for (auto pause = 1ms; !condition(); pause = std::min(pause * 2, 100ms)) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

std::string complaint_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InvalidInput& error) {
    return error.what();
  }
  return "(accepted)";
}

}  // namespace trimus::test
