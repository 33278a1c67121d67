#include "worker/egress/connector.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <system_error>

#include "shared/base/invalid_input.h"
#include "shared/http/proxying.h"
#include "shared/net/name_class.h"
#include "shared/os/system_error.h"
#include "worker/egress/address_class.h"
#include "worker/egress/sockets.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds kLongestTtl = 60s;
constexpr std::size_t kMaxAddresses = 16;
// The last address gets as long as the connection's own deadline allows.
constexpr auto kPatienceWithOneOfSeveral = 3s;

std::optional<SocketAddress> find_pin(const EgressConfig& config, const CompanyId& company,
                                      const Destination& destination) {
  if (const auto pin = config.hosts.find(destination); pin != config.hosts.end()) return pin->second;
  const auto own = config.company_hosts.find(company);
  if (own == config.company_hosts.end() || !own->second.contains(destination)) return std::nullopt;
  return own->second.at(destination);
}

// A host that has only HTTPS_PROXY is likely to have no other way out for port 80 either.
std::optional<http::Proxy> find_proxy_setting(const EgressConfig& config, const Destination& destination) {
  const Endpoint server{destination.name.str(), destination.port};
  auto plain = server.port == 80 ? http::plain_proxy_for(server, config.proxy_variables) : std::nullopt;
  return plain ? plain : http::proxy_for(server, config.proxy_variables);
}

}  // namespace

Connector::Connector(RunContext& run, Destination destination, std::function<void(Result)> done)
    : run_(run), destination_(std::move(destination)), done_(std::move(done)), timer_(run.facilities.loop) {
  try {
    if (const auto broker = run_.broker_at(destination_)) {
      dial(*broker);
    } else if (const auto pin = find_pin(run_.facilities.config, run_.client.company, destination_)) {
      dial(*pin);
    } else {
      proxy_ = find_proxy_setting(run_.facilities.config, destination_);
      find_addresses();
    }
  } catch (const std::runtime_error& error) {
    finish(Unreachable{error.what()});
  }
}

void Connector::find_addresses() {
  const auto known = run_.resolved.find(destination_.name);
  if (known != run_.resolved.end() && Clock::now() < known->second.expires) {
    untried_ = known->second.addresses;
    return use_addresses();
  }
  if (proxy_) {
    timer_.set(http::kLookupPatienceBehindProxy, [this] {
      lookup_.reset();
      on_resolved({});
    });
  }
  lookup_ = run_.facilities.resolver.resolve(destination_.name,
                                             [this](Resolution found) { on_resolved(std::move(found)); });
}

void Connector::on_resolved(Resolution found) {
  timer_.cancel();
  untried_ = std::move(found.addresses);
  if (!untried_.empty()) {
    untried_.resize(std::min(untried_.size(), kMaxAddresses));
    run_.resolved[destination_.name] = {untried_, Clock::now() + std::min(found.ttl, kLongestTtl)};
  } else if (proxy_) {
    // Otherwise each connection would wait for resolvers that know no outside names.
    run_.resolved[destination_.name] = {{}, Clock::now() + kLongestTtl};
  }
  use_addresses();
}

void Connector::use_addresses() {
  if (!proxy_) return dial_next();
  try {
    if (may_ask_proxy()) return find_proxy(proxy_->endpoint.host);
  } catch (const std::system_error& error) {
    return fail(error.what());
  }
  finish(Denial{destination_.name.str(), destination_.port,
                refusal_.value_or(denial_reason::kForbiddenAddress)});
}

void Connector::dial_next() {
  socket_ = {};
  while (!untried_.empty()) {
    const IpAddress address = untried_.front();
    untried_.erase(untried_.begin());
    try {
      if (proxy_) return dial({address, proxy_->endpoint.port});
      if (passes_guards(address)) return dial({address, destination_.port});
    } catch (const std::system_error& error) {
      failure_ = error.what();
    }
  }
  if (refusal_) return finish(Denial{destination_.name.str(), destination_.port, *refusal_});
  fail(failure_.value_or("the worker's resolvers gave no address for it"));
}

// Asked just before each dial, since the rules may have changed during the lookup.
bool Connector::passes_guards(const IpAddress& address) {
  const EgressConfig& config = run_.facilities.config;
  const std::vector<IpAddress> own = run_.facilities.dialler.own_addresses();
  const std::optional<EgressRule> rule = run_.rules->match(destination_.name, destination_.port);
  if (const auto refusal = address_refusal(address, rule && rule->allow_private, config, own)) {
    if (!refusal_) refusal_ = *refusal;
    return false;
  }
  is_private_ = classify(address, config.synthetic_range, own) == AddressClass::private_address;
  return true;
}

void Connector::dial(const SocketAddress& address) {
  dialled_ = address.address;
  socket_ = AsyncFd(run_.facilities.loop, run_.facilities.dialler.dial(address));
  socket_.when_writable([this] { on_answer(); });
  timer_.cancel();
  if (untried_.empty()) return;
  timer_.set(kPatienceWithOneOfSeveral, [this] {
    failure_ = "it did not answer in time";
    dial_next();
  });
}

void Connector::on_answer() {
  try {
    finish_connecting(socket_.get());
  } catch (const std::system_error& error) {
    failure_ = error.what();
    return dial_next();
  }
  if (proxy_) return on_proxy_reached(*proxy_);
  finish(Connected{socket_.release(), is_private_});
}

// The proxy resolves the name for itself, and may choose any address. So all that are known here must pass.
bool Connector::may_ask_proxy() {
  if (untried_.empty()) {
    const std::optional<EgressRule> rule = run_.rules->match(destination_.name, destination_.port);
    refusal_ = name_refusal(destination_.name, rule && rule->allow_private, run_.facilities.config);
    is_private_ = classify_name(destination_.name.str()) == AddressClass::private_address;
    return !refusal_;
  }
  bool any_is_private = false;
  for (const IpAddress& address : untried_) {
    if (!passes_guards(address)) return false;
    any_is_private = any_is_private || is_private_;
  }
  is_private_ = any_is_private;
  return true;
}

// By the system's resolver, since a proxy's name is often in /etc/hosts or relies on a search domain.
void Connector::find_proxy(const std::string& host) {
  if (const auto address = IpAddress::try_parse(host)) {
    untried_ = {*address};
    return dial_next();
  }
  auto known = run_.proxy_hosts.find(host);
  if (known == run_.proxy_hosts.end() || known->second.expires <= Clock::now()) {
    known =
        run_.proxy_hosts
            .insert_or_assign(host, RunContext::ProxyHost{http::HostLookup(host), Clock::now() + kLongestTtl})
            .first;
  }
  const http::HostLookup& lookup = known->second.lookup;
  // A copy, since several connections may wait for one lookup.
  UniqueFd done(checked(::fcntl(lookup.fd(), F_DUPFD_CLOEXEC, 0), "wait for a lookup"));
  proxy_lookup_ = AsyncFd(run_.facilities.loop, std::move(done));
  proxy_lookup_.when_readable([this, host, lookup] {
    try {
      untried_ = lookup.addresses();
    } catch (const InvalidInput& error) {
      run_.proxy_hosts.erase(host);
      return fail(std::string("its name does not resolve: ") + error.what());
    }
    dial_next();
  });
}

void Connector::on_proxy_reached(const http::Proxy& proxy) {
  timer_.cancel();
  if (destination_.port == 80 && run_.forwarded.contains(destination_.name))
    return finish(Connected{.socket = socket_.release(), .is_private = is_private_, .forwarder = proxy});
  tunnel_.emplace(run_.facilities.loop, socket_,
                  http::tunnel_request(proxy, {destination_.name.str(), destination_.port}),
                  [this](ProxyTunnel::Answer answer) { on_tunnel_answer(std::move(answer)); });
}

void Connector::on_tunnel_answer(ProxyTunnel::Answer answer) {
  if (answer.status / 100 == 2)
    return finish(Connected{socket_.release(), is_private_, std::move(answer.rest)});
  if (answer.status == 0) return fail("it sent no HTTP reply");
  // Many proxies open tunnels only to port 443.
  const bool may_forward = answer.status == 501 || (answer.status / 100 == 4 && answer.status != 407);
  if (destination_.port != 80 || !may_forward)
    return fail("it " + http::describe_proxy_refusal(std::to_string(answer.status)));
  run_.forwarded.insert(destination_.name);
  untried_.insert(untried_.begin(), dialled_);
  dial_next();
}

void Connector::fail(const std::string& cause) {
  finish(
      Unreachable{proxy_ ? fmt::format("the worker's proxy {}: {}", proxy_->endpoint.str(), cause) : cause});
}

// Deferred, because the caller may be the constructor or a lookup, and neither may be destroyed.
void Connector::finish(Result result) {
  result_ = std::move(result);
  timer_.set({}, [this, done = done_] { done(std::move(*result_)); });
}

}  // namespace trimus::worker
