#include "shared/program/daemon.h"

#include <exception>

#include "shared/log/log.h"
#include "shared/log/log_subject.h"
#include "shared/program/command_line.h"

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
