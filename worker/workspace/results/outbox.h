#pragma once

#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "shared/text/units.h"
#include "worker/workspace/cache/trees.h"
#include "worker/workspace/results/artifacts.h"

namespace trimus::worker {

// Something in an outbox cannot be used. The message names it, and quotes none of its content.
class BadResult : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The directory in which a run leaves its question and its results, once none of its processes remain. Its
// content is hostile.
class Outbox {
 public:
  static constexpr const char* kFiles = "files";
  // Both as JSON.
  static constexpr std::size_t kMaxQuestion = 16 * kKiB;
  static constexpr std::size_t kMaxTextAndData = 192 * kKiB;
  // Half of what any reader takes, since a report or a reply wraps it.
  static constexpr std::size_t kMaxDataDepth = 32;

  struct Messages {
    std::optional<std::string> question;
    std::optional<std::string> text;
    std::optional<std::string> data;  // As JSON.
  };

  explicit Outbox(Directory directory) : directory_(std::move(directory)) {}

  // Throws BadResult.
  Messages messages() const;
  // The paths within kFiles. Throws BadResult or Oversize.
  Artifacts files(const Checkpoint& checkpoint) const;
  // The names in it that mean nothing here.
  std::vector<std::string> stray_entries() const;

 private:
  std::optional<std::string> read(const char* name, std::size_t limit) const;

  Directory directory_;
};

}  // namespace trimus::worker
