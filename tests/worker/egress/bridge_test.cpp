#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>

#include <future>
#include <nlohmann/json.hpp>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "tests/support/machine.h"
#include "tests/worker/egress/test_network.h"
#include "worker/egress/address_class.h"
#include "worker/egress/sockets.h"
#include "worker/isolation/container/firewall.h"
#include "worker/isolation/container/network_settings.h"

namespace trimus::worker::test {
namespace {

using testing::HasSubstr;
using trimus::test::complaint_of;

EgressLayout small_layout() { return EgressLayout::of({.egress_subnet = IpRange::parse("198.18.0.0/28")}); }

void shell(const std::string& script) {
  const CommandResult result =
      run_command({.argv = {"sh", "-ec", script}, .environment = {{"PATH", "/usr/sbin:/usr/bin"}}},
                  Clock::now() + trimus::test::kPatience);
  if (result.status != 0) throw std::runtime_error(script + ": " + result.err);
}

// A network namespace at the end of a cable.
class Machine {
 public:
  // `host_side` is a command to which the name of the cable is added.
  Machine(const std::string& cable, const std::string& host_side, const std::string& address) {
    const UniqueFd home = open_file("/proc/thread-self/ns/net", O_RDONLY);
    checked(::unshare(CLONE_NEWNET), "make a namespace");
    namespace_ = open_file("/proc/thread-self/ns/net", O_RDONLY);
    checked(::setns(home.get(), CLONE_NEWNET), "leave a namespace");
    const std::string path =
        "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(namespace_.get());
    shell("ip link add " + cable + " up type veth peer name eth0 netns " + path + "; " + host_side + " " +
          cable + "; nsenter --net=" + path + " sh -ec 'ip link set eth0 up; ip address add " + address +
          " dev eth0; ip route add default dev eth0'");
  }

  // Whether a connection is made. A dropped one is given two seconds, and a wanted one much longer.
  bool reaches(const SocketAddress& address, std::chrono::seconds limit = std::chrono::seconds(2)) const {
    const UniqueFd socket = inside([&] { return start_connecting(address); });
    pollfd watched{.fd = socket.get(), .events = POLLOUT};
    if (::poll(&watched, 1, poll_timeout(Clock::now() + limit)) != 1) return false;
    // The gateway resets a stranger, once it has accepted it.
    const int error = read_option(socket.get(), SO_ERROR);
    return error == 0 || error == ECONNRESET;
  }

  UniqueFd listen(const SocketAddress& address) const {
    return inside([&] {
      UniqueFd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
      serve_on(socket.get(), address);
      return socket;
    });
  }

 private:
  UniqueFd inside(const std::function<UniqueFd()>& make) const {
    return std::async(std::launch::async,
                      [&] {
                        checked(::setns(namespace_.get(), CLONE_NEWNET), "enter a namespace");
                        return make();
                      })
        .get();
  }

  UniqueFd namespace_;
};

using BridgeFirewall = NetworkTest;

// The bridge is in the test's own namespace, where no engine adds rules of its own.
TEST_F(BridgeFirewall, SeparatesNeighboursWithoutBrNetfilterAndHidesTheListeners) {
  const EgressLayout layout = small_layout();
  shell("ip link add " + layout.bridge + " up type bridge; ip address add 198.18.0.9/28 dev " +
        layout.bridge +
        "; switch=/proc/sys/net/bridge/bridge-nf-call-iptables; [ ! -e $switch ] || echo 0 >$switch");
  const std::string plug = "ip link set master " + layout.bridge + " dev";
  const Machine first("first", plug, "198.18.0.10/28");
  const Machine second("second", plug, "198.18.0.11/28");
  const Machine outsider("outsider", "ip address add 10.78.0.1/24 dev", "10.78.0.2/24");
  const SocketAddress neighbour = SocketAddress::parse("198.18.0.11:8000");
  const UniqueFd listening = second.listen(neighbour);

  Egress egress({});
  const auto bridge =
      egress.open_bridge({layout.subnet, layout.synthetic, layout.dns_listen, {layout.gateway}});
  ASSERT_TRUE(first.reaches(neighbour, trimus::test::kPatience));
  ASSERT_TRUE(outsider.reaches(bridge->service().gateway, trimus::test::kPatience));

  Firewall firewall(layout);
  firewall.raise(bridge->service());
  EXPECT_FALSE(first.reaches(neighbour));
  EXPECT_FALSE(outsider.reaches(bridge->service().gateway));
}

using BridgeSession = NetworkTest;

TEST_F(BridgeSession, ServesItsAddressWithItsCompanysRulesUntilItEnds) {
  const EgressLayout layout = small_layout();
  const IpAddress loopback = IpAddress::parse("127.0.0.1");
  Egress egress({});
  const auto bridge = egress.open_bridge({layout.subnet, layout.synthetic, {loopback}, {loopback}});
  const dns::Query query = query_for("ok.test");
  const auto dial_resolver = [&] {
    UniqueFd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_storage native = bridge->service().dns_streams.to_native();
    // The gateway may reset a connection before connect() returns. The read then finds it ended.
    const int result = ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&native), sizeof native);
    EXPECT_TRUE(result == 0 || errno == ECONNRESET) << errno;
    return Peer(std::move(socket));
  };
  const auto ask = [&] {
    const Peer peer = dial_resolver();
    peer.send(dns::frame(query.bytes()));
    return dns::Reply::parse(read_frame(peer), query).value();
  };

  auto session = bridge->attach({.company = CompanyId::initial()}, loopback);
  EXPECT_THROW(static_cast<void>(bridge->attach({.company = CompanyId::initial()}, loopback)),
               std::logic_error);
  EXPECT_EQ(ask().status, dns::Status::no_such_name);
  egress.set_rules(CompanyId::initial(), rules({"ok.test"}));
  EXPECT_TRUE(layout.synthetic.contains(ask().addresses.at(0)));

  session.reset();
  egress.set_rules(CompanyId::initial(), rules({"ok.test"}));
  EXPECT_EQ(dial_resolver().read_rest(), "");
  session = bridge->attach({.company = CompanyId::parse("other")}, loopback);
  EXPECT_EQ(ask().status, dns::Status::no_such_name);
}

TEST(EgressLayout, GivesEachAddressOnceAndSkipsThoseInUse) {
  AddressPool pool(EgressLayout::of(
      {.egress_subnet = IpRange::parse("198.18.0.0/28"), .dns_default = IpAddress::parse("198.18.0.11")}));
  const std::set in_use{IpAddress::parse("198.18.0.13")};
  EXPECT_EQ(pool.take(in_use).str(), "198.18.0.10");
  pool.give_back(IpAddress::parse("198.18.0.10"));
  for (const char* expected : {"198.18.0.12", "198.18.0.14", "198.18.0.10"})
    EXPECT_EQ(pool.take(in_use).str(), expected);
  EXPECT_THROW(pool.take(in_use), std::runtime_error);
}

TEST(EgressLayout, TheDefaultsAreThoseDocumented) {
  const EgressLayout layout = EgressLayout::of({});
  EXPECT_EQ(layout.network, "trimus-egress-allowlist");
  EXPECT_EQ(layout.synthetic.str(), "198.18.0.0/16");
  EXPECT_EQ(layout.containers.str(), "198.19.0.0/16");
  EXPECT_EQ(layout.resolver.str(), "198.19.0.1");
  EXPECT_EQ(EgressLayout::of({.dns_listen = SocketAddress{.port = 53}}).dns_listen.str(), "198.19.0.1:53");
  for (const char* address : {"127.0.0.1", "::1", "224.0.0.1", "198.19.255.255"}) {
    EXPECT_THAT(complaint_of([&] { EgressLayout::of({.dns_default = IpAddress::parse(address)}); }),
                HasSubstr("TRIMUS_EGRESS_DNS_DEFAULT"));
  }
}

TEST(NetworkSettings, EachWeakerSettingIsAFault) {
  const Json sound = network_settings(small_layout(), WorkerId::generate());
  EXPECT_EQ(network_fault(sound, small_layout()), std::nullopt);
  const std::map<std::string, Json> changes{{"/Driver", "macvlan"},
                                            {"/Internal", false},
                                            {"/EnableIPv6", true},
                                            {"/Options", nullptr},
                                            {"/Options/com.docker.network.bridge.enable_icc", "true"},
                                            {"/Options/com.docker.network.bridge.name", "other"},
                                            {"/IPAM/Config/0/Subnet", "198.18.0.0/27"},
                                            {"/IPAM/Config/1", {{"Subnet", "198.18.1.0/24"}}}};
  for (const auto& [path, value] : changes) {
    Json network = sound;
    network[Json::json_pointer(path)] = value;
    EXPECT_TRUE(network_fault(network, small_layout())) << path;
  }
}

TEST(NetworkSettings, AResolverBeyondTheSubnetIsRefusedWhereContainersHaveNoRouteToIt) {
  for (const char* version : {"20.10.24+dfsg1", "23.0.11", "25.0.5", "28.2.2", "dev"})
    EXPECT_EQ(resolver_obstacle(version, small_layout()), std::nullopt) << version;

  const EgressLayout beyond = EgressLayout::of({.dns_default = IpAddress::parse("10.78.0.1")});
  EXPECT_FALSE(resolver_obstacle("24.0.9", beyond));
  EXPECT_TRUE(resolver_obstacle("28.2.2", beyond));
}

TEST(BridgeSubnet, IsForbiddenEvenWithinAPrivateRange) {
  const EgressConfig config{.private_ranges = {IpRange::parse("10.0.0.0/8")},
                            .bridge_subnets = {IpRange::parse("10.78.0.0/16")}};
  EXPECT_EQ(address_refusal(IpAddress::parse("10.78.0.5"), true, config, {}),
            denial_reason::kForbiddenAddress);
  EXPECT_EQ(address_refusal(IpAddress::parse("10.79.0.5"), true, config, {}), std::nullopt);
}

}  // namespace
}  // namespace trimus::worker::test
