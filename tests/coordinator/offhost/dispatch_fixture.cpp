#include "tests/coordinator/offhost/dispatch_fixture.h"

#include <nlohmann/json.hpp>

#include "certs/authority.h"
#include "certs/certificate.h"
#include "coordinator/store/agents.h"
#include "coordinator/store/logs.h"
#include "coordinator/store/secrets.h"
#include "shared/json/document.h"
#include "shared/time/sleep.h"

namespace trimus::coordinator {

using namespace std::chrono_literals;

DispatchFixture::Memory::Memory(DispatchFixture& test, Executor lambda)
    : scheduler(test.terms_),
      lifecycle(test.store_, scheduler, test.key_, test.limits_, Clock::now()),
      dispatchers(test.store_, scheduler, lifecycle, test.limits_, test.directory_.path(),
                  std::move(lambda)) {
  dispatchers.set_duty(test.coordinator_);
}

DispatchFixture::DispatchFixture() {
  store_.write([&](Transaction& db) {
    insert_token(db, admin_);
    insert_coordinator(db, coordinator_, "", 1h);
    offer_to_dispatch(db, coordinator_);
  });
  for (const CompanyId& company : {a_, b_}) {
    store_.write([&](Transaction& db) { insert_company(db, company, wall_now()); });
    define_agent(company, "fn", "adapter_config.endpoint_url = 'https://fn.example/run'");
  }
}

void DispatchFixture::start(Executor lambda) { memory_.emplace(*this, std::move(lambda)); }

Outcome DispatchFixture::succeed(Job& job) {
  return {.exit_code = 0, .result = RunResult{.text = "did " + job.facts().spec.prompt}};
}

Outcome DispatchFixture::hang(Job& job) {
  job.save_state("begun");
  job.log(Stream::out, "before\n");
  ++hanging_;
  sleep_for(job.stop_token(), 2 * test::kPatience);
  last_cause_ = job.stop_cause().value();
  return {.state = State::failed, .failure = Failure{reason::kEndpointInterrupted, "stopped"}};
}

Executor DispatchFixture::hanging() {
  return [this](Job& job) { return hang(job); };
}

PeerHost DispatchFixture::peer(const std::string& name, TagSet tags) const {
  return {a_, WorkerId::generate(), name, std::move(tags)};
}

WorkerIdentity DispatchFixture::enrol(const std::string& name, const HostProfile& claimed,
                                      const std::optional<HostProfile>& fixed) {
  const WorkerIdentity host{WorkerId::generate(), name, {a_}};
  const std::string certificate =
      certs::Authority::create(wall_now())
          .issue_worker(certs::make_request(certs::generate_key()), host.id, wall_now(), 1h);
  const Invitation invitation{name, host.companies, {}, admin_.id, wall_now()};
  Worker worker = store_.write([&](Transaction& db) {
    insert_invitation(db, invitation);
    return insert_worker(db, invitation, {host, name, certificate}, wall_now());
  });
  worker.profile = fixed;
  scheduler().worker_enrolled(worker);
  // As it would arrive, with whatever a hostile host might add.
  Json hello = protocol::Hello{.session = session_, .profile = claimed}.to_json();
  hello["profile"].update({{"kind", "peer"}, {"peer", "lab"}});
  lifecycle().hello(host, protocol::Hello::read(Field(hello)), Clock::now());
  return host;
}

std::optional<protocol::Offer> DispatchFixture::claim(const WorkerIdentity& host) {
  return test::offer_in(lifecycle().sync(host, test::claiming(session_), Clock::now()));
}

void DispatchFixture::define_agent(const CompanyId& company, const std::string& name,
                                   const std::string& fields) {
  const Json definition = parse_document(fields);
  const Agent agent{name, to_text(read_agent_definition(Field(definition), {})), wall_now(), wall_now()};
  store_.write([&](Transaction& db) { save_agent(db, company, agent); });
}

void DispatchFixture::set_secret(const std::string& name, const std::string& value) {
  store_.write([&](Transaction& db) { save_secret(db, key_, a_, {.name = name}, value); });
}

TaskId DispatchFixture::submit(const std::string& fields, const std::optional<CompanyId>& company) {
  const Json request = parse_document("prompt = 'it'\n" + fields);
  const CompanyId owner = company.value_or(a_);
  return lifecycle()
      .submit(owner, draft_request(store_, owner, admin_, Field(request)), Clock::now())
      .task.id;
}

std::string DispatchFixture::refusal_of(const std::string& fields) {
  try {
    submit(fields);
    return "(accepted)";
  } catch (const std::runtime_error& refusal) {
    return refusal.what();
  }
}

Task DispatchFixture::stored(const TaskId& id, const std::optional<CompanyId>& company) {
  return store_.read([&](Snapshot& db) { return find_task(db, company.value_or(a_), id).value(); });
}

Task DispatchFixture::await_end(const TaskId& id, const std::optional<CompanyId>& company) {
  EXPECT_TRUE(test::eventually([&] { return has_ended(stored(id, company).status.state); }));
  return stored(id, company);
}

std::string DispatchFixture::failure_of(const TaskId& id) {
  const Status status = await_end(id).status;
  return std::string(to_string(status.state)) + (status.failure ? " " + status.failure->reason : "");
}

Run DispatchFixture::last_run(const TaskId& id) {
  const Task task = stored(id);
  return store_.read([&](Snapshot& db) { return find_attempt(db, task, task.attempts).value(); });
}

std::string DispatchFixture::log_of(const TaskId& id) {
  const coordinator::Run run = last_run(id);
  std::string log;
  while (log.size() < run.log.size) {
    for (const LogChunk& chunk : store_.read([&](Snapshot& db) { return read_log(db, run, log.size()); }))
      log += chunk.data;
  }
  return log;
}

std::string DispatchFixture::waiting_reason(const TaskId& id) {
  return scheduler().waiting_reason(stored(id), Clock::now()).value_or("(none)");
}

}  // namespace trimus::coordinator
