#include <sys/socket.h>

#include <iterator>

#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "tests/worker/egress/egress_fixture.h"
#include "worker/egress/sockets.h"

namespace trimus::worker::test {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

using Gateway = EgressTest;

const std::string kResponse = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi";
const std::string kTlsAlert = "\x15\3\3\0\2\2\x31"s;
// In the synthetic range, but given to no name.
const IpAddress kRawAddress = IpAddress::parse("198.18.200.1");

auto is_403_with(const std::string& text) { return AllOf(StartsWith("HTTP/1.1 403 "), HasSubstr(text)); }

std::ptrdiff_t open_descriptors() { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); }

TEST_F(Gateway, ChecksEveryRequestOfAConnection) {
  start({"ok.test", "other.test"});
  const Peer client = run->dial("ok.test", 80);
  const Peer served = reach(*server, client);
  served.send(kResponse);
  EXPECT_EQ(client.read(kResponse.size()), kResponse);

  client.send(get_request("ok.test") + get_request("other.test"));
  EXPECT_EQ(served.read_rest(), get_request("ok.test"));
  served.send(kResponse);
  served.end();
  EXPECT_EQ(client.read(kResponse.size()), kResponse);
  EXPECT_THAT(client.read_rest(), is_403_with("other.test"));
  EXPECT_THAT(run->denials(), ElementsAre("other.test:80 host_mismatch"));
}

TEST_F(Gateway, AWrongHostReachesNoServer) {
  start({"ok.test"});
  const Peer client = run->dial("ok.test", 80);
  client.send(get_request("other.test"));
  EXPECT_THAT(client.read_rest(), is_403_with("the connection was made to ok.test"));
  // A client that was slow to speak may have caused a dial.
  EXPECT_EQ(server->has_caller() ? server->accept().read_rest() : "", "");
}

TEST_F(Gateway, ChecksATlsHelloThatIsSplitOverRecordsAndPackets) {
  start({"ok.test"});
  const auto send_hello = [&](const Peer& client, const std::string& name) {
    const std::string records = tls_records(client_hello({name}), 30);
    for (std::size_t at = 0; at < records.size(); at += 11) {
      client.send(records.substr(at, 11));
      run->address_of("ok.test");  // Gives the gateway a turn with just this piece.
    }
    return records;
  };
  const Peer good = run->dial("ok.test", 443);
  const std::string records = send_hello(good, "ok.test");
  EXPECT_EQ(server->accept().read(records.size()), records);

  const Peer bad = run->dial("ok.test", 443);
  send_hello(bad, "other.test");
  EXPECT_EQ(bad.read_rest(), kTlsAlert);
  EXPECT_THAT(run->denials(), ElementsAre("other.test:443 host_mismatch"));
  EXPECT_EQ(server->has_caller() ? server->accept().read_rest() : "", "");
}

TEST_F(Gateway, CarriesRealTlsIncludingAHelloRetry) {
  const TemporaryDirectory directory;
  const std::string key = directory.path() / "key.pem";
  const std::string certificate = directory.path() / "certificate.pem";
  ASSERT_EQ(run->execute({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                          "-nodes", "-subj", "/CN=ok.test", "-keyout", key, "-out", certificate})
                .status,
            0);
  // No client guesses this group, so a TLS 1.3 server has to ask for a second hello.
  const ChildProcess tls_server({.argv = {"openssl", "s_server", "-accept", "127.0.0.1:4433", "-www",
                                          "-groups", "P-384", "-key", key, "-cert", certificate}});
  config.hosts[{Hostname::parse("ok.test"), 443}] = SocketAddress::parse("127.0.0.1:4433");
  start({"ok.test"});
  const auto fetch = [&](const std::string& name, const char* version) {
    return run->execute({"curl", "-sS", "--tls-max", version, "--cacert", certificate, "--resolve",
                         name + ":443:" + run->address_of("ok.test").str(), "https://" + name + "/"});
  };
  ASSERT_TRUE(eventually([&] { return fetch("ok.test", "1.3").status == 0; })) << fetch("ok.test", "1.3").err;
  EXPECT_THAT(fetch("ok.test", "1.2").out, HasSubstr("TLSv1.2"));
  EXPECT_THAT(fetch("other.test", "1.3").err, HasSubstr("access denied"));
  EXPECT_THAT(run->denials(), ElementsAre("other.test:443 host_mismatch"));
}

TEST_F(Gateway, RefusesAndRecordsRawAddresses) {
  start({"ok.test"});
  const Peer http = run->try_dial({kRawAddress, 80}).value();
  http.send(get_request("ok.test"));
  EXPECT_THAT(http.read_rest(), is_403_with("use an allowed name"));
  const Peer tls = run->try_dial({kRawAddress, 443}).value();
  tls.send(tls_records(client_hello({"ok.test"})));
  EXPECT_EQ(tls.read_rest(), kTlsAlert);
  EXPECT_FALSE(run->try_dial({kRawAddress, 22}));
  session.reset();
  EXPECT_THAT(run->denials(), ElementsAre("198.18.200.1:80 raw_address", "198.18.200.1:443 raw_address",
                                          "198.18.200.1:22 raw_address"));
  EXPECT_FALSE(server->has_caller());
}

TEST_F(Gateway, SaysWhichRuleWouldAllowAPort) {
  start({"ok.test:2525"});
  const Peer client = run->dial("ok.test", 80);
  client.send(get_request("ok.test"));
  EXPECT_THAT(client.read_rest(), is_403_with("trimus egress allow ok.test"));
  EXPECT_TRUE(run->dial("ok.test", 443).is_reset()) << "a silent client is not kept waiting";
  EXPECT_FALSE(run->try_dial({run->address_of("ok.test"), 22}));
  EXPECT_TRUE(run->comes_to_deny("ok.test:22 port_not_allowed"));
  EXPECT_EQ(run->denials().at(0), "ok.test:80 port_not_allowed");
  EXPECT_FALSE(server->has_caller());
}

TEST_F(Gateway, LeavesTheRunItsOwnLoopback) {
  start({"ok.test:2525"});
  run->address_of("ok.test");
  const SocketAddress own = SocketAddress::parse("127.0.0.1:2525");
  const UniqueFd listener = run->sockets()(SOCK_STREAM);
  serve_on(listener.get(), own);
  EXPECT_TRUE(run->try_dial(own));
  EXPECT_FALSE(run->try_dial(server->address()));
  session.reset();
  EXPECT_FALSE(server->has_caller());
  EXPECT_THAT(run->denials(), IsEmpty());
}

TEST_F(Gateway, LetsAServerSpeakFirst) {
  start({"ok.test", "ok.test:2525"});
  for (const int port : {2525, 443}) {
    const Peer client = run->dial("ok.test", static_cast<std::uint16_t>(port));
    const Peer served = server->accept();
    served.send("220 ready\r\n");
    EXPECT_EQ(client.read(11), "220 ready\r\n");
    client.send("QUIT\r\n");
    EXPECT_EQ(served.read(6), "QUIT\r\n");
  }
}

TEST_F(Gateway, PassesOnAHalfCloseInEitherDirectionAndThenLetsGo) {
  start({"ok.test:2525"});
  const std::string bulk = '\0' + random_bytes(std::size_t{16} << 20U);
  run->address_of("ok.test");
  const std::ptrdiff_t descriptors = open_descriptors();
  for (const bool client_ends_first : {true, false}) {
    const Peer client = run->dial("ok.test", 2525);
    const Peer served = server->accept();
    for (const bool from_client : {client_ends_first, !client_ends_first}) {
      const std::jthread sender([&] {
        (from_client ? client : served).send(bulk);
        (from_client ? client : served).end();
      });
      EXPECT_TRUE((from_client ? served : client).read_rest() == bulk);
    }
  }
  EXPECT_TRUE(eventually([&] { return open_descriptors() == descriptors; }));
}

TEST_F(Gateway, PassesOnAReset) {
  start({"ok.test"});
  const Peer client = run->dial("ok.test", 80);
  reset_on_close(reach(*server, client).fd());
  EXPECT_TRUE(client.is_reset());
}

TEST_F(Gateway, PassesOnTheResetOfAClientThatIsNoLongerInspected) {
  start({"ok.test:2525"});
  std::optional<Peer> client = run->dial("ok.test", 2525);
  const Peer served = reach(*server, *client, "\0"s);
  reset_on_close(client->fd());
  client.reset();
  EXPECT_TRUE(served.is_reset());
}

TEST_F(Gateway, AnUrgentByteDoesNotStallAStream) {
  start({"ok.test:2525"});
  const Peer client = run->dial("ok.test", 2525);
  const Peer served = reach(*server, client, "\0"s);
  for (const auto& [from, to] : {std::pair{&client, &served}, {&served, &client}}) {
    from->send("before");
    ASSERT_EQ(::send(from->fd(), "!", 1, MSG_OOB), 1);
    from->send("after");
    EXPECT_EQ(to->read(11), "beforeafter");
  }
}

TEST_F(Gateway, WhatAStalledClientHasNotTakenWaitsForItAlone) {
  start({"ok.test:2525"});
  const Peer stalled = run->dial("ok.test", 2525);
  const Peer stalled_server = server->accept();
  const std::string bulk = random_bytes(std::size_t{32} << 20U);
  const std::jthread sender([&] { stalled_server.send(bulk); });

  const Peer client = run->dial("ok.test", 2525);
  const Peer served = server->accept();
  constexpr std::size_t kPiece = std::size_t{1} << 20U;
  for (std::size_t at = 0; at < bulk.size(); at += kPiece) {
    for (int i = 0; i < 20; ++i) {
      served.send("its own");
      EXPECT_EQ(client.read(7), "its own");
    }
    EXPECT_TRUE(stalled.read(kPiece) == bulk.substr(at, kPiece));
  }
}

TEST_F(Gateway, ANewPortWorksAtOnceOnAnAddressThatTheRunAlreadyHas) {
  start({"ok.test"});
  const SocketAddress address{run->address_of("ok.test"), 2525};
  EXPECT_FALSE(run->try_dial(address));
  allow({"ok.test", "ok.test:2525"});
  reach(*server, run->try_dial(address).value());
}

TEST_F(Gateway, RemovingARuleCutsItsConnectionsAndNoOthers) {
  start({"ok.test", "ok.test:2525"});
  const IpAddress address = run->address_of("ok.test");
  const Peer web = run->dial("ok.test", 80);
  const Peer web_served = reach(*server, web);
  const Peer mail = run->dial("ok.test", 2525);
  const Peer mail_served = reach(*server, mail);

  allow({"ok.test"});
  EXPECT_TRUE(mail.is_reset());
  EXPECT_TRUE(mail_served.is_reset());
  web_served.send("still here");
  EXPECT_EQ(web.read(10), "still here");

  allow({});
  EXPECT_TRUE(web.is_reset());
  const Peer late = run->try_dial({address, 80}).value();
  late.send(get_request("ok.test"));
  EXPECT_THAT(late.read_rest(), is_403_with("trimus egress allow ok.test"));
  EXPECT_THAT(run->denials(),
              ElementsAre("ok.test:2525 rule_removed", "ok.test:80 rule_removed", "ok.test:80 not_allowed"));
}

TEST_F(Gateway, EndingASessionClosesAllThatItHad) {
  start({"ok.test", "ok.test:2525"});
  session.reset();
  const std::ptrdiff_t descriptors = open_descriptors();
  session = egress->attach(run->client(), run->sockets());
  const Peer client = run->dial("ok.test", 2525);
  const Peer served = reach(*server, client);
  session.reset();
  EXPECT_EQ(open_descriptors(), descriptors + 2);
  EXPECT_EQ(served.read_rest(), "");
  EXPECT_EQ(client.read_rest(), "");
}

TEST_F(Gateway, AFloodOfConnectionsHitsItsOwnCapAndSparesTheNeighbour) {
  config.max_connections = 8;
  start({"ok.test:2525"});
  TestRun neighbour;
  const auto neighbour_session = egress->attach(neighbour.client(), neighbour.sockets());
  const SocketAddress address{run->address_of("ok.test"), 2525};
  std::vector<Peer> held;
  for (int count = 0; count < 8; ++count) {
    held.push_back(run->try_dial(address).value());
    held.push_back(server->accept());
  }
  for (int count = 0; count < 200; ++count) {
    const std::optional<Peer> extra = run->try_dial(address);
    EXPECT_TRUE(!extra || extra->is_reset());
  }
  EXPECT_TRUE(run->comes_to_deny("ok.test:2525 rate_limited"));
  reach(*server, neighbour.dial("ok.test", 2525));
  EXPECT_THAT(neighbour.denials(), IsEmpty());

  held.clear();
  EXPECT_TRUE(eventually([&] { return run->try_dial(address) && server->has_caller(); }));
}

TEST_F(Gateway, AConnectionThatTheRunClosedFreesItsSlotThoughTheServerStaysSilent) {
  config.max_connections = 4;
  start({"ok.test:2525"});
  std::vector<Peer> silent;
  for (int count = 0; count < 20; ++count) {
    silent.push_back(reach(*server, run->dial("ok.test", 2525)));
    EXPECT_EQ(silent.back().read_once(), "");
  }
  // One that has only finished sending still gets its answer.
  const Peer client = run->dial("ok.test", 2525);
  const Peer served = reach(*server, client);
  client.end();
  EXPECT_EQ(served.read_once(), "");
  served.send("late");
  EXPECT_EQ(client.read(4), "late");
  EXPECT_THAT(run->denials(), IsEmpty());
}

TEST_F(Gateway, CapsTheRateOfConnectionsAndTheListeners) {
  config.connections_per_second = 2;
  config.max_listeners = 1;
  start({"ok.test:2525", "ok.test:2526"});
  const SocketAddress address{run->address_of("ok.test"), 2525};
  EXPECT_THAT(run->denials(), ElementsAre("ok.test:2526 rate_limited"));
  for (int count = 0; count < 200; ++count) run->try_dial(address);
  EXPECT_TRUE(run->comes_to_deny("ok.test:2525 rate_limited"));
}

TEST_F(Gateway, GivesUpOnAHelloThatNeverEnds) {
  config.handshake_timeout = std::chrono::seconds(1);
  start({"ok.test"});
  const Peer client = run->dial("ok.test", 443);
  client.send(tls_records(client_hello({"ok.test"})).substr(0, 20));
  // A client that was slow to speak has a server, and then that is the one to give up.
  EXPECT_TRUE(eventually([&] { return server->has_caller() || wait_readable({client.fd()}, Clock::now()); }));
  if (server->has_caller()) server->accept();
  EXPECT_EQ(client.read_rest(), "");
}

}  // namespace
}  // namespace trimus::worker::test
