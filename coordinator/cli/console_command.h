#pragma once

#include "coordinator/cli/api.h"
#include "coordinator/cli/subcommand.h"

namespace trimus::cli {

// A one-time link that signs in with the profile's token, as the API describes it.
Json request_console_link(Api& api);

void add_console_command(const Subcommand& root);

}  // namespace trimus::cli
