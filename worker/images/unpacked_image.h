#pragma once

#include <filesystem>
#include <string>

#include "shared/os/environment.h"

namespace trimus::worker {

// An image on the worker's disk, as a sandbox needs it.
struct UnpackedImage {
  std::string digest;
  std::filesystem::path directory;  // Holds its files, and the worker's notes about it.
  Environment environment;          // Its ENV.
  std::string shell;                // bash, if it has one.

  static std::filesystem::path root_in(const std::filesystem::path& directory) { return directory / "root"; }
  std::filesystem::path root() const { return root_in(directory); }
  // The /etc/passwd of a run that has a workspace.
  std::filesystem::path workspace_passwd() const { return directory / "passwd"; }

  // Takes up a directory whose root_in() has been filled, and on which no run has started.
  static UnpackedImage create(std::string digest, std::filesystem::path directory,
                              const Environment& environment);
  // The same for one that create() has left, perhaps in another version of the worker.
  static UnpackedImage load(std::string digest, std::filesystem::path directory);
};

}  // namespace trimus::worker
