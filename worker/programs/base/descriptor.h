#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "shared/model/adapter.h"
#include "worker/programs/base/arguments.h"
#include "worker/programs/base/dialect.h"

namespace trimus::worker {

// The files of one installation. A confined run gets them at the same places relative to `root`.
struct CliFiles {
  std::filesystem::path root;
  std::vector<std::filesystem::path> helpers;  // Relative to `root`. Those that are absent are left out.
};

struct CliLayout {
  std::string_view npm_package;
  // Where the binary may lie in that package, or in the package for this platform.
  std::vector<std::filesystem::path> npm_binaries;
  CliFiles (*files)(const std::filesystem::path& program) = [](const std::filesystem::path& program) {
    return CliFiles{.root = program.parent_path()};
  };
};

// The variables that a CLI obeys. The lists are patterns for is_among. They hold for the runs of every CLI,
// since an agent can start another.
struct CliVariables {
  std::string_view state_directory;  // The one that says where it keeps its login and its sessions.
  std::string_view reserved;         // Trimus sets them, or the run would not work with them.
  std::string_view escaping;         // They can run commands or load settings.
  std::string_view own;              // All that it may obey. None of these is taken to be harmless.
  std::string_view key;  // One that can hold its key, if any does beside its provider's usual ones.
};

// All that a worker knows of one agent CLI.
struct CliDescriptor {
  AgentCli cli;
  CliLayout layout;
  ArgumentRules arguments;
  CliVariables variables;
  // It confines its commands in a sandbox of its own, which cannot start within the worker's.
  bool has_own_sandbox = false;
  const Dialect& dialect;
};

}  // namespace trimus::worker
