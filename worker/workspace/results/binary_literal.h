#pragma once

#include "worker/workspace/results/content_source.h"

namespace trimus::worker {

// Writes a file as one hunk of a "GIT binary patch": deflated, in lines of base 85. One that has no content
// counts as empty.
void write_binary_literal(ContentSource& content, const layer::Entry& file, const layer::Sink& out);

}  // namespace trimus::worker
