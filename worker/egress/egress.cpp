#include "worker/egress/egress.h"

#include <algorithm>
#include <map>
#include <set>

#include "worker/egress/bridge_front_end.h"
#include "worker/egress/dns_client.h"
#include "worker/egress/namespace_front_end.h"
#include "worker/egress/sockets.h"

namespace trimus::worker {
namespace {

// Dials from the worker's own network.
class HostDialler final : public Dialler {
 public:
  UniqueFd dial(const SocketAddress& address) override { return start_connecting(address); }

  std::vector<IpAddress> own_addresses() override {
    if (Clock::now() < own_addresses_expire_) return own_addresses_;
    own_addresses_ = host_addresses();
    own_addresses_expire_ = Clock::now() + std::chrono::seconds(1);
    return own_addresses_;
  }

 private:
  // Listing them is slow on a host with many interfaces, so the list is kept for a moment.
  std::vector<IpAddress> own_addresses_;
  Deadline own_addresses_expire_;
};

struct Company {
  std::shared_ptr<const RuleSet> rules = std::make_shared<const RuleSet>();
  std::set<RunGateway*> runs;
};

}  // namespace

// All but `loop` and `attach` are used on the event loop's thread only.
struct Egress::State {
  explicit State(EgressConfig settings) : config(std::move(settings)) {}

  // Keeps the gateway that `open` makes in its company's list, until the session ends and `close` destroys
  // it. Both are called on the event loop's thread.
  std::unique_ptr<EgressSession> attach(EgressClient client, const IpRange& synthetic_range,
                                        const std::function<RunGateway&(RunContext&&)>& open,
                                        const Callback& close) {
    std::unique_ptr<EgressSession> session;
    loop.call([&] {
      Company* company = &companies[client.company];
      RunGateway* run = &open({.facilities = {loop, config, resolver, dialler},
                               .client = std::move(client),
                               .rules = company->rules,
                               .names = NameTable(synthetic_range, config.max_names)});
      session = std::make_unique<EgressSession>([this, company, run, close] {
        loop.call([&] {
          company->runs.erase(run);
          close();
        });
      });
      company->runs.insert(run);
    });
    return session;
  }

  EgressConfig config;
  GatewayLoop loop;
  DnsClient resolver{loop, config.resolvers};
  HostDialler dialler;
  std::map<CompanyId, Company> companies;
};

class Egress::Bridge final : public EgressBridge {
 public:
  // On the event loop's thread.
  Bridge(State& state, const BridgePlan& plan)
      : state_(state),
        synthetic_range_(plan.synthetic_range),
        front_end_(std::in_place, state.loop, plan),
        service_(front_end_->service(state.config)) {}

  ~Bridge() override {
    state_.loop.call([this] { front_end_.reset(); });
  }

  const BridgeService& service() const override { return service_; }

  std::unique_ptr<EgressSession> attach(EgressClient client, const IpAddress& source) override {
    const auto open = [&](RunContext&& run) -> RunGateway& {
      return front_end_->add(source, std::move(run));
    };
    return state_.attach(std::move(client), synthetic_range_, open,
                         [this, source] { front_end_->remove(source); });
  }

 private:
  State& state_;
  IpRange synthetic_range_;
  std::optional<BridgeFrontEnd> front_end_;
  BridgeService service_;
};

Egress::Egress(EgressConfig config) : state_(std::make_unique<State>(std::move(config))) {}

Egress::~Egress() = default;

void Egress::set_rules(const CompanyId& company, RuleSet rules) {
  const auto shared = std::make_shared<const RuleSet>(std::move(rules));
  state_->loop.call([&] {
    Company& known = state_->companies[company];
    known.rules = shared;
    for (RunGateway* run : known.runs) run->set_rules(shared);
  });
}

void Egress::set_pins(const CompanyId& company, std::map<Destination, SocketAddress> pins) {
  state_->loop.call([&] { state_->config.company_hosts[company] = std::move(pins); });
}

std::unique_ptr<EgressSession> Egress::attach(EgressClient client, SocketFactory make_socket) {
  NamespaceSockets sockets = NamespaceSockets::open(make_socket);
  const auto front_end = std::make_shared<std::optional<NamespaceFrontEnd>>();
  const auto open = [&](RunContext&& run) -> RunGateway& {
    return front_end->emplace(std::move(run), std::move(sockets), std::move(make_socket)).gateway();
  };
  return state_->attach(std::move(client), state_->config.synthetic_range, open, [front_end] {
    (*front_end)->record_last_dials();
    front_end->reset();
  });
}

std::unique_ptr<EgressBridge> Egress::open_bridge(const BridgePlan& plan) {
  std::unique_ptr<EgressBridge> bridge;
  state_->loop.call([&] {
    bridge = std::make_unique<Bridge>(*state_, plan);
    std::vector<IpRange>& subnets = state_->config.bridge_subnets;
    if (std::ranges::count(subnets, plan.subnet.str(), &IpRange::str) == 0) subnets.push_back(plan.subnet);
  });
  return bridge;
}

}  // namespace trimus::worker
