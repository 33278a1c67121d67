#pragma once

#include <deque>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/client/api.h"
#include "coordinator/client/apply/records.h"
#include "shared/layer/layer.h"

namespace trimus::cli {

// A task, and those whose files it went on from: the earlier turns of its conversation, and the task that
// `--from` named. Each is fetched when it is first needed.
class Lineage {
 public:
  // `api` must outlive it.
  Lineage(Api& api, Json task) : api_(api) { tasks_.push_back(std::move(task)); }

  const Json& task() const { return tasks_.front(); }
  // The directory that this client sent for the first of them.
  std::optional<apply::Records::Origin> find_origin(const apply::Records& records);

  struct Results {
    std::deque<layer::Layer> layers;  // The oldest first.
    std::vector<std::string> runs;    // The runs and tasks that left them, in any order.
    std::size_t applied = 0;          // The latest that is on record as applied, counted from 1.
    std::string lost_turn;            // One whose result might matter, and cannot be had.
    // A deleted task that `--from` named, if it may have gone on from others whose results might matter.
    std::string lost_link;
  };
  // That of the task's attempt, and the earlier ones back to the latest that was applied in `directory`.
  Results download(std::int64_t attempt, const apply::Records& records, const fs::path& directory,
                   bool wants_earlier);

 private:
  // Null past the first task, and past one that has been deleted.
  const Json* earlier(std::size_t steps);

  Api& api_;
  std::deque<Json> tasks_;
};

// Takes an id as it was typed.
Json fetch_task(Api& api, std::string_view id);

// How a command that Trimus advises names the task: the start of its id, and `--company` where that is
// needed.
std::string words_naming(Api& api, const Json& task);

// For a task that returned only a patch: the command that applies it in `directory`, or else in the current
// one.
std::string patch_command(const std::string& named, const std::optional<fs::path>& directory = {});

// The most that a task's artifacts or changes may expand to.
std::uint64_t fetch_expansion_limit(Api& api);

}  // namespace trimus::cli
