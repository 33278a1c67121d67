#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace CLI {
class App;
}

namespace trimus {

// The scripts in install/completions run `PROGRAM __complete WORD...` at each Tab, so they know no command.
inline constexpr std::string_view kCompleteCommand = "__complete";

// What may stand for the last of `words`, which follow the program's name. The answer is the line ":files" or
// ":directories", or a line "CANDIDATE<tab>DESCRIPTION" for each candidate. No callback runs.
std::string complete(const CLI::App& app, std::vector<std::string> words);

}  // namespace trimus
