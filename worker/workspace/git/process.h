#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/layer/layer.h"
#include "worker/run/denial_counter.h"
#include "worker/workspace/git/context.h"

namespace trimus::worker {

// Where a script runs, and what it finds there.
struct GitPlace {
  Isolation* host = nullptr;  // The local isolation. Null for a new sandbox.
  std::vector<Mount> mounts;
  Environment environment;

  GitPlace with(const Environment& more) const;
};

// A shell script that runs git, and its stdout. It is killed unless it is finished. Git has no settings but
// its repository's, and no protocol unless GIT_ALLOW_PROTOCOL is given. What the script prints is hostile.
// Failures are std::runtime_error, with what git said.
class GitProcess {
 public:
  // `context` must outlive it.
  GitProcess(const GitContext& context, const GitPlace& place, std::string_view script,
             std::string_view input = {});

  // Up to the next `end`, without it. Nothing once the script has ended well.
  std::optional<std::string> next(char end);
  // The same, but there must be more.
  std::string expect(char end);
  void read(std::uint64_t size, const layer::Sink& take);
  // Reads the rest, and waits for the script to end well.
  void finish(const layer::Sink& take = [](std::string_view) {});

 private:
  bool fill();
  bool read_complaint();
  void check_exit(const Exit& exit);

  const GitContext& context_;
  DenialCounter denials_;
  UniqueFd out_;
  UniqueFd err_;
  std::string buffer_;
  std::string_view unread_;  // Within `buffer_`.
  std::string complaint_;    // The end of stderr.
  std::optional<Exit> exit_;
  std::unique_ptr<Execution> execution_;
};

// Throws if the work must end, by the checkpoint or the deadline.
void check_progress(const GitContext& context);

// Runs `step`. A failure that is neither Oversize nor RunRefused becomes a RunRefused that starts with
// `lead`.
void refuse_on_failure(const std::string& lead, const std::function<void()>& step);

}  // namespace trimus::worker
