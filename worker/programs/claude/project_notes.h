#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace trimus::worker {

// A project's CLAUDE.md files, or failing those its AGENTS.md, with what they import, as text for a system
// prompt. claude itself reads them only along with the settings that can run hooks. `project` is hostile:
// nothing outside it is read, no special file is opened, and the size is bounded. `notice` is told what was
// left out.
std::string read_project_notes(const std::filesystem::path& project,
                               const std::function<void(const std::string&)>& notice);

}  // namespace trimus::worker
