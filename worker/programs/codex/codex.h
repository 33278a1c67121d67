#pragma once

#include "worker/programs/base/descriptor.h"

// The parts of codex's descriptor that have sources of their own.
namespace trimus::worker {

void read_codex_event(const Field& event, Transcript& transcript, CliSummary& report);

// Adds the flags with which codex loads the repository's configuration, or only its rules.
void choose_codex_config(const CliTurn& turn, Launch& launch, RunLog& log);

// The tools whose writes codex's read-only sandbox blocked in a session's last turn. codex leaves those calls
// out of its events, so only the session's file has them. Empty if that file cannot be read.
std::vector<std::string> tools_blocked_in_last_turn(const std::filesystem::path& sessions,
                                                    const std::string& session);

}  // namespace trimus::worker
