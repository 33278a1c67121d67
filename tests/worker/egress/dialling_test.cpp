#include <deque>
#include <future>

#include "tests/worker/egress/egress_fixture.h"
#include "worker/egress/dns_client.h"
#include "worker/egress/namespace_front_end.h"
#include "worker/egress/sockets.h"

namespace trimus::worker::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using Manner = MockDns::Manner;

// The real DNS client and dialler, with a server on the test's stand-in for a LAN.
class Dialling : public EgressTest {
 protected:
  void SetUp() override {
    EgressTest::SetUp();
    if (IsSkipped()) return;
    lan.emplace(kLanHost, 80);
    config.private_ranges = {IpRange::parse(kLanRange)};
  }

  void publish(Manner manner) {
    upstream.emplace(
        std::map<std::string, std::string>{
            {"app.test", "edge.cdn.test"}, {"edge.cdn.test", "node.cdn.test"}, {"node.cdn.test", kLanHost}},
        manner);
    config.resolvers = {upstream->address()};
  }

  std::string answer_to_request(const std::string& name) {
    const Peer client = run->dial(name, 80);
    client.send(get_request(name));
    return client.read_rest();
  }

  std::optional<Server> lan;
};

TEST_F(Dialling, FollowsACnameChainWhoseTargetsStayDenied) {
  for (const Manner manner : {Manner::whole_chains, Manner::one_link_at_a_time, Manner::only_over_tcp}) {
    publish(manner);
    start({"app.test --private"});
    reach(*lan, run->dial("app.test", 80), get_request("app.test"));
    EXPECT_EQ(run->ask(query_for("edge.cdn.test")).status, dns::Status::no_such_name);
    EXPECT_EQ(run->ask(query_for("node.cdn.test")).status, dns::Status::no_such_name);
  }
}

TEST_F(Dialling, GoesOnToTheNextResolverAndRemembersTheAnswer) {
  const MockDns failing({}, Manner::failing);
  publish(Manner::whole_chains);
  config.resolvers = {server->address(), failing.address(), upstream->address()};  // The first serves no UDP.
  start({"app.test --private"});
  reach(*lan, run->dial("app.test", 80), get_request("app.test"));
  upstream.reset();
  reach(*lan, run->dial("app.test", 80), get_request("app.test"));
}

TEST_F(Dialling, APrivateAddressNeedsItsFlagForAsLongAsTheConnectionLasts) {
  publish(Manner::whole_chains);
  start({"app.test"});
  EXPECT_THAT(answer_to_request("app.test"), AllOf(StartsWith("HTTP/1.1 403 "), HasSubstr("--private")));
  EXPECT_FALSE(lan->has_caller());

  allow({"app.test --private"});
  const Peer client = run->dial("app.test", 80);
  const Peer served = reach(*lan, client, get_request("app.test"));
  allow({"app.test"});
  EXPECT_TRUE(client.is_reset());
  EXPECT_THAT(run->denials(), ElementsAre("app.test:80 private_address", "app.test:80 rule_removed"));
}

TEST_F(Dialling, APinStillNeedsARuleAndCoversOnePort) {
  start({});
  EXPECT_EQ(run->ask(query_for("ok.test")).status, dns::Status::no_such_name);
  allow({"ok.test:2526"});
  const Peer client = run->dial("ok.test", 2526);
  client.send(get_request("ok.test"));
  EXPECT_THAT(client.read_rest(), StartsWith("HTTP/1.1 502 "));
  EXPECT_FALSE(server->has_caller());
}

TEST_F(Dialling, SaysWhyAnAllowedNameCannotBeReached) {
  publish(Manner::whole_chains);
  lan.reset();
  start({"app.test --private", "gone.test"});
  EXPECT_THAT(answer_to_request("gone.test"), AllOf(StartsWith("HTTP/1.1 502 "), HasSubstr("no address")));
  EXPECT_THAT(answer_to_request("app.test"),
              AllOf(StartsWith("HTTP/1.1 502 "), HasSubstr("Connection refused")));
  EXPECT_THAT(run->denials(), IsEmpty());
}

Resolution look_up(const char* name, std::vector<SocketAddress> servers) {
  GatewayLoop loop;
  DnsClient client(loop, std::move(servers));
  std::promise<Resolution> found;
  std::unique_ptr<NameResolver::Lookup> lookup;
  loop.call([&] {
    lookup = client.resolve(Hostname::parse(name), [&](const Resolution& all) { found.set_value(all); });
  });
  Resolution resolution = found.get_future().get();
  loop.call([&] { lookup.reset(); });
  return resolution;
}

TEST_F(Dialling, AsksForTheNameAsItIsWithNoHostsFileOrSearchDomain) {
  const MockDns zone({{"localhost.corp.test", kLanHost}}, Manner::whole_chains);
  ::setenv("LOCALDOMAIN", "corp.test", 1);
  EXPECT_THAT(look_up("localhost", {zone.address()}).addresses, IsEmpty());
  ::unsetenv("LOCALDOMAIN");
  EXPECT_THAT(zone.asked(), ElementsAre("localhost", "localhost"));

  const Resolution found = look_up("localhost.corp.test", {zone.address()});
  EXPECT_THAT(found.addresses, ElementsAre(IpAddress::parse(kLanHost)));
  EXPECT_EQ(found.ttl.count(), 300);
}

TEST_F(Dialling, GoesOnFromAResolverThatStaysSilent) {
  const UniqueFd silent(::socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  serve_on(silent.get(), {IpAddress::parse("::1"), 0});
  publish(Manner::whole_chains);
  EXPECT_THAT(look_up("app.test", {local_address(silent.get()), upstream->address()}).addresses,
              ElementsAre(IpAddress::parse(kLanHost)));
  EXPECT_TRUE(wait_readable({silent.get()}, Deadline::min()));
}

// Gives scripted answers, and takes every dial to one server on loopback, so that no address is really
// dialled.
struct StubWorld : NameResolver, Dialler {
  std::unique_ptr<Lookup> resolve(const Hostname&, std::function<void(Resolution)> done) override {
    Resolution resolution;
    for (const char* address : answers.at(0)) resolution.addresses.push_back(IpAddress::parse(address));
    answers.pop_front();
    done(resolution);
    return std::make_unique<Lookup>();
  }

  UniqueFd dial(const SocketAddress& address) override {
    dialled.push_back(address.str());
    if (!address.address.is_ipv4()) throw std::system_error(ENETUNREACH, std::generic_category());
    return start_connecting(server);
  }

  std::vector<IpAddress> own_addresses() override { return {IpAddress::parse("11.0.0.7")}; }

  SocketAddress server;
  std::deque<std::vector<const char*>> answers;
  std::vector<std::string> dialled;
};

class Guards : public Dialling {
 protected:
  void serve(const std::string& rule, std::deque<std::vector<const char*>> answers) {
    world.server = server->address();
    world.answers = std::move(answers);
    loop.emplace().call([&] {
      front_end.emplace(RunContext{.facilities = {*loop, config, world, world},
                                   .client = run->client(),
                                   .rules = std::make_shared<RuleSet>(rules({rule}))},
                        NamespaceSockets::open(run->sockets()), run->sockets());
    });
  }

  std::vector<std::string> dialled() {
    std::vector<std::string> addresses;
    loop->call([&] { addresses = world.dialled; });
    return addresses;
  }

  void TearDown() override {
    if (loop) loop->call([&] { front_end.reset(); });
  }

  StubWorld world;
  std::optional<GatewayLoop> loop;
  std::optional<NamespaceFrontEnd> front_end;
};

TEST_F(Guards, ANameThatFlipsIsDialledOnlyAtTheAddressThatWasChecked) {
  serve("flip.test", {{"11.0.0.8"}, {"10.0.0.1"}, {"11.0.0.9"}});
  reach(*server, run->dial("flip.test", 80), get_request("flip.test"));
  EXPECT_THAT(answer_to_request("flip.test"), StartsWith("HTTP/1.1 403 "));
  reach(*server, run->dial("flip.test", 80), get_request("flip.test"));
  EXPECT_THAT(dialled(), ElementsAre("11.0.0.8:80", "11.0.0.9:80"));
  EXPECT_THAT(run->denials(), ElementsAre("flip.test:80 private_address"));
}

TEST_F(Guards, OfSeveralAddressesOnlyThePublicOnesAreTried) {
  serve("mixed.test", {{"127.0.0.1", "2600::1", "10.0.0.1", "11.0.0.8", "11.0.0.9"}});
  reach(*server, run->dial("mixed.test", 80), get_request("mixed.test"));
  EXPECT_THAT(dialled(), ElementsAre("[2600::1]:80", "11.0.0.8:80"));
}

TEST_F(Guards, NoRangeOpensTheHostOrItsLink) {
  config.private_ranges = {IpRange::parse("0.0.0.0/0"), IpRange::parse("::/0")};
  serve("host.test --private",
        {{"127.0.0.1", "0.0.0.0", "169.254.0.1", "11.0.0.7", "::1", "::ffff:127.0.0.1"}});
  EXPECT_THAT(answer_to_request("host.test"), HasSubstr("[egress.hosts]"));
  EXPECT_THAT(dialled(), IsEmpty());
  EXPECT_THAT(run->denials(), ElementsAre("host.test:80 forbidden_address"));
}

}  // namespace
}  // namespace trimus::worker::test
