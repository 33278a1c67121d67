#include "tests/coordinator/scheduler/fleet_fixture.h"

#include <nlohmann/json.hpp>

#include "certs/authority.h"
#include "certs/certificate.h"
#include "shared/json/document.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {

using namespace std::chrono_literals;

HostProfile plain_host(TagSet tags, int slots) {
  return {.tags = std::move(tags), .slots = slots, .adapters = {{Adapter::sandbox, AdapterSupport{}}}};
}

HostProfile gpu_host(int gpus) {
  HostProfile host = plain_host();
  for (int i = 0; i < gpus; ++i) host.gpus.push_back({"GPU-" + std::to_string(i), "Stand-in"});
  return host;
}

FleetFixture::FleetFixture() {
  store_.write([&](Transaction& db) {
    for (const CompanyId& company : {a_, b_}) insert_company(db, company, wall_now());
  });
  restart();
}

void FleetFixture::pass(std::chrono::seconds time) {
  for (const Deadline end = now_ + time; now_ < end;) {
    const Clock::duration step = std::min<Clock::duration>(10s, end - now_);
    now_ += step;
    place_.age_leases(std::chrono::ceil<std::chrono::milliseconds>(step));
    memory_->housekeeping.tick(now_, wall_now() + wall_clock_error_);
  }
}

FleetFixture::Member FleetFixture::enrol(const std::string& name, HostProfile profile,
                                         const std::set<CompanyId>& companies) {
  Member host{{WorkerId::generate(), name, companies.empty() ? std::set{a_, b_} : companies},
              std::move(profile)};
  const std::string certificate =
      certs::Authority::create(wall_now())
          .issue_worker(certs::make_request(certs::generate_key()), host.identity.id, wall_now(), 1h);
  const Invitation invitation{name, host.identity.companies, {}, TokenId::generate(), wall_now()};
  const Worker worker = store_.write([&](Transaction& db) {
    insert_invitation(db, invitation);
    return insert_worker(db, invitation, {host.identity, name, certificate}, wall_now());
  });
  scheduler().worker_enrolled(worker, now_);
  hello(host);
  return host;
}

void FleetFixture::hello(const Member& host) {
  lifecycle().hello(host.identity, {.session = host.session, .profile = host.profile}, now_);
}

void FleetFixture::steer(const Member& host, const TagSet& granted, bool draining) {
  const Worker worker = store_.write([&](Transaction& db) {
    save_granted_tags(db, host.identity.id, granted);
    save_draining(db, host.identity.id, draining);
    return load_worker(db, host.identity.id).value();
  });
  scheduler().worker_enrolled(worker, now_);
}

void FleetFixture::set_share(const CompanyId& company, const Share& share) {
  store_.write([&](Transaction& db) { save_share(db, company, share); });
  scheduler().share_changed(company, share, now_);
}

TaskId FleetFixture::submit(const CompanyId& company, const std::string& fields) {
  const Json task = parse_document("adapter_config.command = ['true']\n" + fields);
  const TokenId token = TokenId::generate();
  return lifecycle().submit(company, {TaskSpec::read(Field(task)), token, token}, now_).task.id;
}

Task FleetFixture::stored(const CompanyId& company, const TaskId& id) {
  return store_.read([&](Snapshot& db) { return find_task(db, company, id).value(); });
}

std::optional<protocol::Offer> FleetFixture::claim(const Member& host) {
  return test::offer_in(lifecycle().sync(host.identity, test::claiming(host.session), now_));
}

FleetFixture::Claim FleetFixture::park(const Member& host) {
  const auto last_seen = [&] { return scheduler().presence(host.identity.id, now_).last_seen_at; };
  const auto before = last_seen();
  EXPECT_TRUE(test::eventually([&] { return wall_now() > before; }));
  Claim claim = std::async(std::launch::async, [this, host, now = now_] {
    return test::offer_in(
        lifecycle().sync(host.identity, test::claiming(host.session, test::kPatience), now));
  });
  // A claim marks its host seen and is parked under one lock.
  EXPECT_TRUE(test::eventually([&] { return last_seen() != before; }));
  return claim;
}

std::optional<TaskId> FleetFixture::answer_to(Claim& claim) {
  const auto offer = claim.get();
  return offer ? std::optional(offer->task) : std::nullopt;
}

FleetFixture::Started FleetFixture::confirm(const Member& host, const protocol::Offer& offer) {
  const RunId run = RunId::generate();
  test::assignment_in(lifecycle().sync(host.identity, test::confirming(host.session, run, offer), now_));
  return {offer.company, offer.task, run, host.identity};
}

void FleetFixture::finish(const Started& started, State state) {
  Outcome outcome{.state = state, .exit_code = 0};
  if (state != State::succeeded) outcome = {state, 1, Failure{reason::kExitCode, "exited with 1"}};
  lifecycle().report(started.worker, {.company = started.company, .run = started.run, .outcome = outcome},
                     now_);
}

std::string FleetFixture::kinds(const CompanyId& company, const TaskId& task, const Member& host) {
  for (const WorkerVerdict& worker : scheduler().explain(stored(company, task), now_).workers) {
    if (worker.id != host.identity.id) continue;
    std::vector<std::string> found;
    for (const auto* group : {&worker.lasting, &worker.closures, &worker.busy}) {
      for (const Obstacle& obstacle : *group) found.push_back(obstacle.kind);
    }
    return join(found, ",");
  }
  return "(not listed)";
}

std::string FleetFixture::reason(const CompanyId& company, const TaskId& task) {
  return scheduler().waiting_reason(stored(company, task), now_).value_or("(none)");
}

}  // namespace trimus::coordinator
