// Real coordinators, workers and clients, while coordinators are killed.
#include <csignal>

#include "shared/text/encoding.h"
#include "tests/e2e/lambda/mock_endpoint.h"
#include "tests/e2e/peering/peer_commands.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::SizeIs;

class Failover : public testing::Test {
 protected:
  InstanceOptions member() const {
    return {.serve_flags = {"--lease-seconds", "12", "--allow-private", "127.0.0.1", "--outbound-ca",
                            endpoint_.authority_file()},
            .environment = {{"DATABASE_URL", database_.url()}, {"TRIMUS_ENCRYPTION_KEY", key_}}};
  }
  Command client_of_all(const Arguments& arguments) const {
    Command command = first_.trimus_command(arguments);
    command.environment["TRIMUS_URL"] =
        first_.api_options().url.str() + "," + second_.api_options().url.str();
    return command;
  }
  std::string call_lambda(const Instance& through, const std::string& target) const {
    const std::string agent = "fn" + to_hex(random_bytes(4));
    through.must({"agent", "create", agent, "--adapter", "lambda", "--set",
                  "adapter_config.endpoint_url=" + endpoint_.url(target)});
    return std::string(trim(through.must({"submit", "--agent", agent, "--prompt", "go"})));
  }

  const std::string key_ = to_hex(random_bytes(32));
  const Signals signals_;
  const MockEndpoint endpoint_;
  PostgresServer server_;
  const Database database_{server_};
  Instance first_{member()};  // So it has the duty to dispatch.
  Instance second_{member()};
};

class LostCoordinator : public Failover, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(KilledOrFrozen, LostCoordinator, testing::Values(SIGKILL, SIGSTOP));

TEST_P(LostCoordinator, AWorkerFinishesItsRunThroughAnotherAndTakesMore) {
  first_.add_worker(local_worker());
  const std::string task =
      first_.submit_script("echo before; " + signals_.await("go") + "echo after", kLocal);
  ASSERT_TRUE(second_.await_output(task, "before"));
  first_.coordinator().signal(GetParam());
  signals_.raise("go");
  const Json ended = second_.await_end(task);
  EXPECT_EQ(ended["state"], "succeeded");
  EXPECT_THAT(ended["runs"], SizeIs(1));
  EXPECT_EQ(second_.must({"logs", task}), "before\nafter\n");
  EXPECT_EQ(second_.run_script("echo more", kLocal).out, "more\n");
}

TEST_P(LostCoordinator, AnotherTakesOverItsDispatchersAndNoCallIsMadeTwice) {
  const std::string interrupted = call_lambda(second_, "/hang");
  ASSERT_TRUE(eventually([&] { return endpoint_.requests().size() == 1; }));
  first_.coordinator().signal(GetParam());
  EXPECT_EQ(second_.await_end(interrupted)["failure"]["reason"], "endpoint_interrupted");

  if (GetParam() == SIGKILL) first_.start_coordinator();
  first_.coordinator().signal(SIGCONT);
  EXPECT_TRUE(eventually([&] { return endpoint_.has_ended(0); }));
  endpoint_.set_reply(200, "{}");
  EXPECT_EQ(second_.await_end(call_lambda(first_, "/reply"))["state"], "succeeded");
  second_.coordinator().signal(SIGTERM);
  EXPECT_EQ(second_.coordinator().wait(), 0);
  EXPECT_EQ(first_.await_end(call_lambda(first_, "/reply"))["state"], "succeeded");
  EXPECT_THAT(endpoint_.requests(), SizeIs(3));
}

TEST_P(LostCoordinator, AClientThatFollowsARunGoesOnThroughAnotherAndMissesNothing) {
  second_.add_worker(local_worker());
  BackgroundProcess client(
      client_of_all(
          Arguments{"run"} + kLocal +
          Arguments{"--", "sh", "-c", "echo before; " + signals_.await("go") + "echo after; exit 7"}),
      first_.directory() / "client");
  client.await_line("before");
  first_.coordinator().signal(GetParam());
  signals_.raise("go");
  EXPECT_EQ(client.wait(), 7);
  EXPECT_EQ(client.out(), "before\nafter\n");

  const auto list = [&] { return run_command(client_of_all({"list"}), Clock::now() + kPatience); };
  EXPECT_THAT(list().out, HasSubstr("failed"));
  second_.coordinator().kill_and_wait();
  EXPECT_THAT(list().err, HasSubstr("cannot reach"));
}

TEST_F(Failover, TheConsolesRelayMovesOnAndALoginNamesTheCoordinatorThatIsSilent) {
  BackgroundProcess relay(client_of_all({"console", "--relay", "127.0.0.1:0"}), first_.directory() / "relay");
  const std::string origin = "http://" + split(relay.await_line("http://"), '/').front();
  first_.coordinator().kill_and_wait();
  EXPECT_THAT(must_run({"curl", "--silent", origin + "/healthz"}), HasSubstr(R"("ok")"));

  Command login = client_of_all({"login", "--ca-file", second_.state() / "ca.pem"});
  login.argv.push_back(login.environment.at("TRIMUS_URL"));
  login.environment = bare_environment();
  login.environment["HOME"] = second_.directory();
  const CommandResult result =
      run_command(login, Clock::now() + kPatience, second_.api_options().bearer_token);
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.err, HasSubstr("cannot reach " + first_.api_options().url.str()));
}

TEST_F(Failover, AHostJoinsThroughWhicheverCoordinatorOfItsInvitationIsUp) {
  Arguments line = split(trim(first_.must({"worker", "invite"})), ' ');
  line.erase(line.begin());
  first_.coordinator().kill_and_wait();
  WorkerHost host(local_worker());
  const CommandResult joined = host.call(line);
  ASSERT_EQ(joined.status, 0) << joined.err;
  host.start();
  EXPECT_EQ(second_.run_script("echo here", kLocal).out, "here\n");
}

TEST_F(Failover, APeerThatIsAddedAtOneIsDialledByWhicheverHasTheDutyAndShownByAll) {
  Instance hub;
  hub.add_worker(local_worker());
  publish(hub, "greet", "echo hello");
  make_peers(hub, second_);
  ASSERT_TRUE(peer_comes_to_be(first_, "hub", "online"));
  EXPECT_EQ(second_.await_end(submit_to(second_, "hub", "greet"))["state"], "succeeded");

  hub.coordinator().kill_and_wait();
  EXPECT_TRUE(peer_comes_to_be(second_, "hub", "offline"));
  hub.start_coordinator();
  first_.coordinator().kill_and_wait();
  EXPECT_EQ(second_.await_end(submit_to(second_, "hub", "greet"))["state"], "succeeded");
  EXPECT_THAT(hub.json({"list"}), SizeIs(2));
}

TEST_F(Failover, APeerThatIsRemovedWhileTheDutyChangesHandsIsGoneEverywhere) {
  const Instance hub;
  make_peers(hub, first_);
  first_.coordinator().signal(SIGSTOP);
  second_.must({"peer", "remove", "hub"});
  ASSERT_TRUE(eventually(
      [&] { return second_.coordinator().err().find("this coordinator now runs") != std::string::npos; }));
  first_.coordinator().signal(SIGCONT);
  EXPECT_TRUE(eventually([&] {
    return first_.trimus({"submit", "--peer", "hub", "--agent", "any", "--prompt", "go"})
               .err.find("no peer") != std::string::npos;
  }));
}

TEST_F(Failover, AWorkerCarriesOnThroughATcpBalancerThatPicksAnotherCoordinatorForEachConnection) {
  BackgroundProcess balancer({.argv = {"python3", source_file("tests/support/tcp_balancer.py"),
                                       std::to_string(first_.api_options().url.endpoint.port),
                                       std::to_string(second_.api_options().url.endpoint.port)},
                              .environment = bare_environment()},
                             first_.directory() / "balancer");
  WorkerOptions options = local_worker();
  options.environment["TRIMUS_WORKER_URL"] = "https://127.0.0.1:" + balancer.await_line("port ");
  first_.add_worker(options);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(second_.run_script("echo both", kLocal).out, "both\n");
  EXPECT_THAT(balancer.out(), testing::AllOf(HasSubstr("to 0\n"), HasSubstr("to 1\n")));
  first_.coordinator().kill_and_wait();
  EXPECT_EQ(second_.run_script("echo one", kLocal).out, "one\n");
}

}  // namespace
}  // namespace trimus::test
