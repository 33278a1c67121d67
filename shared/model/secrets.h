#pragma once

#include <set>
#include <string>
#include <string_view>

#include "shared/model/adapter.h"
#include "shared/os/environment.h"

namespace trimus {

// A secret is named as the variable that carries it, in capitals. Throws InvalidInput.
std::string parse_secret_name(std::string_view text);

// The values that go with one run. They are never written to a worker's disk in the clear.
struct RunSecrets {
  Environment for_run;                     // They become its variables.
  Environment for_worker;                  // Provider keys and git credentials, which never enter the run.
  std::set<std::string> allowed_in_files;  // Those that a patch or an artifact may carry out.
};

}  // namespace trimus
