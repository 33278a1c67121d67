#include <linux/capability.h>
#include <sys/prctl.h>

#include <csignal>
#include <set>
#include <thread>

#include "shared/text/strings.h"
#include "tests/support/egress_subnet.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"
#include "tests/support/mock_internet.h"
#include "tests/support/test_image.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

// The scripts dial nothing outside the test's own subnet.
const std::string kPrelude = R"sh(
get() { wget -qO- "http://$1/hello.txt" 2>/dev/null || echo refused; }
own_address() { ip -4 -o address show eth0 | awk '{ sub("/.*", "", $4); print $4 }'; }
address_of() { nslookup -type=a "$@" | awk '/^Address: / { print $2 }'; }
await_name() { for i in $(seq 600); do [ "$(address_of "$1")" ] && break; sleep 0.1; done; }
)sh";
const std::string kGreeting = MockInternet::kGreeting;

class ContainerEgress : public testing::Test {
 protected:
  struct World {
    TestImage image;
    EgressSubnet subnet;
    MockInternet internet;
    Instance instance;
  };

  void SetUp() override {
    SKIP_UNLESS_ROOT();
    SKIP_UNLESS(docker_is_usable(), "needs Docker");
    world_ = std::make_unique<World>();
    instance().must({"company", "create", "other"});
    instance().must({"egress", "allow", "allowed.example"});
    instance().must({"egress", "allow", "other.example", "--company", "other"});
  }

  Instance& instance() { return world_->instance; }
  const EgressSubnet& subnet() { return world_->subnet; }
  const std::string& image() { return world_->image.name(); }
  const MockInternet& internet() { return world_->internet; }

  // `options.config` holds the egress network's keys, if they are not the subnet's own.
  WorkerHost& start_worker(WorkerOptions options = {}) {
    if (options.config.empty()) options.config = subnet().toml();
    options.companies = {"default", "other"};
    options.config +=
        "slots = 4\nsandbox.runtime = 'docker'\nsandbox.image = '" + image() + "'\n[egress.hosts]\n";
    for (const std::string name : {"allowed.example", "other.example"})
      options.config += "'" + name + ":80' = '" + internet().endpoint("http") + "'\n";
    return instance().add_worker(std::move(options));
  }

  std::string run(const std::string& script, const Arguments& flags = {}) {
    return instance().run_script(kPrelude + script, Arguments{"--timeout", "60"} + flags).out;
  }

  std::string submit(const std::string& script) { return instance().submit_script(kPrelude + script); }

  // Starts a worker that must refuse sandbox runs, and returns why.
  std::string refusal(WorkerOptions options = {}) {
    options.name = "refusing-" + std::to_string(++refusals_);
    start_worker(options);
    const Json worker = instance().json({"worker", "show", options.name});
    EXPECT_THAT(worker["adapters"].get<Arguments>(), Not(Contains("sandbox")));
    return worker["unavailable"].value("sandbox", "");
  }

  std::set<std::string> denials(const std::string& company = "default") {
    std::set<std::string> found;
    for (const Json& denial : instance().json({"egress", "denials", "--company", company})) {
      for (const Json& reason : denial["reasons"])
        found.insert(denial["name"].get<std::string>() + " " + reason.get<std::string>());
    }
    return found;
  }

  Json network() { return parse_json(must_run({"docker", "network", "inspect", subnet().network()})).at(0); }

  void create_weak_network() {
    must_run({"docker", "network", "create", "--subnet", subnet().subnet(), subnet().network()});
  }

  bool has_table() {
    return must_run({"nft", "list", "tables"}).find("inet " + subnet().bridge() + "\n") != kNone;
  }

  // A container that no worker started. It lasts until the test ends.
  std::string start_stranger() {
    return std::string(trim(must_run({"docker", "run", "--detach", "--cap-drop=ALL", "--network",
                                      subnet().network(), image(), "sleep", "300"})));
  }

 private:
  static constexpr std::size_t kNone = std::string::npos;

  std::unique_ptr<World> world_;
  int refusals_ = 0;
};

TEST_F(ContainerEgress, TwoCompaniesReachTheirOwnNamesAndNeitherEachOtherNorTheHost) {
  start_worker({.config = subnet().toml() + "docker.images = ['" + image() + "']\n"});
  const MockInternet service(nullptr, subnet().gateway());
  const std::string host = service.endpoint("http");
  EXPECT_EQ(must_run({"curl", "-sS", "--noproxy", "*", "http://" + host + "/hello.txt"}), kGreeting);
  const auto seen_before = service.seen();

  const std::string first =
      submit("get allowed.example; get other.example; get " + host +
             "; echo mine >/tmp/hello.txt; httpd -p 8000 -h /tmp; get $(own_address):8000; "
             "echo at $(own_address) now; sleep 300");
  ASSERT_TRUE(instance().await_output(first, " now\n"));
  const std::string output = instance().must({"logs", first});
  const std::string before_address = kGreeting + "refused\nrefused\nmine\nat ";
  ASSERT_THAT(output, testing::StartsWith(before_address));
  const std::string neighbour = split(output.substr(before_address.size()), ' ').front();

  EXPECT_EQ(run("get other.example; get allowed.example; get other.example:81; get " + neighbour + ":8000",
                {"--company", "other", "--image", image(), "--set",
                 "adapter_config.network=trimus-egress-allowlist"}),
            kGreeting + "refused\nrefused\nrefused\n");
  instance().must({"cancel", first});
  instance().await_end(first);

  EXPECT_EQ(service.seen(), seen_before);
  EXPECT_THAT(denials(),
              UnorderedElementsAre("other.example not_allowed", subnet().gateway() + " raw_address"));
  EXPECT_THAT(denials("other"),
              UnorderedElementsAre("allowed.example not_allowed", "other.example port_not_allowed"));
}

TEST_F(ContainerEgress, OnlyTheGivenResolverAnswersAndOnlyToRuns) {
  const std::string resolver = subnet().address(20);
  const std::string listener = subnet().gateway() + ":5300";
  start_worker(
      {.environment = {{"TRIMUS_EGRESS_DNS_ADDR", listener}, {"TRIMUS_EGRESS_DNS_DEFAULT", resolver}}});
  EXPECT_THAT(must_run({"ss", "-Hlun"}), HasSubstr(listener));

  const MockInternet second(nullptr, subnet().gateway());
  const std::string port = split(second.endpoint("dns"), ':').back();
  const std::string ask = "timeout 1 nslookup -type=a ";
  EXPECT_EQ(run("get allowed.example; address_of allowed.example " + resolver + "; " + ask + "-port=" + port +
                " leak.example " + subnet().gateway() + " | grep -c Name; " + ask + "allowed.example " +
                subnet().gateway() + " | grep -c Name"),
            kGreeting + subnet().address(1) + "\n0\n0\n");
  EXPECT_THAT(second.seen(), IsEmpty());

  const auto seen_before = internet().seen();
  const std::string stranger = start_stranger();
  EXPECT_EQ(must_run({"docker", "exec", stranger, "sh", "-c",
                      kPrelude + ask + "allowed.example " + resolver + " | grep -c Name; get " +
                          subnet().address(1)}),
            "0\nrefused\n");
  EXPECT_EQ(internet().seen(), seen_before);
}

TEST_F(ContainerEgress, DoctorTakesAChosenResolverOutsideTheSubnetForTheWorker) {
  // A later engine gives containers no route to it, and the worker refuses the setting.
  if (std::stoi(must_run({"docker", "version", "--format", "{{.Server.Version}}"})) >= 25) return;
  start_worker({.config = "docker.egress_network = '" + subnet().network() + "'\ndocker.egress_subnet = '" +
                          subnet().address(0) + "/28'\n",
                .environment = {{"TRIMUS_EGRESS_DNS_DEFAULT", subnet().address(20)}}});
  EXPECT_EQ(run("cat /etc/resolv.conf; get allowed.example"),
            "nameserver " + subnet().address(20) + "\n" + kGreeting);
}

TEST_F(ContainerEgress, AReusedAddressInheritsNoRulesNamesOrTrackedConnections) {
  // Five addresses for containers.
  start_worker({.config = "docker.egress_network = '" + subnet().network() + "'\ndocker.egress_subnet = '" +
                          subnet().address(0) + "/28'\n"});
  const Arguments first = split(run("own_address; address_of allowed.example; get allowed.example"), '\n');
  ASSERT_EQ(first.size(), 4U);
  ASSERT_EQ(first[2] + "\n", kGreeting);
  // Some engines delete a container's entries themselves, so the test makes one that has been missed.
  must_run({"conntrack", "--create", "--proto", "udp", "--src", first[0], "--dst", first[1], "--sport", "1",
            "--dport", "80", "--timeout", "300"});
  const auto tracked = [&] { return must_run({"conntrack", "--dump", "--orig-src", first[0]}); };

  for (int count = 0; count < 4; ++count) EXPECT_NE(run("own_address"), first[0] + "\n");
  EXPECT_THAT(tracked(), HasSubstr("dport=80 "));
  EXPECT_EQ(run("own_address; get allowed.example; get " + first[1] + ":81", {"--company", "other"}),
            first[0] + "\nrefused\nrefused\n");
  EXPECT_THAT(denials("other"),
              UnorderedElementsAre("allowed.example not_allowed", first[1] + " raw_address"));
  EXPECT_THAT(denials(), IsEmpty());
  EXPECT_THAT(tracked(), Not(HasSubstr("dport=80 ")));
}

TEST_F(ContainerEgress, AWeakerNetworkIsReplacedAndACleanStopLeavesNothing) {
  create_weak_network();
  WorkerHost& worker = start_worker();
  const auto expect_sound = [&] {
    EXPECT_EQ(run("get allowed.example"), kGreeting);
    const Json found = network();
    EXPECT_EQ(found["Internal"], true);
    EXPECT_EQ(found["EnableIPv6"], false);
    EXPECT_EQ(found["Options"]["com.docker.network.bridge.enable_icc"], "false");
    EXPECT_EQ(found["Labels"]["trimus.worker"], instance().json({"worker", "show", "worker"})["id"]);
  };
  expect_sound();

  must_run({"docker", "network", "rm", subnet().network()});
  create_weak_network();
  expect_sound();

  must_run({"ip", "route", "delete", "local", subnet().address(0) + "/28", "table", "local"});
  expect_sound();

  worker.process().signal(SIGTERM);
  EXPECT_EQ(worker.process().wait(), 0);
  EXPECT_THAT(must_run({"nft", "list", "tables"}), Not(HasSubstr(subnet().bridge())));
  EXPECT_THAT(must_run({"ip", "route", "show", "table", "all"}), Not(HasSubstr(subnet().bridge())));
  EXPECT_THAT(must_run({"docker", "network", "ls"}), Not(HasSubstr(subnet().network() + " ")));
}

TEST_F(ContainerEgress, AWeakerNetworkInUseIsRefusedAndLeftAlone) {
  create_weak_network();
  start_stranger();
  EXPECT_THAT(refusal(), AllOf(HasSubstr("it is not internal"), HasSubstr("docker.egress_network")));
  EXPECT_EQ(network()["Containers"].size(), 1U);
}

TEST_F(ContainerEgress, RunsStayConfinedWhenTheTableVanishesOrTheWorkerIsKilled) {
  WorkerHost& worker = start_worker();
  const MockInternet service(nullptr, subnet().gateway());
  const std::string get_host = "get " + service.endpoint("http");
  const std::string task = submit("echo waiting; await_name other.example; get allowed.example; " + get_host);
  ASSERT_TRUE(instance().await_output(task, "waiting"));

  EXPECT_THROW(must_run({"nft", "delete table inet " + subnet().bridge() + "-live"}), std::runtime_error);
  const std::string stranger = start_stranger();
  const auto stranger_reaches_host = [&] {
    return must_run({"docker", "exec", stranger, "sh", "-c",
                     "timeout 1 wget -qO- http://" + service.endpoint("http") + "/hello.txt; true"}) ==
           kGreeting;
  };
  // Stopped, so that it cannot repair anything yet.
  worker.process().signal(SIGSTOP);
  must_run({"nft", "delete table inet " + subnet().bridge()});
  EXPECT_FALSE(stranger_reaches_host());
  worker.process().signal(SIGCONT);
  EXPECT_TRUE(eventually([&] { return has_table(); }));

  instance().must({"egress", "allow", "other.example"});
  instance().await_end(task);
  EXPECT_EQ(instance().must({"logs", task}), "waiting\n" + kGreeting + "refused\n");

  worker.process().kill_and_wait();
  EXPECT_FALSE(stranger_reaches_host());
  EXPECT_THAT(service.seen(), IsEmpty());
  // With both tables gone, the same attempt does get through.
  must_run({"nft", "delete table inet " + subnet().bridge()});
  EXPECT_TRUE(eventually(stranger_reaches_host));

  worker.start();
  EXPECT_FALSE(stranger_reaches_host());
  EXPECT_EQ(run("get allowed.example"), kGreeting);
}

TEST_F(ContainerEgress, ASecondWorkerNeedsANetworkAndASubnetOfItsOwn) {
  start_worker();
  EXPECT_THAT(refusal(), AllOf(HasSubstr("another worker"), HasSubstr("docker.egress_network"),
                               HasSubstr("docker.egress_subnet")));
  const EgressSubnet other;
  EXPECT_THAT(refusal({.config = "docker.egress_network = '" + other.network() +
                                 "'\ndocker.egress_subnet = '" + subnet().subnet() + "'\n"}),
              HasSubstr("set docker.egress_subnet to a free range"));
  EXPECT_EQ(run("get allowed.example"), kGreeting);
}

TEST_F(ContainerEgress, AResolverAddressThatCannotWorkIsRefused) {
  EXPECT_THAT(refusal({.environment = {{"TRIMUS_EGRESS_DNS_ADDR", "127.0.0.1:5300"}}}),
              HasSubstr("TRIMUS_EGRESS_DNS_ADDR"));
  EXPECT_THAT(refusal({.environment = {{"TRIMUS_EGRESS_DNS_ADDR", subnet().address(25)}}}),
              HasSubstr("not an address of this host"));
  EXPECT_THAT(must_run({"docker", "network", "ls"}), Not(HasSubstr(subnet().network() + " ")));
}

TEST_F(ContainerEgress, WithoutCapNetAdminTheWorkerSaysSo) {
  // The worker inherits the bounding set of the thread that starts it.
  std::string cause;
  std::jthread([&] {
    ASSERT_EQ(::prctl(PR_CAPBSET_DROP, CAP_NET_ADMIN), 0);
    ASSERT_NO_THROW(cause = refusal());
  }).join();
  EXPECT_THAT(cause, HasSubstr("AmbientCapabilities=CAP_NET_ADMIN"));
}

TEST_F(ContainerEgress, AFloodingRunHitsItsOwnCapsWhileItsNeighbourIsServed) {
  start_worker(
      {.config = subnet().toml() + "egress.lookups_per_second = 20\negress.connections_per_second = 10\n"});
  const std::string flood = submit(R"sh(target=$(address_of allowed.example)
for i in $(seq 600); do
  for j in 1 2 3 4 5 6 7 8; do timeout 1 nslookup allowed.example & done
  for j in 1 2 3 4; do timeout 1 nc $target 80 </dev/null & done
  sleep 0.2
done >/dev/null 2>&1)sh");
  const auto is_capped = [&] {
    const auto found = denials();
    return found.contains("* rate_limited") && found.contains("allowed.example rate_limited");
  };
  ASSERT_TRUE(eventually(is_capped)) << testing::PrintToString(denials());

  EXPECT_EQ(run("for i in 1 2 3; do get other.example; done", {"--company", "other"}),
            kGreeting + kGreeting + kGreeting);
  EXPECT_EQ(instance().json({"show", flood})["state"], "running");
  EXPECT_THAT(denials("other"), IsEmpty());
  instance().must({"cancel", flood});
  instance().await_end(flood);
}

using ContainerEgressSerial = ContainerEgress;

TEST_F(ContainerEgressSerial, TheDefaultNetworkNeedsNoSettings) {
  start_worker({.config = "\n"});
  EXPECT_EQ(run("address_of allowed.example; get allowed.example"), "198.18.0.1\n" + kGreeting);
  EXPECT_THAT(must_run({"docker", "network", "inspect", "trimus-egress-allowlist"}),
              HasSubstr("198.18.0.0/15"));
}

}  // namespace
}  // namespace trimus::test
