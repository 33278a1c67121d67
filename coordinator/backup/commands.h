#pragma once

#include <optional>
#include <string>

#include "shared/program/command_line.h"

namespace trimus::coordinator {

// The flags of `backup`, `restore` and `migrate`, as they were typed.
struct BackupFlags {
  std::string file;
  std::optional<std::string> directory;
  std::optional<std::string> key_file;
  std::optional<std::string> scratch_parent;
  bool replace = false;
  bool cancel_unfinished = false;
  bool resume_unfinished = false;
  bool check = false;
  bool json = false;
};

// `flags` must outlive the parse.
void add_backup_commands(CLI::App& app, BackupFlags& flags);

}  // namespace trimus::coordinator
