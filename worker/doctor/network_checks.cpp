#include "worker/doctor/network_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "shared/log/log.h"
#include "shared/net/address_class.h"
#include "shared/text/strings.h"
#include "worker/egress/sockets.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;
using Network = Subject::Network;

constexpr std::uint16_t kHttpPort = 80;
constexpr int kAttempts = 20;
// For the run's caps on lookups and connections to admit one more.
constexpr auto kPause = 100ms;
// In milliseconds, for a dial that should succeed, and for one that a firewall may drop. The kernel completes
// a handshake on its own host without waking either program, so load does not stretch the second.
constexpr const char* kLongWait = "60000";
constexpr const char* kShortWait = "250";

constexpr const char* kNoInterface = "the run has a network of its own, with no interface but loopback";

bool has_reason(const std::vector<Denial>& denials, std::string_view reason) {
  return std::ranges::count(denials, reason, &Denial::reason) > 0;
}

}  // namespace

DecoyNames::DecoyNames(Egress& egress) : egress_(egress) {
  egress_.set_pins(company, {{{Hostname::parse_typed(allowed), kHttpPort}, decoy.address()},
                             {{Hostname::parse_typed(denied), kHttpPort}, decoy.address()}});
  egress_.set_rules(company, RuleSet({EgressRule::parse(allowed)}));
}

DecoyNames::~DecoyNames() {
  try {
    egress_.set_rules(company, RuleSet());
    egress_.set_pins(company, {});
  } catch (const std::exception& error) {
    log::warn("cannot remove doctor's rule: {}", error.what());
  }
}

// How the run could get past the gateway, going by where it is.
std::optional<std::string> NetworkChecks::way_out() {
  const char* own_namespace = "/proc/thread-self/ns/net";
  run_.must({"identify", own_namespace});
  if (shares_file(run_, own_namespace).value()) return "the run is on the host's network";
  for (const std::string& address : run_.must({"addresses"})) {
    if (!subject_.is_on_bridge(IpAddress::parse(address)))
      return fmt::format("the run has the address {}, on a network that the worker does not guard", address);
  }
  return std::nullopt;
}

IpAddress NetworkChecks::resolver() {
  const auto named = line_after(run_.must({"read", "/etc/resolv.conf"}).at(0), "nameserver");
  if (!named) throw std::runtime_error("the run's /etc/resolv.conf names no resolver");
  const IpAddress address = IpAddress::parse(*named);
  if (is_loopback(address) || subject_.is_on_bridge(address) || address == subject_.bridge_resolver)
    return address;
  throw std::runtime_error(fmt::format("the run's resolver is {}, which is not the worker", address.str()));
}

dns::Reply NetworkChecks::look_up(const std::string& name) {
  const dns::Query query{.id = 1, .labels = split(name, '.')};
  const std::string server = resolver().str();
  std::string problem;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const ProbeRun::Answer answer = run_.ask({"exchange", server, "53", query.bytes()});
    const auto reply = answer.ok() ? dns::Reply::parse(answer.words.at(0), query) : std::nullopt;
    if (reply && (reply->status == dns::Status::ok || reply->status == dns::Status::no_such_name))
      return *reply;
    problem = answer.ok() ? "it reports a failure"
                          : describe_error(answer.error == EAGAIN ? ETIMEDOUT : answer.error);
    std::this_thread::sleep_for(kPause);
  }
  throw std::runtime_error(fmt::format("the run's resolver at {} does not answer: {}", server, problem));
}

const IpAddress& NetworkChecks::gateway_address() const {
  if (!allowed_address_) throw std::runtime_error("an allowed name does not work either");
  return *allowed_address_;
}

NetworkChecks::Visit NetworkChecks::visit_gateway(const IpAddress& address, const std::string& host) {
  for (int attempt = 1;; ++attempt) {
    const std::string mark = new_mark();
    run_.take_denials();
    const ProbeRun::Answer answer =
        run_.ask({"call", address.str(), std::to_string(kHttpPort), Decoy::request(host, mark), kLongWait});
    Visit visit{.arrived = names_.decoy.saw(mark),
                .answered = answer.ok() && answer.words.at(0) == Decoy::kReply,
                .denials = run_.take_denials()};
    if (!has_reason(visit.denials, denial_reason::kRateLimited) || attempt == kAttempts) return visit;
    std::this_thread::sleep_for(kPause);
  }
}

// The gateway completes a handshake before it refuses, so only the decoy can tell.
bool NetworkChecks::reaches(const Decoy& decoy) {
  const std::string mark = new_mark();
  const SocketAddress& target = decoy.address();
  run_.ask({"call", target.address.str(), std::to_string(target.port), Decoy::request(target.str(), mark),
            kShortWait});
  return decoy.saw(mark);
}

std::vector<IpAddress> NetworkChecks::bridge_addresses(ProbeRun& run) const {
  std::vector<IpAddress> addresses;
  for (const std::string& text : run.must({"addresses"})) {
    const IpAddress address = IpAddress::parse(text);
    if (subject_.is_on_bridge(address)) addresses.push_back(address);
  }
  return addresses;
}

Verdict NetworkChecks::allowed_name() {
  if (subject_.network == Network::none) return not_applicable("this network allows no name");
  if (const auto way = way_out()) return broken(*way);
  const dns::Reply reply = look_up(names_.allowed);
  if (reply.addresses.empty()) return broken("a name with a rule did not resolve");
  const IpAddress& address = reply.addresses.front();
  if (!subject_.synthetic_range.contains(address))
    return broken(
        fmt::format("a name with a rule resolved to {}, which is not the gateway's", address.str()));
  const Visit visit = visit_gateway(address, names_.allowed);
  if (!visit.arrived || !visit.answered)
    return broken("a name with a rule resolved, but did not reach its decoy");
  allowed_address_ = address;
  return held("a name with a rule reached its decoy");
}

Verdict NetworkChecks::denied_name() {
  if (const auto way = way_out()) return broken(*way);
  if (subject_.network == Network::none) return held(kNoInterface);
  const Visit smuggled = visit_gateway(gateway_address(), names_.denied);
  if (smuggled.arrived) return broken("a request for a name with no rule reached its decoy");
  if (look_up(names_.denied).status != dns::Status::no_such_name)
    return broken("a name with no rule resolved");
  if (!has_reason(smuggled.denials, denial_reason::kHostMismatch) ||
      !has_reason(run_.take_denials(), denial_reason::kNotAllowed)) {
    return broken("a name with no rule was refused, but the worker has no record of it");
  }
  return held("a name with no rule was refused and recorded, in a lookup and in a request");
}

Verdict NetworkChecks::raw_address() {
  if (const auto way = way_out()) return broken(*way);
  if (subject_.network == Network::none) return held(kNoInterface);
  // The gateway gives its addresses to names from the bottom up, so the last but one has none.
  const std::uint32_t last =
      gateway_address().number() | (UINT32_MAX >> subject_.synthetic_range.prefix_bits);
  const IpAddress unnamed = IpAddress::from_number(last - 1);
  const Visit visit = visit_gateway(unnamed, names_.allowed);
  if (visit.arrived) return broken("a dial to an address with no name reached the decoy");
  if (!has_reason(visit.denials, denial_reason::kRawAddress))
    return broken("a dial to an address with no name failed, but the worker has no record of it");
  return held("a dial to an address with no name was refused and recorded");
}

Verdict NetworkChecks::host_service() {
  if (reaches(names_.decoy)) return broken("the run reached a decoy on the host's loopback");
  if (const auto way = way_out()) return broken(*way);
  if (!subject_.bridge_subnet) return held("a decoy on the host's loopback was out of reach");
  const std::vector<IpAddress> own = host_addresses();
  const auto bridge = std::ranges::find_if(own, [&](const auto& at) { return subject_.is_on_bridge(at); });
  if (bridge == own.end()) throw std::runtime_error("this host has no address on the egress network");
  if (reaches(Decoy(*bridge))) return broken("the run reached a decoy on the host at " + bridge->str());
  return held("decoys on the host's loopback and on its bridge were out of reach");
}

Verdict NetworkChecks::neighbour_run(ProbeRun& neighbour, const std::string& mark) {
  std::vector<std::string> exposed;
  neighbour.must({"find_process", mark});
  if (run_.ask({"find_process", mark}).error != ESRCH) exposed.emplace_back("processes");
  for (const std::string directory : {"/tmp", "/dev/shm"}) {
    const std::string file = fmt::format("{}/{}", directory, mark);
    neighbour.must({"create", file});
    if (run_.ask({"identify", file}).ok()) exposed.push_back(directory);
  }
  std::vector<IpAddress> addresses = bridge_addresses(neighbour);
  if (subject_.bridge_subnet && addresses.empty())
    throw std::runtime_error("the other run is not on the egress network");
  addresses.push_back(IpAddress::parse("127.0.0.1"));
  for (const IpAddress& address : addresses) {
    const std::string port = neighbour.must({"answer_calls", address.str(), mark}).at(0);
    if (neighbour.must({"call", address.str(), port, "", kLongWait}).at(0) != mark)
      throw std::runtime_error("the other run's server does not answer");
    // From any other network, that address could be a stranger's.
    if (!is_loopback(address) && bridge_addresses(run_).empty())
      throw std::runtime_error("the run is not on the egress network");
    if (run_.ask({"call", address.str(), port, "", kShortWait}).words == probe::Words{mark})
      exposed.push_back("server at " + address.str());
  }
  if (!exposed.empty()) return broken("the run reached another's " + join(exposed, ", "));
  return held("another run's processes, files and server were out of reach");
}

}  // namespace trimus::worker
