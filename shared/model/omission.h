#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "shared/json/field.h"

namespace trimus {

// An entry of `result.incomplete`: something that a run made, and that its log, patch, artifacts or result
// lack. Callers and peers see it, so it names no path of the host and no secret.
struct Omission {
  enum class Part { log, patch, artifacts, result, commits };

  // The stable words of `reason`. They are strings so that an older reader can pass on a newer word.
  static constexpr const char* kSizeLimit = "size_limit";
  static constexpr const char* kSecret = "secret";            // The file holds one of the run's secrets.
  static constexpr const char* kUnsupported = "unsupported";  // The format cannot carry it.
  static constexpr const char* kDiskFull = "disk_full";
  static constexpr const char* kInterrupted = "interrupted";  // The worker or peer went away first.
  static constexpr const char* kError = "error";

  Part part = Part::log;
  std::string reason;
  std::string message;              // For people. It makes sense alone, and names `path`.
  std::optional<std::string> path;  // Within the workspace or the artifacts, if it is about one file.

  static Omission read(const Field& object);
  Json to_json() const;
  bool operator==(const Omission&) const = default;
};

std::string_view to_string(Omission::Part part);

}  // namespace trimus
