#include "coordinator/client/task_results.h"

#include <fmt/core.h>

#include "coordinator/client/apply/guards.h"
#include "coordinator/client/follow.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "coordinator/client/transfers.h"
#include "shared/layer/encoding.h"

namespace trimus::cli {
namespace {

// How far they may expand beyond the most that the coordinator stores of them.
constexpr std::uint64_t kLargestExpansion = 8;
constexpr std::size_t kMostEarlierTasks = 1000;
constexpr std::size_t kMostResults = 100;  // Each keeps a file open.

std::optional<Json> find_task(Api& api, const std::string& id) {
  if (id.empty()) return std::nullopt;
  try {
    return fetch_task(api, id);
  } catch (const http::Error& error) {
    if (error.code() != "not_found") throw;
    return std::nullopt;
  }
}

std::string id_before(const Json& task) {
  const std::string turn = text_at(task, "reply_to");
  return turn.empty() ? text_at(task, "spec.workspace.from") : turn;
}

}  // namespace

Json fetch_task(Api& api, std::string_view id) {
  return persist([&] { return api.http().get(api.task_path(id)); }, std::chrono::seconds(5));
}

std::string words_naming(Api& api, const Json& task) {
  return text_at(task, "id").substr(0, 8) +
         (api.company() == CompanyId::initial() ? "" : " --company " + api.company().str());
}

std::string patch_command(const std::string& named, const std::optional<fs::path>& directory) {
  // In a subdirectory, git takes the paths from the repository's root, and skips them in silence.
  const std::string git = directory ? "git -C " + shell_word(directory->native()) : "git";
  return fmt::format(
      "trimus patch {0} | {1} apply --directory=\"$({1} rev-parse --show-prefix 2>/dev/null)\"", named, git);
}

std::uint64_t fetch_expansion_limit(Api& api) {
  return kLargestExpansion * fetch_limit(api, "artifacts_size");
}

const Json* Lineage::earlier(std::size_t steps) {
  while (tasks_.size() <= steps && tasks_.size() <= kMostEarlierTasks) {
    std::optional<Json> found = find_task(api_, id_before(tasks_.back()));
    if (!found) break;
    tasks_.push_back(std::move(*found));
  }
  return steps < tasks_.size() ? &tasks_[steps] : nullptr;
}

std::optional<apply::Records::Origin> Lineage::find_origin(const apply::Records& records) {
  std::optional<Json> current = task();
  std::size_t steps = 0;
  for (std::size_t left = kMostEarlierTasks; current && left > 0; --left) {
    const std::string before = id_before(*current);
    const std::string retried = text_at(*current, "retry_of");
    // A deleted task is still known by its id.
    for (const std::string& id : {text_at(*current, "id"), before, retried}) {
      if (auto origin = id.empty() ? std::nullopt : records.origin_of(id)) return origin;
    }
    const Json* next = earlier(++steps);
    current = next != nullptr ? *next : find_task(api_, retried);
  }
  return std::nullopt;
}

Lineage::Results Lineage::download(std::int64_t attempt, const apply::Records& records,
                                   const fs::path& directory, bool wants_earlier) {
  const std::uint64_t limit = fetch_expansion_limit(api_);
  Results results;
  std::optional<std::size_t> newer_than_applied;
  const auto add = [&](UniqueFd file, const std::string& id) {
    const layer::Layer& layer = results.layers.emplace_front(std::move(file));
    apply::check_result(layer, limit);
    if (layer.manifest().hash != results.layers.back().manifest().hash)
      layer::throw_damaged("it names its content otherwise than the turn before it");
    results.runs.push_back(id);
    const bool is_applied = records.was_applied(id, directory);
    if (is_applied && !newer_than_applied) newer_than_applied = results.layers.size() - 1;
    return is_applied;
  };
  for (std::size_t steps = 0; const Json* turn = earlier(steps); ++steps) {
    const auto latest = turn->at("attempts").get<std::int64_t>();
    const std::int64_t number = steps == 0 ? attempt : latest;
    const Json* run = find_run(*turn, number);
    if (steps == 0 || (run != nullptr && find_file(*run, FileKind::changes) != nullptr)) {
      const bool is_applied = add(download_file(api_, *turn, FileKind::changes, number),
                                  text_at(run != nullptr ? *run : *turn, "id"));
      // Once it is deleted, only the task's id is known.
      if (number == latest) results.runs.push_back(text_at(*turn, "id"));
      if (!wants_earlier || (is_applied && steps > 0) || results.layers.size() == kMostResults) break;
    }
    const std::string before = id_before(*turn);
    if (before.empty() || earlier(steps + 1) != nullptr) continue;
    if (text_at(*turn, "reply_to").empty()) {
      add(download_inherited_changes(api_, *turn), before);
      const std::optional<apply::Records::Origin> origin = records.origin_of(before);
      if (!newer_than_applied && (!origin || origin->is_inherited)) results.lost_link = before;
    } else if (!newer_than_applied) {
      results.lost_turn = before;
    }
  }
  if (newer_than_applied) results.applied = results.layers.size() - *newer_than_applied;
  return results;
}

}  // namespace trimus::cli
