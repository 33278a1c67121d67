// Steering a live fleet: workers' tags and drains, their removal, and companies' shares.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/api/handlers.h"
#include "coordinator/api/retagging.h"
#include "coordinator/api/views.h"
#include "coordinator/http/audit.h"
#include "coordinator/model/refusals.h"
#include "shared/text/strings.h"

namespace trimus::coordinator::handlers {
namespace {

constexpr int kMaxWeight = 1000;
constexpr int kLargestCap = 1'000'000;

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
  const WorkerId id = worker_in_path(call).identity.id;
  Scheduler& scheduler = call.services.scheduler;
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
  return http::json_response(worker_detail_view(steered, scheduler.presence(id, Clock::now()), call.token()));
}

http::Response set_draining(Call& call, bool draining) {
  call.body().allow_only({});
  return steer(call, draining ? "worker.drain" : "worker.resume",
               [&](Transaction& db, Worker& worker) -> std::optional<std::string> {
                 if (std::exchange(worker.draining, draining) == draining) return std::nullopt;
                 save_draining(db, worker.identity.id, draining);
                 return "";
               });
}

std::string describe_share(const Share& share) {
  return fmt::format("weight {}, max_running {}", share.weight,
                     share.max_running ? std::to_string(*share.max_running) : "none");
}

}  // namespace

http::Response tag_worker(Call& call) {
  const Retagging change = Retagging::read(call.body());
  return steer(call, "worker.tag", [&](Transaction& db, Worker& worker) -> std::optional<std::string> {
    const TagSet tags = change.applied_to(worker.granted_tags);
    if (std::exchange(worker.granted_tags, tags) == tags) return std::nullopt;
    save_granted_tags(db, worker.identity.id, tags);
    return "granted tags: " + (tags.empty() ? "none" : trimus::join({tags.begin(), tags.end()}, ","));
  });
}

http::Response drain_worker(Call& call) { return set_draining(call, true); }

http::Response resume_worker(Call& call) { return set_draining(call, false); }

http::Response revoke_worker(Call& call) {
  call.body().allow_only({});
  return steer(call, "worker.revoke", [&](Transaction& db, Worker& worker) -> std::optional<std::string> {
    if (!call.services.lifecycle.revoke_worker(db, worker.identity.id, Clock::now())) return std::nullopt;
    worker = load_worker(db, worker.identity.id).value();
    return "";
  });
}

http::Response remove_worker(Call& call) {
  const auto flag = call.query().find("force");
  const bool force = flag && flag->boolean();
  const WorkerId id = worker_in_path(call).identity.id;
  const Services& services = call.services;
  const Deadline now = Clock::now();
  const Worker removed = services.store.write([&](Transaction& db) {
    Worker worker = steerable_worker(db, call, id);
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
    return worker;
  });
  return http::json_response({{"id", id.str()}, {"name", removed.identity.name}, {"state", "removed"}});
}

http::Response update_company(Call& call) {
  const Field body = call.body();
  body.allow_only({"weight", "max_running"});
  return call.services.store.write([&](Transaction& db) {
    Company company = find_company(db, call.company()).value();
    Share share = company.share;
    if (const auto weight = body.find("weight"))
      share.weight = static_cast<int>(weight->integer(1, kMaxWeight));
    // Here a null is not the same as no key: it lifts the cap.
    if (body.json().contains("max_running")) share.max_running.reset();
    if (const auto cap = body.find("max_running"))
      share.max_running = static_cast<int>(cap->integer(0, kLargestCap));
    if (std::exchange(company.share, share) != share) {
      save_share(db, company.id, share);
      audit(db, call, {"company.update", company.id.str(), {company.id}, describe_share(share)});
      call.services.event_bus.publish(db, events::ShareChanged{company.id, company.share});
    }
    return http::json_response(company_view(company));
  });
}

}  // namespace trimus::coordinator::handlers
