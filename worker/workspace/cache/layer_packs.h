#pragma once

#include <filesystem>

#include "worker/workspace/cache/source.h"

namespace trimus::worker {

// Makes `objects` a new directory from which git can read the content of `tree`, the source's. It has nothing
// else: what a later layer replaced or deleted may be a password that its sender took out.
//
// Each layer's content is cut into a few dozen packs, which stay in the cache and are only linked here. So a
// changed file costs at most one small pack, written again without it.
void link_packs(const Source& source, const layer::Tree& tree, const std::filesystem::path& objects,
                const Checkpoint& checkpoint);

}  // namespace trimus::worker
