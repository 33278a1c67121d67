#include "shared/daemon.h"

#include <exception>

#include "shared/command_line.h"
#include "shared/log.h"
#include "shared/log_subject.h"

namespace trimus {

void run_daemon(const std::function<void()>& serve) {
  try {
    serve();
  } catch (const std::exception& error) {
    if (!log::is_json()) throw;
    log::error("{}", error.what());
    throw ExitWith{1};
  }
}

}  // namespace trimus
