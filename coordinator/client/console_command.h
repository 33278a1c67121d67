#pragma once

#include "coordinator/client/api.h"
#include "coordinator/client/subcommand.h"

namespace trimus::cli {

// A one-time link that signs in with the profile's token, as the API describes it.
Json request_console_link(Api& api);

void add_console_command(const Subcommand& root);

}  // namespace trimus::cli
