#pragma once

#include "worker/programs/base/descriptor.h"

namespace trimus::worker {

const CliDescriptor& claude_descriptor();
const Dialect& claude_dialect();

}  // namespace trimus::worker
