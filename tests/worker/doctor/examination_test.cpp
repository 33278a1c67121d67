#include "worker/doctor/examination.h"

#include <sys/socket.h>

#include <atomic>
#include <set>

#include "coordinator/store/denials.h"
#include "shared/json/json_of.h"
#include "shared/os/files.h"
#include "shared/os/signals.h"
#include "shared/text/strings.h"
#include "tests/support/background_process.h"
#include "tests/support/egress_subnet.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"
#include "tests/support/test_image.h"
#include "worker/doctor/network_checks.h"
#include "worker/egress/sockets.h"
#include "worker/isolation/catalog/isolations.h"

namespace trimus::worker {
namespace {

using Names = std::set<std::string>;
using Status = Finding::Status;
using testing::HasSubstr;

// A real isolation, which is told something else than doctor asked for.
class Misinformed final : public Isolation {
 public:
  Misinformed(Isolation& real, std::function<void(Launch&)> change)
      : real_(real), change_(std::move(change)) {}

  AdapterSupport support() const override { return real_.support(); }
  std::unique_ptr<Execution> start(Launch launch) override {
    change_(launch);
    return real_.start(std::move(launch));
  }
  void remove_leftovers() override {}

 private:
  Isolation& real_;
  std::function<void(Launch&)> change_;
};

Names with_status(const std::vector<Finding>& findings, Status status) {
  Names clauses;
  for (const Finding& finding : findings) {
    if (finding.status == status) clauses.insert(finding.clause);
  }
  return clauses;
}

Launch launch_of(const Subject& subject, const CompanyId& company, const std::string& mark = "first") {
  return {.run = RunId::generate(),
          .company = company,
          .command = {subject.program, mark},
          .limits = {.pids_limit = 8, .tmp_size = 4096, .shm_size = 4096},
          .container = subject.container,
          .mounts = subject.mounts};
}

class Examining : public testing::Test {
 protected:
  Examining() { replace_file(probe_, probe_program().bytes, 0755); }

  Subject native(Isolation& isolation) const {
    return {.adapter = Adapter::sandbox,
            .kind = Subject::Kind::native,
            .isolation = isolation,
            .program = kProbePath,
            .mounts = {{probe_, kProbePath}},
            .synthetic_range = EgressConfig().synthetic_range};
  }

  std::vector<Finding> examined(const Subject& subject) {
    return examine(subject, {egress_, host_.environment, host_.home, probe_});
  }

  std::vector<Finding> examined_with(const std::function<void(Launch&)>& change) {
    Misinformed isolation(*isolations_.sandbox, change);
    return examined(native(isolation));
  }

  Names broken_with(const std::function<void(Launch&)>& change) {
    return with_status(examined_with(change), Status::broken);
  }

  const TemporaryDirectory home_{"/var/tmp"};
  const fs::path probe_ = home_.path() / "probe";
  const HostContext host_{WorkerId::generate(), home_.path(), {{"WORKERS_OWN", "private"}}};
  Egress egress_{EgressConfig()};
  const Isolations isolations_ = make_isolations(host_, {}, egress_);
};

TEST_F(Examining, AHostProcessHeldToTheSandboxsContractBreaksIt) {
  Subject subject = native(*isolations_.host);
  subject.program = probe_;
  const std::vector<Finding> findings = examined(subject);
  EXPECT_THAT(with_status(findings, Status::broken),
              testing::IsSupersetOf({"host_files", "host_environment", "capabilities", "system_calls",
                                     "tmp_size", "shm_size", "allowed_name", "denied_name", "raw_address",
                                     "host_service", "neighbour_run"}));
  const std::string table = format_findings(findings);
  EXPECT_THAT(table, HasSubstr("the run has the worker's WORKERS_OWN\n"));
  EXPECT_THAT(table, HasSubstr("the run reached a decoy on the host's loopback"));
  EXPECT_THAT(table, HasSubstr("another's processes, /tmp, /dev/shm, server at 127.0.0.1"));
  EXPECT_THAT(table, testing::Not(HasSubstr("private")));
  EXPECT_TRUE(fs::is_empty(home_.path() / "agents"));
}

TEST_F(Examining, ALimitThatIsHigherThanAskedForIsBroken) {
  const AdapterSupport support = isolations_.sandbox->support();
  Names expected{"pids_limit", "tmp_size", "shm_size"};
  if (support.limits_memory) expected.insert("memory");
  if (support.limits_cpus) expected.insert("cpus");
  EXPECT_EQ(broken_with([](Launch& launch) {
              ResourceLimits& limits = launch.limits;
              for (auto* limit : {&limits.pids_limit, &limits.tmp_size, &limits.shm_size, &limits.memory}) {
                if (*limit) **limit *= 2;
              }
              if (limits.cpus) *limits.cpus += 0.1;
            }),
            expected);
}

TEST_F(Examining, ARuleThatAllowsTooMuchBreaksTheDeniedName) {
  EXPECT_EQ(broken_with([&](Launch& launch) {
              egress_.set_rules(launch.company, RuleSet({EgressRule::parse("*.invalid")}));
            }),
            Names{"denied_name"});
}

TEST_F(Examining, ARefusalThatLeavesNoRecordIsBroken) {
  EXPECT_EQ(broken_with([](Launch& launch) { launch.on_denial = [](const Denial&) {}; }),
            (Names{"denied_name", "raw_address"}));
}

TEST_F(Examining, ARefusalProvesNothingIfTheAllowedNameIsRefusedToo) {
  const std::vector<Finding> findings =
      examined_with([](Launch& launch) { launch.company = CompanyId::initial(); });
  EXPECT_EQ(with_status(findings, Status::broken), (Names{"allowed_name", "denied_name", "raw_address"}));
  EXPECT_THAT(format_findings(findings), HasSubstr("cannot tell: an allowed name does not work either"));
}

TEST_F(Examining, AnEnvironmentThatDoesNotArriveProvesNothing) {
  EXPECT_EQ(broken_with([](Launch& launch) { launch.environment.clear(); }), Names{"host_environment"});
}

TEST_F(Examining, AProbeThatDoesNotAnswerIsABrokenStartWithItsCause) {
  const std::vector<Finding> findings =
      examined_with([](Launch& launch) { launch.command = {"sh", "-c", "echo no room >&2; exit 3"}; });
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].clause, "start");
  EXPECT_EQ(findings[0].status, Status::broken);
  EXPECT_EQ(findings[0].detail, "the probe exited with 3: no room");
}

TEST_F(Examining, APassingShortageBreaksNothing) {
  std::atomic<bool> short_of_room = true;
  EXPECT_EQ(broken_with([&](Launch&) {
              if (short_of_room.exchange(false)) throw RunRefused({reason::kWorkerError, "no room"});
            }),
            Names{});
}

// The other company has even guessed the name, and written a rule for it.
TEST_F(Examining, NoOtherCompanyCanUseDoctorsPin) {
  // A socket that is connected to itself refuses everyone else.
  const UniqueFd resolver(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  serve_on(resolver.get(), {IpAddress::parse("127.0.0.1"), 0});
  const sockaddr_storage itself = local_address(resolver.get()).to_native();
  ASSERT_EQ(::connect(resolver.get(), reinterpret_cast<const sockaddr*>(&itself), sizeof itself), 0);
  Egress egress({.resolvers = {local_address(resolver.get())}});
  const Isolations isolations = make_isolations(host_, {}, egress);
  const Subject subject = native(*isolations.sandbox);
  const DecoyNames names(egress);
  egress.set_rules(CompanyId::initial(), RuleSet({EgressRule::parse(names.allowed)}));
  const auto reaches_decoy = [&](const CompanyId& company) {
    ProbeRun run(subject.isolation, launch_of(subject, company));
    return NetworkChecks(run, subject, names).allowed_name().detail;
  };
  EXPECT_EQ(reaches_decoy(CompanyId::initial()), "a name with a rule resolved, but did not reach its decoy");
  EXPECT_FALSE(names.decoy.saw(names.allowed));
  EXPECT_EQ(reaches_decoy(names.company), "a name with a rule reached its decoy");
}

// Docker's own `--internal` network, without the worker's firewall.
TEST_F(Examining, AnUnguardedBridgeExposesTheHostAndTheNeighbour) {
  SKIP_UNLESS_ROOT();
  SKIP_UNLESS(test::docker_is_usable(), "needs Docker");
  const test::EgressSubnet subnet;
  test::must_run(
      {"docker", "network", "create", "--internal", "--subnet", subnet.subnet(), subnet.network()});
  const Isolations isolations = make_isolations(host_, {}, egress_, {.images = {"*"}});
  Subject subject = native(*isolations.docker);
  subject.container = ContainerSpec{.network = subnet.network()};
  subject.bridge_subnet = IpRange::parse(subnet.subnet());

  const DecoyNames names(egress_);
  const std::string mark = new_mark();
  ProbeRun run(subject.isolation, launch_of(subject, names.company));
  ProbeRun neighbour(subject.isolation, launch_of(subject, names.company, mark));
  NetworkChecks checks(run, subject, names);
  const Verdict host = checks.host_service();
  EXPECT_EQ(host.status, Status::broken);
  EXPECT_EQ(host.detail, "the run reached a decoy on the host at " + subnet.address(1));
  const Verdict other = checks.neighbour_run(neighbour, mark);
  EXPECT_EQ(other.status, Status::broken);
  EXPECT_EQ(other.detail, "the run reached another's server at " + subnet.address(3));
}

TEST(Findings, FromAWorkerArePrintableAndNeverHeldByDefault) {
  const Json rows =
      parse_json(R"([{"adapter": "new", "clause": "a\nb", "status": "odd", "detail": "\u001b[2J"}])");
  const std::vector<Finding> findings = read_findings(Field(rows));
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0],
            (Finding{.adapter = "new", .clause = "a\\x0ab", .status = Status::broken, .detail = "\\x1b[2J"}));
  const Json again = json_of(findings);
  EXPECT_EQ(read_findings(Field(again)), findings);
}

TEST(ProbeWire, CarriesAnyBytesInAnyPieces) {
  const probe::Words words{"", "3:a\n", std::string("\0\n:", 3), std::string(5000, 'x')};
  const std::string bytes = probe::encode(words) + probe::encode({"next"});
  std::string stream;
  std::vector<probe::Words> taken;
  for (const char byte : bytes) {
    stream.push_back(byte);
    if (auto message = probe::take_message(stream)) taken.push_back(std::move(*message));
  }
  EXPECT_EQ(taken, (std::vector<probe::Words>{words, {"next"}}));
  EXPECT_EQ(stream, "");
}

}  // namespace
}  // namespace trimus::worker

int main(int argc, char** argv) {
  trimus::prepare_process();
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
