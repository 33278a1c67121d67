#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/layer/layer.h"
#include "worker/run/run.h"
#include "worker/run/run_log.h"
#include "worker/workspace/cache/trees.h"
#include "worker/workspace/results/secret_scanner.h"

namespace trimus::worker {

// The commits that a run made on top of the one that it was given.
struct RunCommits {
  layer::ObjectId first_commit;
  std::vector<layer::Commit> commits;
  std::string headers;  // Of them all, whole: a push also sends those that a Commit has no place for.
  // The content of their changes, as a layer. Null if there are none.
  std::shared_ptr<const layer::Layer> contents;
  // The paths of the new trees that hold nothing, each with a slash at its end. A push sends these too.
  std::set<std::string> empty_trees;
};

// What a run was given, and what it left. None of its processes remain.
struct Work {
  const Directory& files;  // Hostile.
  layer::Hash hash = layer::Hash::sha1;
  const layer::Tree& start;                 // Whole.
  std::vector<const layer::Layer*> layers;  // They hold the content of `start`.
  // All that is in `files` and not ignored, as a whole tree, but unchecked: it may have names that a layer
  // cannot hold. A file or link that may have changed has its size, and no id.
  layer::Tree now;
  // New paths that git tracks, or that a file of `start` was moved to. They are in `now`.
  std::set<std::string> tracked;
  std::set<std::string> untracked;         // Paths of `start` that git has ceased to track.
  std::vector<std::string> special_files;  // Pipes, sockets and devices that are not ignored.
  layer::ObjectId head;                    // For the result's manifest.
  RunCommits commits;
  // The paths that the result before this one changed: the last turn's, or that of the task in `from`.
  std::vector<std::string> changed_earlier;
};

// What the steps of collecting share.
struct Collection {
  Run& run;
  RunLog& log;
  const SecretScanner& scanner;
  std::filesystem::path git;      // The host's.
  std::filesystem::path scratch;  // An empty directory, on the journal's file system.
  std::uint64_t max_result_size = 0;
  Checkpoint checkpoint;  // It throws once the run is cancelled, or collecting has taken too long.
};

struct Collected {
  bool has_changes = false;          // Some file differs from the start, whether or not it is delivered.
  bool is_whole = true;              // No file with content, and no commit, is left out.
  std::vector<std::string> changed;  // The files and links of the start that the result changes.
};

// Attaches FileKind::patch and FileKind::changes to the run's journal, and reports what they leave out. New
// files among `artifacts` stay out of both, unless they are tracked. Several threads may call the checkpoint.
Collected collect_changes(Work work, const std::set<std::string>& artifacts, const Collection& collection);

// Why the run's commits must not leave the worker, if so: one newly holds a secret, or cannot be searched.
// The text names no secret.
std::optional<std::string> secret_in_commits(const Work& work, const Collection& collection);

// They hold the content of its start and of its commits.
std::vector<const layer::Layer*> layers_of(const Work& work);

}  // namespace trimus::worker
