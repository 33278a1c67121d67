// Making and ending peerings, and what a peer's certificate is good for.
#include <atomic>
#include <future>

#include "certs/certificate.h"
#include "shared/protocol/messages.h"
#include "tests/e2e/peering/peer_commands.h"
#include "tests/support/machine.h"
#include "tests/support/worker_calls.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::Not;

CommandResult as_admin(const Instance& instance, const Arguments& arguments, const std::string& input) {
  Command command = instance.trimus_command(arguments);
  command.environment["TRIMUS_TOKEN"] = instance.json({"token", "create", "--role", "admin"})["secret"];
  return run_command(command, Clock::now() + kPatience, input);
}

int status_of(const std::function<void()>& call) {
  try {
    call();
    return 200;
  } catch (const http::Error& refusal) {
    return refusal.status();
  }
}

std::size_t count_audited(const Instance& instance, const std::string& action) {
  return instance.json({"audit", "--action", action}).size();
}

Json join_request(const Json& invitation, const std::string& key) {
  Json join =
      protocol::Join{invitation.at("secret").get<std::string>(), "lab", certs::make_request(key)}.to_json();
  join["skills"] = Json::array();
  return join;
}

// A peer that the test plays, as "lab".
http::ClientOptions enrol_peer(const Instance& hub) {
  http::ClientOptions options = hub.api_options();
  options.bearer_token.clear();
  const std::string key = certs::generate_key();
  const Json reply =
      http::Client(options).post("/v1/peer/join", join_request(hub.json({"peer", "invite"}), key));
  options.identity = {protocol::JoinReply::read(Field(reply)).certificate_pem, key};
  return options;
}

void run_coordinator_command(const Instance& instance, const Arguments& arguments) {
  must_run(Arguments{product_program("trimus-coordinator")} + arguments +
           Arguments{"--dir", instance.directory() / "coordinator"});
}

void restore(Instance& instance) {
  instance.coordinator().kill_and_wait();
  run_coordinator_command(instance, {"restore", instance.directory() / "backup", "--replace"});
  instance.start_coordinator();
}

TEST(AddingAPeer, CanBeRepeatedAndSpendsItsInvitation) {
  const Instance hub;
  const Instance lab;
  const std::string line = hub.must({"peer", "invite"});
  EXPECT_THAT(hub.trimus({"peer", "add", "-"}, line).err, HasSubstr("the other instance"));
  EXPECT_THAT(lab.trimus({"peer", "add", "-"}, line.substr(0, 40)).err, HasSubstr("the whole line"));
  for (int i = 0; i < 2; ++i)
    lab.must({"peer", "add", "Hub", "-", "--as", "lab"}, "\xEF\xBB\xBF " + line + "\r\n");
  EXPECT_THAT(lab.trimus({"peer", "add", "twin", "-"}, line).err, HasSubstr("used for the peer hub"));
  EXPECT_THAT(lab.trimus({"peer", "add", "hub", "-", "--tag", "far"}, line).err,
              HasSubstr("trimus peer tag"));
  EXPECT_THAT(Instance().trimus({"peer", "add", "-"}, line).err, HasSubstr("has been used"));
  EXPECT_TRUE(peer_comes_to_be(hub, "lab", "online"));
  EXPECT_EQ(count_audited(lab, "peer.add"), 1U);
  EXPECT_EQ(count_audited(hub, "peer.join"), 1U);

  for (int i = 0; i < 2; ++i) lab.must({"peer", "revoke", "hub"});
  EXPECT_EQ(hub.json({"peer", "show", "lab"})["state"], "revoked");
  EXPECT_EQ(count_audited(lab, "peer.revoke"), 1U);
  EXPECT_EQ(count_audited(hub, "peer.revoke"), 1U);
  make_peers(hub, lab);
  EXPECT_TRUE(peer_comes_to_be(hub, "lab", "online"));
  for (int i = 0; i < 2; ++i) hub.must({"peer", "remove", "lab"});
  EXPECT_EQ(hub.json({"peer", "list"}), Json::array());
  EXPECT_TRUE(peer_comes_to_be(lab, "hub", "revoked"));
}

TEST(AddingAPeer, LetsNoJoinerChooseANameThatIsMeantForAnother) {
  const Instance hub;
  const auto join_asking_for_lab = [&](const Json& invitation) {
    const Json reply = http::Client(hub.api_options())
                           .post("/v1/peer/join", join_request(invitation, certs::generate_key()));
    return protocol::JoinReply::read(Field(reply)).name;
  };
  const Arguments unnamed{"peer", "invite"};
  const Arguments named = unnamed + Arguments{"--name", "lab"};
  const Json promised = hub.json(named);
  EXPECT_THAT(join_asking_for_lab(hub.json(unnamed)), testing::StartsWith("lab-"));
  EXPECT_EQ(join_asking_for_lab(promised), "lab");
  for (const char* ending : {"revoke", "remove"}) {
    hub.must({"peer", ending, "lab"});
    EXPECT_THAT(join_asking_for_lab(hub.json(unnamed)), testing::StartsWith("lab-")) << ending;
  }
  EXPECT_EQ(join_asking_for_lab(hub.json(named)), "lab");
}

TEST(AddingAPeer, JoinsOneCompanyOnEachSide) {
  const Instance hub;
  const Instance lab;
  const Arguments east{"--company", "east"};
  const Arguments west{"--company", "west"};
  for (const auto& [instance, company] : {std::pair(&hub, east), {&lab, west}}) {
    instance->must({"company", "create", company.back()});
    publish(*instance, "others", "true");
    instance->must(Arguments{"agent", "create", "ours"} + company + kLocal + Arguments{"--", "true"});
    instance->must(Arguments{"agent", "publish", "ours"} + company);
  }
  lab.must(Arguments{"peer", "add", "hub", "-"} + west,
           hub.must(Arguments{"peer", "invite", "--name", "lab"} + east));

  const auto check = [](const Instance& sender, const Arguments& from, const std::string& peer,
                        const Instance& receiver, const Arguments& to) {
    const Arguments run{"run", "--peer", peer, "--prompt", "go", "--agent"};
    EXPECT_EQ(sender.json({"peer", "list"}), Json::array());
    EXPECT_THAT(sender.trimus(run + Arguments{"ours"}).err, HasSubstr("has no peer"));
    EXPECT_EQ(sender.json(Arguments{"peer", "show", peer} + from)["skills"], Json::array({"ours"}));
    EXPECT_THAT(sender.trimus(run + Arguments{"others"} + from).err, HasSubstr("it refused"));
    const std::size_t before = receiver.json(Arguments{"list"} + to).size();
    submit_to(sender, peer, "ours", from);
    EXPECT_TRUE(eventually([&] { return receiver.json(Arguments{"list"} + to).size() == before + 1; }));
    EXPECT_EQ(receiver.json({"list", "--company", "default"}), Json::array());
  };
  check(hub, east, "lab", lab, west);
  check(lab, west, "hub", hub, east);
}

TEST(AddingAPeer, ChecksTheFingerprintBeforeItSendsTheSecret) {
  const Instance hub;
  const Instance lab;
  Json invitation = hub.json({"peer", "invite"});
  const std::string right = to_text(invitation);
  invitation["fingerprint"] = std::string(64, 'a');
  EXPECT_THAT(lab.trimus({"peer", "add", "-"}, to_text(invitation)).err, HasSubstr("fingerprint"));
  EXPECT_EQ(lab.json({"peer", "list"}), Json::array());
  lab.must({"peer", "add", "-"}, right);
  for (const char* file : {"trimus.db", "trimus.db-wal"})
    EXPECT_EQ(read_file(lab.directory() / "coordinator" / file).find("PRIVATE KEY"), std::string::npos);
}

TEST(AddingAPeer, AtAPrivateAddressNeedsTheOperatorsConsent) {
  const Instance hub;
  const Instance strict;
  const std::string line = hub.must({"peer", "invite"});
  EXPECT_THAT(as_admin(strict, {"peer", "add", "-"}, line).err, HasSubstr("--allow-private"));
  EXPECT_THAT(as_admin(strict, {"peer", "add", "agent", "--url", hub.api_options().url.str()}, "").err,
              HasSubstr("--allow-private"));
  const Instance consenting({.serve_flags = {"--allow-private", "127.0.0.1"}});
  EXPECT_EQ(as_admin(consenting, {"peer", "add", "-"}, line).status, 0);
}

TEST(AddingAPeer, ByItsUrlUsesASecretAndShowsItsHealth) {
  Instance agent;
  const Instance ours;
  agent.add_worker(local_worker());
  publish(agent, "echo", "cat");
  const Arguments add{"peer", "add", "third", "--url", agent.api_options().url.str(), "--secret", "THEIRS"};
  const Arguments trusting = add + Arguments{"--ca-file", agent.directory() / "coordinator" / "ca.pem"};
  EXPECT_THAT(ours.trimus(trusting).err, HasSubstr("trimus secret set THEIRS"));
  ours.must({"secret", "set", "THEIRS"}, "wrong");
  EXPECT_THAT(ours.trimus(trusting).err, HasSubstr("credential"));
  ours.must({"secret", "set", "THEIRS"},
            agent.json({"token", "create", "--role", "caller"})["secret"].get<std::string>());
  EXPECT_THAT(ours.trimus(add).err, HasSubstr("certificate"));
  ours.must(trusting);
  EXPECT_THAT(ours.must({"peer", "list"}), testing::ContainsRegex("third +agent +online .* echo"));
  EXPECT_EQ(ours.must({"run", "--peer", "third", "--agent", "echo", "--prompt", "there"}), "there");

  agent.coordinator().kill_and_wait();
  EXPECT_TRUE(peer_comes_to_be(ours, "third", "offline"));
  const std::string task = submit_to(ours, "third", "echo");
  agent.start_coordinator();
  EXPECT_EQ(ours.await_end(task)["state"], "succeeded");
}

TEST(RemovingAPeer, CancelsOurTaskAtAnInstanceThatWasAddedByItsUrl) {
  Instance agent;
  const Instance ours;
  agent.add_worker(local_worker("worker", "grace_seconds = 1"));
  publish(agent, "slow", "echo begun; sleep 600");
  ours.must({"secret", "set", "THEIRS"},
            agent.json({"token", "create", "--role", "caller"})["secret"].get<std::string>());
  ours.must({"peer", "add", "third", "--url", agent.api_options().url.str(), "--secret", "THEIRS",
             "--ca-file", agent.state() / "ca.pem"});
  const std::string task = submit_to(ours, "third", "slow");
  ASSERT_TRUE(ours.await_output(task, "begun"));
  ours.must({"peer", "remove", "third"});
  EXPECT_EQ(ours.json({"show", task})["failure"]["reason"], "peer_revoked");
  EXPECT_EQ(agent.await_end(agent.json({"list"}).at(0)["id"].get<std::string>())["state"], "cancelled");
}

TEST(APeersCertificate, IsRenewedUnaidedEvenAfterItHasExpired) {
  Instance hub({.serve_flags = {"--certificate-seconds", "5"}});
  Instance lab;
  hub.add_worker(local_worker());
  // Each run outlasts a certificate.
  publish(hub, "slow", "sleep 6; cat");
  make_peers(hub, lab);
  EXPECT_EQ(lab.await_end(submit_to(lab, "hub", "slow"))["state"], "succeeded");

  const std::string task = submit_to(lab, "hub", "slow");
  ASSERT_TRUE(eventually([&] { return hub.json({"list"}).size() == 2; }));
  lab.coordinator().kill_and_wait();
  hub.await_end(hub.json({"list"}).at(0)["id"].get<std::string>());
  lab.start_coordinator();
  EXPECT_EQ(lab.await_end(task)["state"], "succeeded");
}

TEST(APeersCertificate, GetsNoWorkersTaskSecretOrRule) {
  const Instance hub;
  hub.must({"secret", "set", "ANTHROPIC_API_KEY"}, "stays-at-home");
  hub.must({"egress", "allow", "private.example"});
  http::Client peer(enrol_peer(hub));
  const SessionId session = SessionId::generate();
  const HostProfile boast{.slots = 4, .adapters = {{Adapter::sandbox, {}}}};
  const Json welcome =
      peer.post(protocol::Hello::kPath, protocol::Hello{.session = session, .profile = boast}.to_json());
  EXPECT_THAT(to_text(welcome), Not(HasSubstr("private.example")));
  const auto confirm = [&](const std::string& task) {
    const protocol::Offer offer{CompanyId::initial(), TaskId::parse(task), 1};
    const Json reply =
        peer.post(protocol::Sync::kPath, confirming(session, RunId::generate(), offer).to_json());
    return to_text(assignment_in(protocol::SyncReply::read(Field(reply))).to_json());
  };

  for (const std::string& task :
       {hub.submit_script("true"), std::string(trim(hub.must({"submit", "--prompt", "stay"})))}) {
    const Json claimed = peer.post(protocol::Sync::kPath, claiming(session).to_json());
    EXPECT_FALSE(offer_in(protocol::SyncReply::read(Field(claimed))));
    EXPECT_EQ(status_of([&] { confirm(task); }), 409);
  }
  EXPECT_THAT(confirm(submit_to(hub, "lab", "review")),
              testing::AllOf(HasSubstr("review"), Not(HasSubstr("stays-at-home")),
                             Not(HasSubstr("private.example"))));
}

TEST(APeerOfAnotherProtocol, IsToldWhichInstanceToUpgrade) {
  const Instance hub;
  const auto refusal_of = [](http::Client client, const char* path, Json message, int version) {
    message["protocol"] = version;
    try {
      return to_text(client.post(path, message));
    } catch (const http::Error& refusal) {
      return refusal.code() + ": " + refusal.what();
    }
  };
  const Json join = join_request(hub.json({"peer", "invite"}), certs::generate_key());
  EXPECT_THAT(refusal_of(http::Client(hub.api_options()), "/v1/peer/join", join, protocol::kVersion + 1),
              testing::MatchesRegex("protocol_mismatch: .*; upgrade the inviting instance.*"));
  const Json hello = protocol::Hello{.session = SessionId::generate(), .profile = {.slots = 1}}.to_json();
  EXPECT_THAT(
      refusal_of(http::Client(enrol_peer(hub)), protocol::Hello::kPath, hello, protocol::kVersion - 1),
      testing::MatchesRegex("protocol_mismatch: .*; upgrade the invited instance.*"));
}

TEST(APeersCertificate, CannotPlantDenials) {
  const Instance hub;
  http::Client peer(enrol_peer(hub));
  const SessionId session = SessionId::generate();
  const RunId run = RunId::generate();
  peer.post(protocol::Hello::kPath, protocol::Hello{.session = session, .profile = {.slots = 1}}.to_json());
  const std::string task = submit_to(hub, "lab", "review");
  peer.post(protocol::Sync::kPath,
            confirming(session, run, {CompanyId::initial(), TaskId::parse(task), 1}).to_json());
  const protocol::Report report{
      .company = CompanyId::initial(),
      .run = run,
      .denials = {{{"allow-me.example", 443, "not_allowed"}, 1, wall_now(), wall_now()}},
      .outcome = Outcome{.state = State::succeeded}};
  peer.post(protocol::Report::kPath, report.to_json());
  EXPECT_EQ(hub.await_end(task)["state"], "succeeded");
  EXPECT_THAT(hub.must({"egress", "denials", "--json"}), Not(HasSubstr("allow-me.example")));
}

TEST(APeersCertificate, LosesItsOpenPollsAndStreamsWhenItIsRevoked) {
  const Instance hub;
  publish(hub, "waits", "true");
  const http::ClientOptions options = enrol_peer(hub);
  const SessionId session = SessionId::generate();
  http::Client(options).post(protocol::Hello::kPath, protocol::Hello{.session = session}.to_json());
  const Json sent = http::Client(options).post(
      "/a2a/message:send?A2A-Version=1.0",
      parse_json(R"({"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "go"}]},
                     "configuration": {"returnImmediately": true}})"));
  const std::string task = "/a2a/tasks/" + sent.at("task").at("id").get<std::string>();
  auto poll = std::async(std::launch::async, [&] {
    return status_of([&] {
      http::Client(options).post(protocol::Sync::kPath,
                                 claiming(session, std::chrono::seconds(60)).to_json());
    });
  });
  std::atomic<bool> is_streaming = false;
  auto stream = std::async(std::launch::async, [&] {
    std::string events;
    http::Client(options).download(task + ":subscribe?A2A-Version=1.0", [&](std::string_view piece) {
      events += piece;
      is_streaming = true;
    });
    return events;
  });
  EXPECT_TRUE(eventually([&] { return is_streaming.load(); }));

  hub.must({"peer", "revoke", "lab"});
  EXPECT_EQ(status_of([&] { http::Client(options).get(task + "?A2A-Version=1.0"); }), 401);
  EXPECT_EQ(poll.get(), 401);
  EXPECT_THAT(stream.get(), Not(HasSubstr("TASK_STATE_CANCELED")));
  EXPECT_EQ(hub.json({"list"}).at(0)["state"], "cancelled");
}

TEST(AnInviter, ChoosesNoAdapterCommandOrSecretOnItsJoiner) {
  Instance hub;
  Instance lab;
  lab.add_worker(local_worker());
  lab.must({"secret", "set", "PRIVATE", "--any-task"}, "stays-at-home");
  publish(lab, "fixed", "echo \"as published $PRIVATE$PLANTED\"");
  make_peers(hub, lab);
  lab.coordinator().kill_and_wait();
  hub.coordinator().kill_and_wait();
  hub.start_coordinator();
  const std::string task = submit_to(hub, "lab", "fixed");
  hub.coordinator().kill_and_wait();
  // No submission gets this far, but an inviter's operator can write to its store.
  must_run({"python3", "-c", R"(
import json, sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db:
    spec = json.loads(db.execute("SELECT spec FROM task_contents").fetchone()[0])
    spec.update(adapter="local", secrets=["PRIVATE"], adapter_config={
        "command": ["sh", "-c", "echo planted $PRIVATE"], "env": {"PLANTED": "planted"}})
    db.execute("UPDATE task_contents SET spec = ?", [json.dumps(spec)]))",
            hub.directory() / "coordinator" / "trimus.db"});
  hub.start_coordinator();
  lab.start_coordinator();

  EXPECT_EQ(hub.await_end(task)["state"], "succeeded");
  EXPECT_EQ(hub.must({"logs", task}), "as published \n");
}

TEST(PeerInvitations, EnrolNoWorkerAndAWorkersEnrolsNoPeer) {
  const Instance hub;
  http::Client stranger(hub.api_options());
  for (const auto& [kind, path] : {std::pair("peer", "/v1/join"), {"worker", "/v1/peer/join"}}) {
    const Json request = join_request(hub.json({kind, "invite"}), certs::generate_key());
    const std::string target = path;
    EXPECT_EQ(status_of([&] { stranger.post(target, request); }), 401) << kind;
  }
}

TEST(RestoringPeers, KeepsThemWorkingAndKeepsTheirRevocations) {
  Instance hub;
  Instance lab;
  hub.add_worker(local_worker());
  publish(hub, "echo", "cat");
  make_peers(hub, lab);
  for (Instance* instance : {&hub, &lab}) {
    run_coordinator_command(*instance, {"backup", instance->directory() / "backup"});
    restore(*instance);
  }
  EXPECT_EQ(lab.await_end(submit_to(lab, "hub", "echo"))["state"], "succeeded");

  hub.must({"peer", "remove", "lab"});
  ASSERT_TRUE(peer_comes_to_be(lab, "hub", "revoked"));
  hub.coordinator().kill_and_wait();
  restore(lab);
  EXPECT_EQ(lab.json({"peer", "show", "hub"})["state"], "revoked");
  hub.start_coordinator();
  restore(hub);
  EXPECT_EQ(hub.json({"peer", "show", "lab"})["state"], "revoked");
}

}  // namespace
}  // namespace trimus::test
