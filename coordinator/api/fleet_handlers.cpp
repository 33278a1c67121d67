// Finding and showing workers.
#include <algorithm>

#include "coordinator/api/handlers.h"
#include "coordinator/api/views.h"
#include "coordinator/http/paging.h"
#include "coordinator/model/refusals.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

std::vector<Worker> workers_serving(const Call& call, const std::optional<CompanyId>& company) {
  std::vector<Worker> workers = call.services.store.read(list_workers);
  std::erase_if(workers, [](const Worker& worker) { return worker.profile && worker.profile->peer; });
  if (company)
    std::erase_if(workers,
                  [&](const Worker& worker) { return !worker.identity.companies.contains(*company); });
  return workers;
}

// A whole id comes first, so that no host can hide another by its choice of name.
Worker find_worker(std::vector<Worker> workers, std::string_view word) {
  constexpr std::size_t kShortestId = 4;
  for (const Worker& worker : workers) {
    if (worker.identity.id.str() == to_lower(word)) return worker;
  }
  std::vector<std::string> names;
  names.reserve(workers.size());
  for (const Worker& worker : workers) names.push_back(worker.identity.name);
  const bool is_exact_name = std::ranges::count(names, word) > 0;
  std::erase_if(workers, [&, lower = to_lower(word)](const Worker& worker) {
    if (is_exact_name) return worker.identity.name != word;
    const bool starts_id = lower.size() >= kShortestId && worker.identity.id.str().starts_with(lower);
    return !starts_id && to_lower(worker.identity.name) != lower;
  });
  if (workers.size() > 1) {
    throw InvalidInput(quote(word) +
                       " fits several workers; give the id, which `trimus worker list --json` shows");
  }
  if (!workers.empty()) return workers.front();
  const auto meant = nearest(word, names);
  throw not_found("no worker has that name or id; " +
                  (meant ? "did you mean " + quote(*meant) + "?" : "`trimus worker list` shows them"));
}

}  // namespace

Worker worker_in_path(const Call& call) {
  return find_worker(workers_serving(call, call.token().company), trim(call.request.parameter("worker")));
}

namespace handlers {

http::Response get_workers(Call& call) {
  const Paging paging(call.query());
  const std::optional<CompanyId> company = call.company_to_list();
  // Workers of different companies can share a name.
  return paging.reply_sorted(
      workers_serving(call, company),
      [](const Worker& worker) { return worker.identity.name + " " + worker.identity.id.str(); },
      [&](const Worker& worker) {
        return worker_view(worker, call.services.scheduler.presence(worker.identity.id, Clock::now()),
                           call.token());
      });
}

http::Response get_worker(Call& call) {
  const Worker worker = worker_in_path(call);
  return http::json_response(worker_detail_view(
      worker, call.services.scheduler.presence(worker.identity.id, Clock::now()), call.token()));
}

}  // namespace handlers
}  // namespace trimus::coordinator
