#pragma once

#include <string>

#include "tests/support/background_process.h"
#include "tests/support/machine.h"

#define SKIP_UNLESS_SCHEMATHESIS()                                                             \
  SKIP_UNLESS(std::filesystem::exists(::trimus::test::source_file("build/schemathesis/pins")), \
              "needs schemathesis: run install/dependencies.sh test")

namespace trimus::test {

// Runs a script of this folder with the pinned schemathesis, which brings a YAML reader and a validator.
inline Command openapi_script(const std::string& name) {
  Command command{
      .argv = {source_file("build/schemathesis/bin/python"), "-B", source_file("tests/openapi/" + name)},
      .environment = bare_environment()};
  command.environment["PYTHONHASHSEED"] = "0";  // Or the order of sets would undo a seed.
  return command;
}

}  // namespace trimus::test
