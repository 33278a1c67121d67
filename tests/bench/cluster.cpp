// Three coordinators on PostgreSQL: their cycles a second beside one on SQLite, how soon a rule or a cancel
// crosses from one to another, and how soon work goes on after one is killed.

#include <fmt/core.h>

#include "shared/text/encoding.h"
#include "tests/bench/cycle_load.h"
#include "tests/bench/row.h"

namespace trimus::bench {
namespace {

constexpr int kCoordinators = 3;
constexpr int kSamples = 9;
const std::string kCompany = "/v1/companies/default";

struct Cluster {
  Cluster() {
    const Environment environment{{"DATABASE_URL", database.url()},
                                  {"TRIMUS_ENCRYPTION_KEY", to_hex(random_bytes(32))}};
    for (auto& member : members) member.emplace(test::InstanceOptions{.environment = environment});
  }

  test::PostgresServer server{test::PostgresServer::Sync::on, fs::temp_directory_path()};
  const test::Database database{server};
  std::array<std::optional<test::Instance>, kCoordinators> members;
};

double slowest_of(const std::function<double(int)>& sample) {
  double slowest = 0;
  for (int i = 0; i < kSamples; ++i) slowest = std::max(slowest, sample(i));
  return slowest;
}

Row cycles(SimulatedFleet& on_sqlite) {
  const Cluster cluster;
  std::list<SimulatedFleet> fleets;
  for (const auto& member : cluster.members) fleets.emplace_back(*member, kClients, on_sqlite);
  Load several;
  Load one;
  for (int i = 0; i < kClients; ++i) {
    several.add(std::make_unique<TrimusClient>(*std::next(fleets.begin(), i % kCoordinators)));
    one.add(std::make_unique<TrimusClient>(on_sqlite));
  }
  // A call that does not wait may come before the news of the task that was submitted for it.
  http::Client api(cluster.members[0]->api_options());
  for (int i = 0; i < kClients; ++i) api.post(kCompany + "/tasks", parse_json(sample_task()));

  const std::vector<double> rates = rates_in_turns({&several, &one});
  if (cluster.database.psql("SELECT COUNT(*) FROM tasks WHERE state = 'succeeded'") !=
      std::to_string(several.finished()))
    throw std::runtime_error("the database does not hold one succeeded task for each cycle");
  return {.what = "Durable cycles, 3 on PostgreSQL",
          .unit = "cycles/s",
          .trimus = rates.at(0),
          .peer = {"one on SQLite", rates.at(1)},
          .reach = Reach::at_least_times};
}

Row rule_crossing(const SimulatedFleet& model) {
  const Cluster cluster;
  SimulatedFleet fleet(*cluster.members[1], kSamples, model);
  http::Client api(cluster.members[0]->api_options());
  const double slowest = slowest_of([&](int i) {
    SimulatedWorker worker = fleet.enrol();
    const std::string rule = fmt::format("host{}.example", i);
    return milliseconds_of([&] {
      api.post(kCompany + "/egress/rules", {{"rules", {rule}}});
      std::optional<std::string_view> reply;
      while (!reply) reply = reply_body(worker.heartbeats.receive());
      if (reply->find(rule) == reply->npos) throw std::runtime_error("a heartbeat returned without the rule");
    });
  });
  return {.what = "A rule, to another coordinator's worker", .unit = "ms", .trimus = slowest, .bound = 1000};
}

// A real worker that runs sandboxes, and tries the first coordinator first.
class Work {
 public:
  Work() { cluster.members[0]->add_worker(); }

  static std::string submit(http::Client& api, const test::Arguments& command) {
    const Json task{{"adapter_config", {{"command", command}}}, {"idempotency_key", to_hex(random_bytes(8))}};
    for (int tries = 1;; ++tries) {
      try {
        return kCompany + "/tasks/" + api.post(kCompany + "/tasks", task).at("id").get<std::string>();
      } catch (const http::Unreachable&) {
        if (tries == kCoordinators) throw;
      }
    }
  }
  static void await_state(http::Client& api, const std::string& task, const char* state) {
    if (api.get(task, {{"wait", "30"}}).at("state") != state)
      throw std::runtime_error(task + " is not " + state);
  }

  Cluster cluster;
};

Row cancel_crossing() {
  const Work work;
  http::Client second(work.cluster.members[1]->api_options());
  http::Client third(work.cluster.members[2]->api_options());
  const double slowest = slowest_of([&](int) {
    const std::string task = Work::submit(second, {"sh", "-c", "echo begun; exec sleep 60"});
    while (third.get(task + "/log", {{"wait", "30"}}).at("chunks").empty()) continue;
    return milliseconds_of([&] {
      second.post(task + "/cancel", Json::object());
      Work::await_state(third, task, "cancelled");
    });
  });
  return {.what = "A cancel, across three coordinators", .unit = "ms", .trimus = slowest, .bound = 1000};
}

Row failover() {
  Work work;
  http::ClientOptions options = work.cluster.members[0]->api_options();
  // In the order of the worker's invitation, so that the two move together.
  const Json urls = http::Client(options).post("/v1/invitations", Json::object()).at("urls");
  for (std::size_t i = 1; i < urls.size(); ++i)
    options.fallbacks.push_back(http::Url::parse_coordinator(urls[i].get<std::string>()));
  http::Client api(options);
  const auto run_one = [&] { Work::await_state(api, Work::submit(api, {"true"}), "succeeded"); };

  std::vector<double> undisturbed;
  const double slowest = slowest_of([&](int) {
    undisturbed.push_back(milliseconds_of(run_one));
    test::Instance& in_use =
        **std::ranges::find(work.cluster.members, api.url().str(),
                            [](const auto& member) { return member->api_options().url.str(); });
    const double taken = milliseconds_of([&] {
      in_use.coordinator().kill_and_wait();
      run_one();
    });
    in_use.start_coordinator();
    return taken;
  });
  return {.what = "Failover: from kill -9 to the next result",
          .unit = "ms",
          .trimus = slowest,
          .others = {{"with no kill", median(undisturbed)}}};
}

std::vector<Row> measure() {
  test::Instance instance;
  SimulatedFleet on_sqlite(instance, kClients);
  return {cycles(on_sqlite), rule_crossing(on_sqlite), cancel_crossing(), failover()};
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
