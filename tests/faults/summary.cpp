#include "tests/faults/summary.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/text/units.h"

namespace trimus::faults {
namespace {

bool met_an_open_run(const History& history, const InflictedFault& inflicted) {
  const std::string& host = inflicted.fault.host;
  return std::ranges::any_of(history.tasks, [&](const StoredTask& task) {
    return std::ranges::any_of(task.runs, [&](const StoredRun& run) {
      return (!host.starts_with("worker-") || host == run.worker) && run.span.overlaps(inflicted.span);
    });
  });
}

std::string list(const std::map<std::string, std::size_t>& counts) {
  std::vector<std::string> pieces;
  pieces.reserve(counts.size());
  for (const auto& [name, count] : counts) pieces.push_back(fmt::format("{} {}", count, name));
  return join(pieces, ", ");
}

std::string summarise_workspaces(const History& history) {
  std::map<std::string, std::size_t> runs;
  for (const StoredTask& task : history.tasks) {
    const auto submission = history.submissions.find(task.key);
    if (submission == history.submissions.end() || !submission->second.plan.workspace) continue;
    for (const StoredRun& run : task.runs) {
      const auto patch = run.results.files.find("patch");
      ++runs[fmt::format("{} {} edits", run.ending.reason.empty() ? run.ending.state : run.ending.reason,
                         patch != run.results.files.end() && !patch->second.empty() ? "with" : "without")];
    }
  }
  return fmt::format(
      "{} layers uploaded, {} files stored, {} of them as blobs\nRuns that were sent files: {}\n",
      history.uploads.size(), history.stored_bytes.records.size(), history.stored_bytes.blobs.size(),
      list(runs));
}

}  // namespace

std::map<std::string, Tally> tally_faults(const History& history) {
  std::map<std::string, Tally> tallies;
  for (const InflictedFault& inflicted : history.faults) {
    const auto& [kind, host] = inflicted.fault;
    Tally& tally = tallies[fmt::format("{} {}", kFaultKinds.name_of(kind), host.substr(0, host.find('-')))];
    ++tally.inflicted;
    if (part_struck_by(kind) == Part::process ? met_an_open_run(history, inflicted) : inflicted.bites > 0)
      ++tally.bit;
  }
  return tallies;
}

std::string summarise(const History& history) {
  std::string text = fmt::format("{:<28}{:>10}{:>6}\n", "fault", "inflicted", "bit");
  Tally all;
  for (const auto& [name, tally] : tally_faults(history)) {
    text += fmt::format("{:<28}{:>10}{:>6}\n", name, tally.inflicted, tally.bit);
    all = {all.inflicted + tally.inflicted, all.bit + tally.bit};
  }
  text += fmt::format("{:<28}{:>10}{:>6}\n\n", "all", all.inflicted, all.bit);

  std::map<std::string, std::size_t> tasks;
  std::map<std::string, std::size_t> runs;
  std::size_t run_count = 0;
  std::size_t containers = 0;
  std::uint64_t log_bytes = 0;
  for (const StoredTask& task : history.tasks) {
    ++tasks[task.ending.state];
    run_count += task.runs.size();
    const auto submission = history.submissions.find(task.key);
    if (submission != history.submissions.end() && submission->second.plan.setting == Setting::container)
      containers += task.runs.size();
    for (const StoredRun& run : task.runs) {
      ++runs[run.ending.reason.empty() ? run.ending.state : run.ending.reason];
      log_bytes += run.out.size + run.err.size;
    }
  }
  return text +
         fmt::format(
             "{} tasks: {}\n{} runs, {} of them in containers: {}\n"
             "{} starts by the tasks' own ledger, {} of logs, {} calls refused for want of a store\n",
             history.tasks.size(), list(tasks), run_count, containers, list(runs), history.executions.size(),
             format_size(log_bytes), history.refusals.size()) +
         summarise_workspaces(history);
}

}  // namespace trimus::faults
