#pragma once

#include <optional>
#include <string>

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

// Each prints what it did.
void run_backup(const BackupFlags& flags);
void run_restore(const BackupFlags& flags);
void run_migrate(const BackupFlags& flags);

}  // namespace trimus::coordinator
