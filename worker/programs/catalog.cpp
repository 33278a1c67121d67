#include "worker/programs/catalog.h"

#include <stdexcept>

#include "worker/programs/claude/claude.h"
#include "worker/programs/codex/codex.h"

namespace trimus::worker {

const CliDescriptor& descriptor_of(AgentCli cli) {
  for (const CliDescriptor* descriptor : {&claude_descriptor(), &codex_descriptor()}) {
    if (descriptor->cli == cli) return *descriptor;
  }
  throw std::logic_error(std::string(to_string(cli)) + " is not in the catalogue of programs");
}

}  // namespace trimus::worker
