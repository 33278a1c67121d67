#include "coordinator/client/git/local_git.h"

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus::cli {

LocalGit::LocalGit(fs::path directory, Environment environment)
    : directory_(std::move(directory)), environment_(std::move(environment)) {
  // Set within a hook, these would name some other repository than the directory's.
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"})
    environment_.erase(name);
  environment_["LC_ALL"] = "C";
  // A partial clone would fetch what it lacks.
  environment_["GIT_NO_LAZY_FETCH"] = "1";
  environment_["GIT_ALLOW_PROTOCOL"] = "none";
  // Replacements and grafts stay at home, so commits are taken as they are stored.
  environment_["GIT_NO_REPLACE_OBJECTS"] = "1";
  environment_["GIT_GRAFT_FILE"] = "/dev/null/none";
}

Command LocalGit::command(const Words& arguments) const {
  const auto program = find_program("git", environment_);
  if (!program) throw InvalidInput("git is needed to read the repository, and is not on PATH. Install it");
  Words argv{program->string()};
  for (const std::string& setting : settings_) argv.insert(argv.end(), {"-c", setting});
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  return {.argv = std::move(argv), .environment = environment_, .directory = directory_};
}

CommandResult LocalGit::finish(Command command, std::string_view input) {
  return run_command(std::move(command), Clock::now() + std::chrono::minutes(10), input);
}

CommandResult LocalGit::attempt(const Words& arguments, std::string_view input) const {
  return finish(command(arguments), input);
}

std::string LocalGit::run(const Words& arguments, std::string_view input) const {
  CommandResult result = attempt(arguments, input);
  if (result.status != 0) fail(result.err);
  return std::move(result.out);
}

std::string LocalGit::look_up(const Words& arguments) const {
  CommandResult result = attempt(arguments);
  if (result.status > 1) fail(result.err);
  if (result.out.ends_with('\n')) result.out.pop_back();
  return std::move(result.out);
}

bool LocalGit::found_no_repository(const CommandResult& result) {
  return result.status != 0 && result.err.find("not a git repository") != std::string::npos;
}

void LocalGit::fail(std::string_view complaint) const {
  throw InvalidInput("git failed in " + printable(directory_.native()) + ": " + printable(trim(complaint)));
}

fs::path git_directory_of(const fs::path& directory) {
  constexpr std::string_view kPointer = "gitdir: ";
  const fs::path entry = directory / ".git";
  std::error_code missing;
  const std::string text = fs::is_regular_file(entry, missing) ? read_file(entry) : "";
  return directory /
         (text.starts_with(kPointer) ? trim(std::string_view(text).substr(kPointer.size())) : ".git");
}

std::vector<std::string_view> records_of(std::string_view text, char end) {
  std::vector<std::string_view> records;
  for (std::size_t size = text.find(end); size != text.npos; size = text.find(end)) {
    records.push_back(text.substr(0, size));
    text.remove_prefix(size + 1);
  }
  return records;
}

}  // namespace trimus::cli
