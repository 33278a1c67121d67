#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/workspace/cache/checkout.h"
#include "worker/workspace/setup/snapshot.h"

namespace trimus::worker {

// Where a setup runs. All that it refers to must outlive the recorder.
struct SetupScene {
  std::filesystem::path files;
  std::optional<std::filesystem::path> home;  // Empty at first.
  const layer::Tree& given;
  const Checkout& checkout;               // Of `files`, brought to `given`.
  std::vector<std::string> repositories;  // Each `.git` that the worker wrote, ending in a slash.
  std::string git_settings;               // See SetupSnapshot.
  layer::Hash hash = layer::Hash::sha1;
  std::uint64_t max_size = 0;
  Checkpoint checkpoint;
};

// Finds what a setup left. Make it before setup starts.
class SetupRecorder {
 public:
  explicit SetupRecorder(SetupScene scene);

  // Once none of its processes remain. Writes a layer for SetupSnapshot::read, and changes no file. Throws
  // std::runtime_error, with the reason, if a later run could not be given the same.
  void write(int out) const;

 private:
  class Reading;

  const SetupScene scene_;
  std::map<std::string, Stamp> git_before_;
  std::map<std::string, std::string> staged_before_;  // For each index.
};

}  // namespace trimus::worker
