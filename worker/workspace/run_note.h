#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "worker/workspace/conversations.h"

namespace trimus::worker {

// Lies in a conversation's directory from the start of a run until its work has been collected, so that a
// worker which was killed meanwhile can collect it at its next start.
struct RunNote {
  RunId run;
  TaskId task;
  Adapter adapter;
  std::optional<std::string> base_commit;
  bool has_sealed_secrets = false;
  std::string lent_keys;  // A digest of those of the worker's own that the run could have read, if any.
  int recoveries = 0;     // Those that were begun.

  // It is not synced, as the run's own files are not.
  void save(const std::filesystem::path& directory) const;
  // Counts one more, durably, and needs no room on the disk for that. Throws std::runtime_error if there have
  // been too many.
  void begin_recovery(const std::filesystem::path& directory);
  static void remove(const std::filesystem::path& directory) noexcept;
};

// A run whose note a killed worker left.
struct CutOffRun {
  Conversations::Key key;
  RunNote note;
  std::vector<Cache::Hold> items;  // What its patch applies to.
};

// Those in ROOT/COMPANY/RUN.
std::vector<CutOffRun> find_cut_off_runs(const std::filesystem::path& root, Cache& cache);

}  // namespace trimus::worker
