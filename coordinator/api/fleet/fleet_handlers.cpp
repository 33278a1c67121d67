// Showing workers, and steering them: their tags and drains, and their removal.
#include <fmt/core.h>

#include <algorithm>

#include "coordinator/api/common/parameters.h"
#include "coordinator/api/fleet/hosts.h"
#include "coordinator/api/fleet/routes.h"
#include "coordinator/api/fleet/worker_views.h"
#include "coordinator/http/audit.h"
#include "coordinator/http/paging.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

std::vector<Worker> workers_serving(const Call& call, const std::optional<CompanyId>& company) {
  std::vector<Worker> workers = call.services.store.read(list_workers);
  std::erase_if(workers, [&](const Worker& worker) {
    return (worker.profile && worker.profile->peer) ||
           (company && !worker.identity.companies.contains(*company));
  });
  return workers;
}

// A whole id comes first, so that no host can hide another by its choice of name.
Worker named_worker(const Call& call) {
  constexpr std::size_t kShortestId = 4;
  const std::string word(trim(call.request.parameter("worker")));
  std::vector<Worker> workers = workers_serving(call, call.token().company);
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

// As it is within the write, since it may have changed since it was looked up.
Worker steerable_worker(Snapshot& db, const Call& call, const WorkerId& id) {
  auto worker = load_worker(db, id);
  if (!worker) throw not_found("the worker has been removed");
  const auto is_visible = [&](const CompanyId& company) { return call.token().can_see(company); };
  if (!std::ranges::all_of(worker->identity.companies, is_visible)) {
    throw forbidden(
        fmt::format("the worker {} also serves others, so only an operator can change it; ask one",
                    worker->identity.name));
  }
  return std::move(*worker);
}

// `change` saves what it alters in the worker, and returns the words for the record; nothing if it is a
// repeat.
http::Response steer(Call& call, const char* action,
                     const std::function<std::optional<std::string>(Transaction&, Worker&)>& change) {
  const WorkerId id = named_worker(call).identity.id;
  const Worker steered = call.services.store.write([&](Transaction& db) {
    Worker worker = steerable_worker(db, call, id);
    if (const auto detail = change(db, worker)) {
      audit(db, call, {action, worker.identity.name, worker.identity.companies, *detail});
      call.services.event_bus.publish(db, events::HostEnrolled{worker});
    }
    return worker;
  });
  // A confirm that shared the commit has started its run, and must be counted. A later write follows its
  // hooks.
  if (steered.draining) call.services.store.write([](Transaction&) {});
  return http::json_response(worker_detail_view(call, steered));
}

template <bool draining>
http::Response set_draining(Call& call) {
  call.body().allow_only({});
  return steer(call, draining ? "worker.drain" : "worker.resume",
               [&](Transaction& db, Worker& worker) -> std::optional<std::string> {
                 if (std::exchange(worker.draining, draining) == draining) return std::nullopt;
                 save_draining(db, worker.identity.id, draining);
                 return "";
               });
}

http::Response get_workers(Call& call) {
  const Paging paging(call.query());
  // Workers of different companies can share a name.
  return paging.reply_sorted(
      workers_serving(call, call.company_to_list()),
      [](const Worker& worker) { return worker.identity.name + " " + worker.identity.id.str(); },
      [&](const Worker& worker) { return worker_view(call, worker); });
}

http::Response get_worker(Call& call) {
  return http::json_response(worker_detail_view(call, named_worker(call)));
}

http::Response tag_worker(Call& call) {
  const Retagging change = Retagging::read(call.body());
  return steer(call, "worker.tag", [&](Transaction& db, Worker& worker) -> std::optional<std::string> {
    const TagSet tags = change.applied_to(worker.granted_tags);
    if (std::exchange(worker.granted_tags, tags) == tags) return std::nullopt;
    save_granted_tags(db, worker.identity.id, tags);
    return "granted tags: " + (tags.empty() ? "none" : join({tags.begin(), tags.end()}, ","));
  });
}

http::Response revoke_worker(Call& call) {
  call.body().allow_only({});
  return steer(call, "worker.revoke", [&](Transaction& db, Worker& worker) -> std::optional<std::string> {
    if (!call.services.lifecycle.revoke_worker(db, worker.identity.id, Clock::now())) return std::nullopt;
    worker = load_worker(db, worker.identity.id).value();
    return "";
  });
}

http::Response remove_worker(Call& call) {
  const bool force = read_flag(call.query(), "force");
  const WorkerId id = named_worker(call).identity.id;
  const Services& services = call.services;
  const Deadline now = Clock::now();
  return services.store.write([&](Transaction& db) {
    const Worker worker = steerable_worker(db, call, id);
    const std::string& name = worker.identity.name;
    if (const std::size_t running = list_runs_in_progress(db, id).size(); running > 0 && !force) {
      throw conflict(
          fmt::format("the worker {0} still has runs ({1}); let them end with `trimus worker drain {0} "
                      "--wait`, or give them up with --force",
                      name, running));
    }
    services.lifecycle.revoke_worker(db, id, now);
    services.lifecycle.end_stranded_replies(db, id, now);
    delete_worker(db, id);
    audit(db, call, {"worker.remove", name, worker.identity.companies, ""});
    services.event_bus.publish(db, events::HostRemoved{id}, now);
    return http::json_response({{"id", id.str()}, {"name", name}, {"state", "removed"}});
  });
}

}  // namespace

std::vector<Route> fleet_routes() {
  return {
      {"GET", "/v1/workers", Role::viewer, get_workers, {"company", "cursor", "limit"}},
      {"GET", "/v1/workers/:worker", Role::viewer, get_worker},
      {"DELETE", "/v1/workers/:worker", Role::admin, remove_worker, {"force"}},
      {"POST", "/v1/workers/:worker/tags", Role::admin, tag_worker},
      {"POST", "/v1/workers/:worker/drain", Role::admin, set_draining<true>},
      {"POST", "/v1/workers/:worker/resume", Role::admin, set_draining<false>},
      {"POST", "/v1/workers/:worker/revoke", Role::admin, revoke_worker},
  };
}

}  // namespace trimus::coordinator
