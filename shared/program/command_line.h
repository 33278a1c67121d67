#pragma once

#include <functional>
#include <string>
#include <vector>

#include "shared/program/settings_table.h"

namespace CLI {
class App;
}

namespace trimus {

// The shared body of each program's main(). `define` adds subcommands whose callbacks do the work. An
// exception is printed as "NAME: message" and gives status 1; a usage error gives 2, and names the nearest
// subcommand or flag. A callback that wants another status throws ExitWith. `settings` are for the
// reference.
int run_program(const std::string& name, const std::string& description, int argc, char** argv,
                const std::function<void(CLI::App&)>& define, const std::vector<SettingInfo>& settings = {});

// Runs the body of a daemon within run_program. If the log is JSON, so is the error that ends it: a collector
// would drop any other line.
void run_daemon(const std::function<void()>& serve);

// Adds an option for each of these settings that has a flag. What is typed goes into `flags`.
void add_flags(CLI::App& command, const std::vector<SettingInfo>& settings, Flags& flags);

struct ExitWith {
  int status;
};

}  // namespace trimus
