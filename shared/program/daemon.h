#pragma once

#include <functional>

namespace trimus {

// Runs the body of a daemon within run_program. If the log is JSON, so is the error that ends it: a collector
// would drop any other line.
void run_daemon(const std::function<void()>& serve);

}  // namespace trimus
