#pragma once

#include <string>

#include "shared/os/files.h"
#include "tests/support/background_process.h"

namespace trimus::test {

// A directory on the laptop.
class Project {
 public:
  explicit Project(const std::string& script) { sh(script); }

  // `commit [MESSAGE]` commits everything.
  std::string sh(const std::string& script, std::string_view input = {}) const {
    const std::string start =
        "export GIT_AUTHOR_NAME=t GIT_AUTHOR_EMAIL=t@example.com GIT_COMMITTER_NAME=t "
        "GIT_COMMITTER_EMAIL=t@example.com; commit() { git add -A; git commit -qm \"${1:-c}\"; }";
    return must_run({"sh", "-ec", start + "; cd " + path().string() + "; " + script}, input);
  }
  const fs::path& path() const { return directory_.path(); }

 private:
  TemporaryDirectory directory_;
};

}  // namespace trimus::test
