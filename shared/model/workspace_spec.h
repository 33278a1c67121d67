#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shared/json/field.h"
#include "shared/model/ids.h"
#include "shared/net/hostname.h"

namespace trimus {

// A repository that a worker clones. Only HTTP and HTTPS, so it can never name a path on the worker.
struct GitSource {
  std::string url;
  Hostname host;
  std::uint16_t port = 0;
  std::optional<std::string> ref;
  std::optional<std::string> secret;  // The name of the one that holds the credential.
  std::optional<int> depth;           // How many commits to bring. Unset, all.
  std::optional<std::string> push;    // The branch to which the run's commits go.

  bool operator==(const GitSource&) const = default;
};

// What a workspace starts with: at most one of `upload`, `layers` and `git`, and otherwise nothing. A stored
// file is named by its SHA-256, in hex.
struct WorkspaceSpec {
  std::optional<std::string> upload;  // A tar archive.
  std::vector<std::string> layers;    // First to last. See shared/layer/layer.h.
  std::vector<std::string> history;   // Layers that hold the real commits beneath `layers`.
  std::optional<GitSource> git;
  // The task whose files it starts with. The coordinator then copies that task's source here, and sets
  // `changes` to the layer that it left, which goes on top and counts as this run's work too.
  std::optional<TaskId> from;
  std::optional<std::string> changes;

  // Whether it names any files to start with.
  bool has_source() const { return upload || !layers.empty() || git || from; }
  // Every file that a worker may download for it.
  std::vector<std::string> stored_files() const;

  static WorkspaceSpec read(const Field& object);
  Json to_json() const;

  bool operator==(const WorkspaceSpec&) const = default;
};

// Patterns of paths within the workspace.
std::vector<std::string> read_path_patterns(const Field& field);

}  // namespace trimus
