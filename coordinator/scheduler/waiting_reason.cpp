#include "coordinator/scheduler/waiting_reason.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

using Verdicts = std::vector<const WorkerVerdict*>;

const Obstacle& main_obstacle(const WorkerVerdict& worker) {
  if (!worker.lasting.empty()) return worker.lasting.front();
  return worker.closures.empty() ? worker.busy.front() : worker.closures.front();
}

bool all_are(const Verdicts& workers, std::string_view kind) {
  return std::ranges::all_of(
      workers, [&](const WorkerVerdict* worker) { return main_obstacle(*worker).kind == kind; });
}

template <class Describe>
std::string first_few(const Verdicts& workers, std::string_view separator, Describe describe) {
  std::vector<std::string> items;
  std::size_t count = 0;
  for (const WorkerVerdict* worker : workers) {
    if (items.size() < kNamedInSummary) items.push_back(describe(*worker));
    count += 1 + worker->more_alike;
  }
  if (count > items.size()) items.push_back(fmt::format("and {} more", count - items.size()));
  return join(items, separator);
}

std::string names(const Verdicts& workers) {
  return first_few(workers, ", ", [](const WorkerVerdict& worker) { return worker.name; });
}

std::string causes(const Verdicts& workers) {
  return first_few(workers, "; ", [](const WorkerVerdict& worker) {
    return worker.name + " " + main_obstacle(worker).phrase;
  });
}

std::string summarise_reply(const Explanation& explanation) {
  const auto holder = std::ranges::find(explanation.workers, explanation.tied_to.value(), &WorkerVerdict::id);
  if (holder == explanation.workers.end())
    return "the worker that holds the conversation is gone; cancel this and start anew";
  return fmt::format("only the worker {} holds the conversation, and it {}", holder->name,
                     main_obstacle(*holder).phrase);
}

std::string summarise_off_host(const Explanation& explanation) {
  if (!explanation.only_host) {
    if (explanation.workers.empty()) return "the company has no peer left; cancel this, or add one";
    Verdicts peers;
    for (const WorkerVerdict& peer : explanation.workers) peers.push_back(&peer);
    return "no peer can take it now: " + causes(peers);
  }
  if (explanation.workers.empty()) return *explanation.only_host + " is gone; cancel this, or add it again";
  return *explanation.only_host + " " + main_obstacle(explanation.workers.front()).phrase;
}

}  // namespace

void sort_nearest_first(std::vector<WorkerVerdict>& workers) {
  std::ranges::sort(workers, {}, [](const WorkerVerdict& worker) {
    const bool is_revoked = !worker.lasting.empty() && worker.lasting.front().kind == "revoked";
    return std::tuple(is_revoked, worker.lasting.size(), !worker.closures.empty(), !worker.busy.empty(),
                      std::string_view(worker.name));
  });
}

std::optional<std::string> summarise(const Explanation& explanation) {
  if (explanation.offered_to || std::ranges::any_of(explanation.workers, &WorkerVerdict::is_ready))
    return std::nullopt;
  if (explanation.only_host || explanation.needs_peer) return summarise_off_host(explanation);
  if (explanation.tied_to) return summarise_reply(explanation);
  if (explanation.workers.empty()) {
    return fmt::format("no worker serves the company {}; enrol one with `trimus worker invite`",
                       quote(explanation.company.str()));
  }
  Verdicts unfit;
  Verdicts closed;
  Verdicts busy;
  for (const WorkerVerdict& worker : explanation.workers) {
    Verdicts& able = worker.closures.empty() ? busy : closed;
    (worker.lasting.empty() ? able : unfit).push_back(&worker);
  }
  if (busy.empty() && closed.empty()) return "no worker can run it: " + causes(unfit);
  if (busy.empty()) {
    return (all_are(closed, "offline")
                ? "the workers that could run it are offline: " + names(closed)
                : "the workers that could run it take no tasks now: " + causes(closed)) +
           (unfit.empty() ? "" : "; " + causes(unfit));
  }
  if (explanation.reached_cap) {
    return fmt::format("the company is at its cap on running tasks (max_running {})",
                       *explanation.reached_cap);
  }
  if (all_are(busy, "slot")) return "all slots are in use on the workers that can run it: " + names(busy);
  return "the workers that can run it are busy: " + causes(busy);
}

}  // namespace trimus::coordinator
