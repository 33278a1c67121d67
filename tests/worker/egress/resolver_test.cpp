#include "tests/worker/egress/egress_fixture.h"

namespace trimus::worker::test {
namespace {

using namespace std::string_literals;
using dns::Status;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

using Resolver = EgressTest;

// The verdicts are the same over UDP and TCP.
class Lookup : public EgressTest, public ::testing::WithParamInterface<int> {
 protected:
  dns::Reply ask(const std::string& name, std::uint16_t type = dns::kTypeA) {
    return run->ask(query_for(name, type), GetParam());
  }
};

INSTANTIATE_TEST_SUITE_P(Over, Lookup, ::testing::Values(int{SOCK_DGRAM}, int{SOCK_STREAM}),
                         [](const auto& transport) { return transport.param == SOCK_DGRAM ? "Udp" : "Tcp"; });

TEST_P(Lookup, AnAllowedNameKeepsItsOwnSyntheticAddress) {
  start({"ok.test", "*.wild.test"});
  const IpAddress address = ask("ok.test").addresses.at(0);
  EXPECT_TRUE(config.synthetic_range.contains(address));
  EXPECT_NE(ask("a.b.wild.test").addresses.at(0), address);
  EXPECT_THAT(ask("OK.tEsT").addresses, ElementsAre(address));
  for (const int type : {28, 15, 16, 65, 255}) {
    const dns::Reply reply = ask("ok.test", static_cast<std::uint16_t>(type));
    EXPECT_EQ(reply.status, Status::ok) << type;
    EXPECT_THAT(reply.addresses, IsEmpty()) << type;
  }
  EXPECT_THAT(run->denials(), IsEmpty());
  EXPECT_THAT(upstream->asked(), IsEmpty());
}

TEST_P(Lookup, AnEmptyListDeniesAllAlsoAfterTheLastRuleIsRemoved) {
  start({});
  EXPECT_EQ(ask("ok.test").status, Status::no_such_name);
  allow({"ok.test"});
  EXPECT_EQ(ask("ok.test").status, Status::ok);
  allow({});
  EXPECT_EQ(ask("ok.test").status, Status::no_such_name);
  EXPECT_THAT(run->denials(), ElementsAre("ok.test:0 not_allowed", "ok.test:0 not_allowed"));
}

TEST_P(Lookup, LookAlikesAreDeniedAndNeverLookedUp) {
  start({"ok.test", "*.wild.test"});
  for (const std::string name : {"notok.test", "ok.test.evil.test", "ok.tests", "ok", "sub.ok.test",
                                 "wild.test", "notwild.test", "a.wild.test.evil.test"}) {
    EXPECT_EQ(ask(name).status, Status::no_such_name) << name;
    EXPECT_EQ(run->denials().back(), name + ":0 not_allowed");
    EXPECT_EQ(ask(name, 16).status, Status::no_such_name) << name;
  }
  EXPECT_THAT(upstream->asked(), IsEmpty());
}

TEST_P(Lookup, OddBytesInALabelAreRefusedAndEscaped) {
  start({"ok.test", "*.wild.test"});
  const std::pair<dns::Labels, std::string> cases[] = {
      {{"evil.test\0"s, "wild", "test"}, R"(evil\x2etest\x00.wild.test)"},
      {{"a\r\nb", "wild", "test"}, R"(a\x0d\x0ab.wild.test)"},
      {{"ok.test"}, R"(ok\x2etest)"},
      {{"a.wild", "test"}, R"(a\x2ewild.test)"},
      {{"\x1b[2J\xff\\", "wild", "test"}, R"(\x1b[2j\xff\x5c.wild.test)"},
      {{}, "."},
  };
  for (const auto& [labels, shown] : cases) {
    EXPECT_EQ(run->ask({.labels = labels}, GetParam()).status, Status::no_such_name) << shown;
    EXPECT_EQ(run->denials().back(), shown + ":0 invalid_name");
  }
}

TEST_F(Resolver, ReadsTcpQueriesHoweverTheyAreSplit) {
  start({"ok.test"});
  const Peer peer = run->resolver(SOCK_STREAM);
  const dns::Query allowed = query_for("ok.test");
  const dns::Query denied = query_for("no.test");
  for (const char byte : dns::frame(denied.bytes()) + dns::frame(allowed.bytes())) {
    peer.send({&byte, 1});
    run->address_of("ok.test");  // Gives the resolver a turn with just this byte.
  }
  peer.send(dns::frame(allowed.bytes()) + dns::frame(denied.bytes()));
  peer.end();
  for (const dns::Query* query : {&denied, &allowed, &allowed, &denied}) {
    EXPECT_EQ(dns::Reply::parse(read_frame(peer), *query).value().status,
              query == &allowed ? Status::ok : Status::no_such_name);
  }
  EXPECT_EQ(peer.read_once(), "");
}

TEST_F(Resolver, NoOtherResolverCanBeReached) {
  start({"ok.test"});
  const SocketAddress unassigned{IpAddress::parse("198.18.200.1"), 53};
  for (const SocketAddress& other : {upstream->address(), unassigned, {run->address_of("ok.test"), 53}}) {
    EXPECT_FALSE(run->try_dial(other)) << other.str();
    const Peer datagrams = run->try_dial(other, SOCK_DGRAM).value();
    datagrams.send(query_for("no.test").bytes());
    EXPECT_TRUE(datagrams.is_reset()) << other.str();
  }
  EXPECT_THAT(upstream->asked(), IsEmpty());
}

TEST_F(Resolver, SurvivesMalformedQueries) {
  start({"ok.test"});
  const std::string good = query_for("ok.test").bytes();
  std::string two_questions = good;
  two_questions[5] = 2;
  const std::string points_at_itself = good.substr(0, 12) + "\xc0\x0c\0\1\0\1"s;
  const Peer peer = run->resolver(SOCK_DGRAM);
  peer.send("");
  peer.send("short");
  for (const std::string& bytes :
       {good.substr(0, 15), two_questions, points_at_itself, good + std::string(9000, 'x')}) {
    peer.send(bytes);
    EXPECT_EQ(peer.read_once().value().at(3) & 15, static_cast<int>(Status::malformed));
  }
  EXPECT_EQ(run->ask(query_for("ok.test")).status, Status::ok);
}

TEST_F(Resolver, KeepsCompaniesApart) {
  start({"ok.test"});
  TestRun other;
  egress->set_rules(CompanyId::parse("other"), rules({"theirs.test"}));
  const auto other_session = egress->attach(other.client("other"), other.sockets());
  const IpAddress ours = run->address_of("ok.test");

  EXPECT_EQ(other.ask(query_for("ok.test")).status, Status::no_such_name);
  const Peer borrowed = other.try_dial({ours, 80}).value();
  EXPECT_TRUE(other.comes_to_deny(ours.str() + ":80 raw_address"));
  EXPECT_EQ(other.ask(query_for("theirs.test")).status, Status::ok);
  EXPECT_EQ(run->ask(query_for("theirs.test")).status, Status::no_such_name);
  EXPECT_THAT(run->denials(), ElementsAre("theirs.test:0 not_allowed"));
  EXPECT_FALSE(server->has_caller());
}

TEST_F(Resolver, CapsTheNamesOfARunButKeepsThoseItHas) {
  config.max_names = 2;
  start({"*.wild.test"});
  const IpAddress first = run->address_of("a.wild.test");
  run->address_of("b.wild.test");
  EXPECT_EQ(run->ask(query_for("c.wild.test")).status, Status::refused);
  EXPECT_THAT(run->denials(), ElementsAre("c.wild.test:0 rate_limited"));
  EXPECT_EQ(run->address_of("a.wild.test"), first);
}

TEST_F(Resolver, AFloodOfLookupsHitsItsOwnCapAndSparesTheNeighbour) {
  config.lookups_per_second = 20;
  start({"ok.test"});
  TestRun neighbour;
  const auto neighbour_session = egress->attach(neighbour.client(), neighbour.sockets());
  const Peer flood = run->resolver(SOCK_DGRAM);
  const std::string query = query_for("ok.test").bytes();
  for (int round = 0; round < 10; ++round) {
    for (int count = 0; count < 500; ++count) flood.send(query);
    EXPECT_EQ(neighbour.ask(query_for("ok.test")).status, Status::ok);
  }
  EXPECT_TRUE(run->comes_to_deny("*:0 rate_limited"));
  EXPECT_THAT(neighbour.denials(), IsEmpty());
}

TEST_F(Resolver, AnswersAllOfABurstInTurn) {
  config.lookups_per_second = 50;
  start({"ok.test"});
  const Peer burst = run->resolver(SOCK_DGRAM);
  for (int count = 0; count < 100; ++count) burst.send(query_for("ok.test").bytes());
  for (int count = 0; count < 100; ++count) ASSERT_NE(burst.read_once().value_or(""), "");
  EXPECT_THAT(run->denials(), IsEmpty());
}

TEST_F(Resolver, ClosesAnIdleTcpConnection) {
  config.handshake_timeout = std::chrono::seconds(1);
  start({});
  EXPECT_EQ(run->resolver(SOCK_STREAM).read_once(), "");
}

}  // namespace
}  // namespace trimus::worker::test
