#pragma once

#include <optional>
#include <set>
#include <string>

#include "shared/time/clock.h"

// A company's named presets, and the secrets that they hold.
namespace trimus::coordinator {

// Makes an agent a skill, which A2A callers can run.
struct Publication {
  std::string description;
  bool is_public = false;  // The card that needs no credential shows it too.

  bool operator==(const Publication&) const = default;
};

struct Agent {
  std::string name;
  std::string definition;  // What it gives its tasks, as canonical JSON.
  Timestamp created_at;
  Timestamp updated_at;
  std::optional<Publication> publication;

  std::set<std::string> secrets() const;
};

// All but its value.
struct Secret {
  std::string name;
  bool any_task = false;  // Every member may name it.
  Timestamp created_at;
  Timestamp updated_at;
  bool allow_in_files = false;  // A patch or an artifact may carry it out of a run.
  bool allow_push = false;      // A task may name it for `workspace.push`.
};

}  // namespace trimus::coordinator
