#pragma once

#include <optional>
#include <string>

#include "shared/os/environment.h"
#include "shared/os/files.h"

namespace trimus::cli::apply {

// What the client remembers under TRIMUS_HOME: where each task's files came from, and where its result went.
// `trimus apply` can do without either, so a record that cannot be read or written is simply not there.
class Records {
 public:
  struct Origin {
    fs::path directory;
    bool is_replaced = false;   // Another directory has taken its name since.
    bool is_inherited = false;  // The task went on from another's files.
  };

  explicit Records(const Environment& environment);

  // Each `directory` is canonical.
  void note_sent(const std::string& task, const fs::path& directory) const;
  // So that the directory is known after the earlier tasks are deleted.
  void note_inherited(const std::string& task, const std::string& from) const;
  // Nothing if the directory has gone.
  std::optional<Origin> origin_of(const std::string& task) const;

  void note_applied(const std::string& run, const fs::path& directory) const;
  bool was_applied(const std::string& run, const fs::path& directory) const;

 private:
  fs::path path_of(const std::string& key) const;
  void write(const std::string& key, const std::string& value) const;
  std::optional<std::string> read(const std::string& key) const;

  fs::path root_;  // Empty if there is no home.
};

}  // namespace trimus::cli::apply
