#pragma once

#include "worker/programs/base/descriptor.h"
#include "worker/programs/base/project_files.h"

// The parts of claude's descriptor that have sources of their own.
namespace trimus::worker {

void read_claude_event(const Field& event, Transcript& transcript, CliSummary& report);
std::vector<std::string> edits_denied_to_claude(const CliTurn& turn, const CliSummary& report,
                                                bool is_unchanged, const Environment& worker);
// Goes by all that tells claude which models to use: the task's keys, the vetted arguments and its variables.
void set_claude_limits(const AgentOptions& options, const Vetted& vetted, const Environment& variables,
                       BrokerRequest& broker);
// A project's CLAUDE.md files, or failing those its AGENTS.md, with what they import, as text for a system
// prompt. claude itself reads them only along with the settings that can run hooks. `project` is hostile:
// nothing outside it is read, no special file is opened, and the size is bounded. `notice` is told what was
// left out.
std::string read_project_notes(const std::filesystem::path& project,
                               const std::function<void(const std::string&)>& notice);

// The `permissions.deny` of the repository's settings.
std::vector<std::string> read_deny_rules(const ProjectFiles& project);
// Those of its files that claude reads only along with its settings.
std::vector<std::string> claude_config_in(const ProjectFiles& project);
// Whether the prompt starts with /NAME, for one of its commands or skills.
bool calls_project_command(const ProjectFiles& project, std::string_view prompt);

}  // namespace trimus::worker
