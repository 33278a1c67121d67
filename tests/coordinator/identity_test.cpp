#include "certs/certificate.h"
#include "certs/trust.h"
#include "coordinator/store/accounts.h"
#include "coordinator/store/trust.h"
#include "tests/coordinator/harness.h"
#include "tests/support/background_process.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// Stops the coordinator to borrow its store and its authority.
void with_state(TestCoordinator& coordinator,
                const std::function<void(Store&, const certs::Authority&)>& use) {
  coordinator.stop();
  {
    const StateDirectory directory(coordinator.settings.directory);
    Store store(coordinator.store.connect());
    use(store, directory.open_authority(store, directory.open_key(store, {})));
  }
  coordinator.start();
}

class Enrolments : public testing::Test {
 protected:
  void expire_certificate(std::chrono::seconds ago) {
    with_state(coordinator_, [&](Store& /*store*/, const certs::Authority& authority) {
      worker_.identity.certificate_pem = authority.issue_worker(
          certs::make_request(worker_.identity.key_pem), WorkerId::parse(id_), wall_now() - ago - 1h, 1h);
    });
  }

  protocol::RenewReply renew() const {
    const protocol::Renew request{certs::make_request(worker_.identity.key_pem)};
    return protocol::RenewReply::read(Field(worker_.post(protocol::Renew::kPath, request.to_json())));
  }

  Json invite(const Json& body = Json::object()) {
    return coordinator_.as_operator().post("/v1/invitations", body);
  }

  Json join(const Json& invitation, const std::string& key = certs::generate_key(),
            const std::optional<http::TlsIdentity>& former = {}) const {
    const protocol::Join request{invitation.at("secret").get<std::string>(), "host",
                                 certs::make_request(key)};
    return http::Client(coordinator_.options({}, former)).post(protocol::Join::kPath, request.to_json());
  }

  Json revoke() { return coordinator_.as_operator().post("/v1/workers/" + id_ + "/revoke", Json::object()); }
  std::string hello_code() {
    return verdict_of([&] { worker_.hello(); }).code;
  }

  TestCoordinator coordinator_;
  TestWorker worker_{coordinator_, "first", sandbox_host({}, 3)};
  const std::string id_ = id_of(coordinator_.as_operator().get("/v1/workers/first"));
};

TEST_F(Enrolments, AnExpiredCertificateCanRenewAndDoNothingElse) {
  expire_certificate(std::chrono::days(29));
  for (const char* path :
       {protocol::Hello::kPath, protocol::Sync::kPath, protocol::Report::kPath, "/v1/worker/file"}) {
    EXPECT_EQ(verdict_of([&] { worker_.post(path, Json::object()); }).code, "certificate_expired") << path;
  }
  renew();  // Its reply is lost.
  worker_.identity.certificate_pem = renew().certificate_pem;
  EXPECT_EQ(hello_code(), "");

  expire_certificate(std::chrono::days(31));
  EXPECT_EQ(verdict_of([&] { renew(); }).code, "certificate_lapsed");
}

TEST_F(Enrolments, ARenewalIsOnlyForTheEnrolledKey) {
  const protocol::Renew request{certs::make_request(certs::generate_key())};
  EXPECT_THAT(verdict_of([&] { worker_.post(protocol::Renew::kPath, request.to_json()); }).message,
              HasSubstr("the key that the worker enrolled with"));
}

TEST_F(Enrolments, AnOlderStoreServesACertificateThatItNeverSaw) {
  coordinator_.stop();
  const TemporaryDirectory backup;
  fs::copy(coordinator_.settings.directory, backup.path());
  coordinator_.start();
  worker_.identity.certificate_pem = renew().certificate_pem;

  coordinator_.stop();
  fs::remove_all(coordinator_.settings.directory);
  fs::copy(backup.path(), coordinator_.settings.directory);
  coordinator_.start();
  EXPECT_EQ(hello_code(), "");
}

TEST_F(Enrolments, EveryAuthorityInTheStoreIsInTheBundle) {
  const std::string other = certs::Authority::create(wall_now()).certificate_pem();
  const std::string bundle = coordinator_.options().trusted_pem + other;
  with_state(coordinator_, [&](Store& store, const certs::Authority& /*authority*/) {
    store.write([&](Transaction& db) { insert_authority(db, {other, "sealed"}, wall_now() - 1h); });
  });
  EXPECT_EQ(renew().authorities_pem, bundle);
  EXPECT_EQ(join(invite())["authorities"], bundle);
  EXPECT_EQ(coordinator_.as_operator().get("/v1/authorities")["authorities"], bundle);
  EXPECT_EQ(read_file(coordinator_.file("ca.pem")), bundle);
  EXPECT_EQ(certs::merge_bundles(bundle, other), bundle);
}

TEST_F(Enrolments, AWorkerThatHoldsTheBundleOutlivesAChangeOfAuthority) {
  const certs::Authority next = certs::Authority::create(wall_now());
  const std::string former = coordinator_.options().trusted_pem;
  const std::string sealed = EncryptionKey::parse(read_file(coordinator_.file("encryption.key")))
                                 .seal(next.key_pem(), "authority key");
  with_state(coordinator_, [&](Store& store, const certs::Authority& /*authority*/) {
    store.write(
        [&](Transaction& db) { insert_authority(db, {next.certificate_pem(), sealed}, wall_now() + 1s); });
  });
  const auto renew_trusting = [&](const std::string& bundle) {
    http::ClientOptions options = coordinator_.options({}, worker_.identity);
    options.trusted_pem = bundle;
    const protocol::Renew request{certs::make_request(worker_.identity.key_pem)};
    return protocol::RenewReply::read(
        Field(http::Client(options).post(protocol::Renew::kPath, request.to_json())));
  };
  EXPECT_THROW(renew_trusting(former), http::Untrusted);
  worker_.identity.certificate_pem = renew_trusting(former + next.certificate_pem()).certificate_pem;

  with_state(coordinator_, [&](Store& store, const certs::Authority& /*authority*/) {
    store.write(
        [&](Transaction& db) { db.execute("DELETE FROM authorities WHERE certificate = $1", former); });
  });
  EXPECT_EQ(renew_trusting(former + next.certificate_pem()).authorities_pem, next.certificate_pem());
}

TEST_F(Enrolments, AFormerAdvertisedNameIsStillCertified) {
  for (const char* name : {"old.example", "new.example"}) {
    coordinator_.settings.advertise = {{name, 0}};
    coordinator_.restart();
  }
  EXPECT_THAT(invite()["url"].get<std::string>(), HasSubstr("https://new.example:"));
  EXPECT_THAT(test::must_run({"openssl", "x509", "-noout", "-ext", "subjectAltName"},
                             http::fetch_presented_certificates(coordinator_.options().url).at(0)),
              testing::AllOf(HasSubstr("DNS:old.example"), HasSubstr("DNS:new.example")));
  EXPECT_EQ(hello_code(), "");
}

TEST_F(Enrolments, RevokingEndsOpenPollsAndGivesUpRuns) {
  const std::string last_attempt = coordinator_.submit();
  const RunId run = worker_.start_next();
  const std::string retried = coordinator_.submit({{"max_attempts", 2}});
  worker_.start_next();
  HeldPoll claim([&] { return verdict_of([&] { worker_.claim(60s); }); });
  HeldPoll heartbeat([&] { return verdict_of([&] { worker_.heartbeat(); }); });

  const Json revoked_at = revoke()["revoked_at"];
  EXPECT_EQ(claim.get().code, "worker_revoked");
  EXPECT_EQ(heartbeat.get().code, "worker_revoked");
  EXPECT_EQ(coordinator_.show(last_attempt)["state"], "lost");
  EXPECT_EQ(coordinator_.show(last_attempt)["failure"]["reason"], "worker_revoked");
  EXPECT_EQ(TestWorker(coordinator_, "second").claim().value().task.str(), retried);
  EXPECT_EQ(revoke()["revoked_at"], revoked_at);

  coordinator_.restart();
  EXPECT_EQ(hello_code(), "worker_revoked");
  EXPECT_EQ(verdict_of([&] { renew(); }).code, "worker_revoked");
  EXPECT_EQ(verdict_of([&] { worker_.report(run, {}, exited(0)); }).code, "worker_revoked");
}

TEST_F(Enrolments, OnlyAnOperatorRevokesASharedWorkerOrSeesItsInvitation) {
  http::Client admin = coordinator_.connect_as("admin", "other");
  const TestWorker shared(coordinator_, "shared", sandbox_host(), {"default", "other"});
  EXPECT_EQ(verdict_of([&] { admin.post("/v1/workers/shared/revoke", Json::object()); }).status, 403);
  const std::string id = id_of(invite({{"companies", {"default", "other"}}}));
  EXPECT_EQ(admin.get("/v1/invitations")["items"], Json::array());
  EXPECT_EQ(verdict_of([&] { admin.remove("/v1/invitations/" + id); }).status, 404);
  EXPECT_EQ(column(coordinator_.list("/v1/invitations"), "id"), Json::array({id}));
}

TEST_F(Enrolments, AHostBecomesItsFormerSelfOnlyIfThatIsRetiredAndServedTheSameCompanies) {
  const auto rejoin = [&](const Json& body, const std::string& key = certs::generate_key()) {
    return join(invite(body), key, worker_.identity)["worker"];
  };
  EXPECT_NE(rejoin(Json::object()), id_) << "it is in service";
  coordinator_.as_operator().post("/v1/workers/first/tags", {{"add", "trusted"}});
  revoke();
  coordinator_.make_token("admin", "other");
  EXPECT_NE(rejoin({{"companies", "other"}}), id_) << "another company";
  EXPECT_NE(rejoin(Json::object(), worker_.identity.key_pem), id_) << "the revoked key";
  EXPECT_NE(rejoin({{"uses", 30}}), id_) << "an invitation for any host";

  EXPECT_EQ(rejoin({{"tags", "fresh"}}), id_);
  EXPECT_EQ(coordinator_.as_operator().get("/v1/workers/first")["granted_tags"], Json::array({"fresh"}));
  EXPECT_EQ(hello_code(), "worker_revoked") << "its old certificate";
}

TEST_F(Enrolments, ALapsedWorkerKeepsItsGrantsOnlyByAnInvitationThatNamesIt) {
  const auto tags_after_rejoining = [&](const Json& body) {
    with_state(coordinator_, [&](Store& store, const certs::Authority& authority) {
      worker_.identity.certificate_pem =
          authority.issue_worker(certs::make_request(worker_.identity.key_pem), WorkerId::parse(id_),
                                 wall_now() - std::chrono::days(40), 1h);
      store.write([&](Transaction& db) {
        save_certificate(db, WorkerId::parse(id_), worker_.identity.certificate_pem);
      });
    });
    const std::string key = certs::generate_key();
    EXPECT_EQ(join(invite(body), key, worker_.identity)["worker"], id_);
    worker_.identity.key_pem = key;
    return coordinator_.as_operator().get("/v1/workers/first")["granted_tags"];
  };
  coordinator_.as_operator().post("/v1/workers/first/tags", {{"add", "trusted,zone=prod"}});
  EXPECT_EQ(tags_after_rejoining({{"name", "first"}, {"tags", "zone=test"}}),
            Json::array({"trusted", "zone=test"}));
  EXPECT_EQ(tags_after_rejoining({{"uses", 30}, {"tags", "pool"}}), Json::array({"pool"}));
}

TEST_F(Enrolments, AReplyReachesAWorkerThatHasEnrolledAgainAndNoOther) {
  HostProfile profile = sandbox_host();
  profile.adapters[Adapter::claude_sandbox] = {};
  TestWorker holder(coordinator_, "holder", profile);
  http::Client& api = coordinator_.as_operator();
  const std::string asked = id_of(api.post(kTasks, {{"adapter", "claude_sandbox"}, {"prompt", "Begin"}}));
  holder.report(holder.start_next(), {}, Outcome{.exit_code = 0, .result = RunResult{.resumable = true}});
  api.post("/v1/workers/holder/revoke", Json::object());

  const std::string key = certs::generate_key();
  holder.identity = {protocol::JoinReply::read(Field(join(invite(), key, holder.identity))).certificate_pem,
                     key};
  holder.session = SessionId::generate();
  holder.hello();
  const std::string reply = id_of(api.post(kTasks + "/" + asked + "/reply", {{"prompt", "Go on"}}));
  EXPECT_FALSE(TestWorker(coordinator_, "other", profile).claim());
  EXPECT_EQ(holder.claim().value().task.str(), reply);
}

TEST_F(Enrolments, AProtectedTagIsReleasedForOneCompanyAtATime) {
  coordinator_.make_token("viewer", "other");
  const TestWorker boaster(coordinator_, "boaster", sandbox_host({"gpu"}), {"default", "other"});
  invite({{"companies", "default,other"}, {"tags", "gpu"}});
  const std::string task = coordinator_.submit({{"tags", "gpu"}});
  EXPECT_FALSE(boaster.claim());

  coordinator_.as_operator().remove("/v1/companies/other/protected-tags/gpu");
  EXPECT_FALSE(boaster.claim());
  EXPECT_EQ(column(coordinator_.list("/v1/companies/default/protected-tags"), "name"), Json::array({"gpu"}));
  coordinator_.as_operator().remove("/v1/companies/default/protected-tags/gpu");
  EXPECT_EQ(boaster.claim().value().task.str(), task);
}

TEST_F(Enrolments, NamesakesOfTwoCompaniesAreBothListedAcrossPages) {
  coordinator_.make_token("viewer", "other");
  const TestWorker namesake(coordinator_, "first", sandbox_host(), {"other"});
  EXPECT_EQ(column(coordinator_.list("/v1/workers", {}, 1), "name"), Json::array({"first", "first"}));
}

TEST_F(Enrolments, AnInvitationServesAsManyKeysAsItHasUses) {
  const Json invitation = invite({{"uses", 3}});
  const std::string key = certs::generate_key();
  const std::string first = join(invitation, key)["worker"];
  EXPECT_EQ(join(invitation, key)["worker"], first);
  coordinator_.as_operator().remove("/v1/workers/" + first);

  std::vector<std::future<Verdict>> racers(6);
  for (auto& racer : racers)
    racer = std::async(std::launch::async, [&] { return verdict_of([&] { join(invitation); }); });
  EXPECT_EQ(std::ranges::count_if(racers, [](auto& racer) { return racer.get().status == 200; }), 2);
  EXPECT_THAT(verdict_of([&] { join(invitation); }).message, HasSubstr("used all 3 times"));
  EXPECT_EQ(verdict_of([&] { invite({{"uses", 0}}); }).status, 400);
}

TEST_F(Enrolments, AnOlderWorkerInMidSessionIsSentToSayHello) {
  for (const char* path : {"/v1/worker/claim", "/v1/worker/confirm", "/v1/worker/heartbeat"}) {
    try {
      http::Client(coordinator_.options()).post(path, Json::object());
      ADD_FAILURE() << path;
    } catch (const http::Error& refusal) {
      EXPECT_EQ(refusal.code(), protocol::code::kHelloRequired) << path;
    }
  }
}

TEST_F(Enrolments, AnotherProtocolIsRefusedByNameAndUnknownFieldsAreNot) {
  const Json invitation = invite();
  Json request =
      protocol::Join{invitation["secret"], "newer", certs::make_request(certs::generate_key()), 4}.to_json();
  const auto send = [&] { http::Client(coordinator_.options()).post(protocol::Join::kPath, request); };
  EXPECT_EQ(verdict_of(send).message,
            "the worker speaks protocol 4 and the coordinator 3; upgrade trimus-coordinator");
  request.update({{"protocol", protocol::kVersion}, {"future", true}});
  EXPECT_EQ(verdict_of(send).message, "");

  Json hello = protocol::Hello{.session = worker_.session, .profile = sandbox_host()}.to_json();
  hello["future"] = true;
  hello["profile"]["future"] = true;
  hello["profile"]["ceilings"]["future"] = 1;
  hello["profile"]["adapters"]["future"] = Json::object();
  EXPECT_EQ(verdict_of([&] { worker_.post(protocol::Hello::kPath, hello); }).message, "");
}

TEST(CertificateTerms, SayWhenToRenewAndWhenItIsTooLate) {
  const certs::Terms terms{.lifetime = 3h, .grace = 10h};
  const Timestamp now = wall_now();
  EXPECT_EQ(terms.judge(now + 1ms, now), certs::Validity::current);
  EXPECT_EQ(terms.judge(now, now), certs::Validity::renewable);
  EXPECT_EQ(terms.judge(now - 10h, now), certs::Validity::lapsed);
  EXPECT_EQ(terms.renew_in(now + 3h, now), 1h);
  EXPECT_EQ(terms.renew_in(now + 1h, now), 0h);
  EXPECT_EQ(terms.renew_in(now + 4h, now), 0h) << "it is from a time of longer lifetimes";
}

class IdentityHolders : public testing::Test {
 protected:
  using enum IdentityHolder::Holder;
  using enum IdentityHolder::Decision;

  IdentityHolder::Decision ask(const char* boot_id, IdentityHolder::Holder holder, std::chrono::seconds at) {
    return identity_holder_.contest(boot_id, holder, 120s, Deadline(at));
  }

  IdentityHolder identity_holder_{"home", Deadline(0s)};
};

TEST_F(IdentityHolders, ARestartOrAMoveIsGrantedAtOnce) {
  EXPECT_EQ(ask("home", online, 1s), granted);
  EXPECT_EQ(ask("away", offline, 2s), granted);
}

TEST_F(IdentityHolders, AHolderThatStaysSilentIsTakenForDead) {
  EXPECT_EQ(ask("rebooted", online, 30s), undecided);
  EXPECT_EQ(ask("rebooted", online, 39s), undecided);
  EXPECT_EQ(ask("rebooted", online, 40s), granted);
}

TEST_F(IdentityHolders, AHolderHasAHeadStartAfterTheCoordinatorRestarts) {
  EXPECT_EQ(ask("copy", unknown, 9s), undecided);
  EXPECT_EQ(ask("copy", unknown, 10s), granted);
}

TEST_F(IdentityHolders, ALoserDoesNotSlipInWhileTheHolderRestarts) {
  EXPECT_EQ(ask("copy", online, 1s), undecided);
  identity_holder_.hear_holder(Deadline(2s));
  EXPECT_EQ(ask("copy", online, 3s), refused);
  EXPECT_EQ(ask("copy", offline, 121s), undecided);
  EXPECT_EQ(ask("copy", offline, 122s), granted);
}

}  // namespace
}  // namespace trimus::coordinator
