#pragma once

#include "worker/programs/base/descriptor.h"

namespace trimus::worker {

const CliDescriptor& codex_descriptor();
const Dialect& codex_dialect();

}  // namespace trimus::worker
