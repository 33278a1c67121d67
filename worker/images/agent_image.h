#pragma once

#include "shared/model/adapter.h"
#include "worker/images/image_sandbox.h"
#include "worker/programs/installation.h"

namespace trimus::worker {

// Readies an image for an agent: leaves out the variables that are the worker's to set, and starts the CLI on
// it, once for each image and installation. `launch` gives the limits, and takes the notices. Throws
// RunRefused with the cause if the CLI cannot run there.
void ready_for_agent(ImageSandbox& sandbox, AgentCli cli, const Installation& installation, Launch launch);

}  // namespace trimus::worker
