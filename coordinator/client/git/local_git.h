#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shared/os/child_process.h"
#include "shared/os/files.h"

namespace trimus::cli {

// The user's git, for the repository that holds a directory, if any. It never reaches a remote, and runs no
// hook. Threads may share one. Failures are InvalidInput.
class LocalGit {
 public:
  using Words = std::vector<std::string>;

  LocalGit(fs::path directory, Environment environment);

  LocalGit in(const fs::path& directory) const { return {directory, environment_}; }
  const fs::path& directory() const { return directory_; }
  const Environment& environment() const { return environment_; }

  Command command(const Words& arguments) const;
  static CommandResult finish(Command command, std::string_view input = {});
  CommandResult attempt(const Words& arguments, std::string_view input = {}) const;
  // Its output.
  std::string run(const Words& arguments, std::string_view input = {}) const;
  // The same without the last line end, or empty if it exits with 1, as it does for what is not there.
  std::string look_up(const Words& arguments) const;

  static bool found_no_repository(const CommandResult& result);
  [[noreturn]] void fail(std::string_view complaint) const;

 protected:
  void set_variable(const std::string& name, std::string value) { environment_[name] = std::move(value); }
  // "NAME=VALUE".
  void add_setting(std::string setting) { settings_.push_back(std::move(setting)); }

 private:
  fs::path directory_;
  Environment environment_;
  Words settings_{"core.fsmonitor=false", "core.hooksPath=/dev/null", "core.safecrlf=false"};
};

// What the `.git` in `directory` is or points to, whether or not that exists. It runs no git.
fs::path git_directory_of(const fs::path& directory);

// The pieces of `text` that each end with `end`.
std::vector<std::string_view> records_of(std::string_view text, char end = '\n');

}  // namespace trimus::cli
