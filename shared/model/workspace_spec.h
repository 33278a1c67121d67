#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shared/json/field.h"
#include "shared/net/hostname.h"

namespace trimus {

// A repository that a worker clones. Only HTTP and HTTPS, so it can never name a path on the worker.
struct GitSource {
  std::string url;
  Hostname host;
  std::uint16_t port = 0;
  std::optional<std::string> ref;
  std::optional<std::string> secret;  // The name of the one that holds the credential.

  bool operator==(const GitSource&) const = default;
};

// What a workspace starts with: at most one of the two, and otherwise nothing.
struct WorkspaceSpec {
  std::optional<std::string> upload;  // The SHA-256, in hex, of an archive that the company has uploaded.
  std::optional<GitSource> git;

  static WorkspaceSpec read(const Field& object);
  Json to_json() const;

  bool operator==(const WorkspaceSpec&) const = default;
};

// Patterns of paths within the workspace.
std::vector<std::string> read_artifact_patterns(const Field& field);

}  // namespace trimus
