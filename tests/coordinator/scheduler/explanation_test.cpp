// What keeps a host from being offered a task, and that the explanation agrees with the offers.
#include "shared/http/error.h"
#include "tests/coordinator/scheduler/fleet_fixture.h"

namespace trimus::coordinator {
namespace {

using testing::HasSubstr;

using Eligibility = FleetFixture;

TEST_F(Eligibility, AHostIsOfferedATaskExactlyWhenTheExplanationShowsNoObstacle) {
  HostProfile profile = gpu_host(1);
  profile.tags = {"linux", "region=eu"};
  profile.detected_tags = {"arch=x86_64"};
  profile.volumes = {{"sets", {.companies = {a_}}}, {"theirs", {.companies = {b_}}}};
  const Member host = enrol("host", profile);
  steer(host, {"trusted"}, false);
  const std::pair<const char*, const char*> cases[] = {
      {"tags = 'linux, region=*, arch=x86_64, trusted, !spot'\ngpus = 1\nvolumes = 'sets'", ""},
      {"tags = 'zone=*'", "tag"},
      {"tags = '!trusted'", "excluded"},
      {"gpus = 2", "gpu"},
      {"volumes = 'theirs'", "volume"},
      {"adapter = 'local'\ntags = 'arm'", "tag,adapter"},
      {"adapter_config.image = 'app'", "adapter,image,network"},
  };
  for (const auto& [fields, expected] : cases) {
    const TaskId task = submit(a_, fields);
    EXPECT_EQ(kinds(a_, task, host), expected) << fields;
    EXPECT_EQ(claim(host).has_value(), std::string_view(expected).empty()) << fields;
    lifecycle().cancel(a_, task);
  }
}

TEST_F(Eligibility, APausedOrStoppingHostLosesItsOffersAndGetsNoneUntilItSaysOtherwise) {
  Member host = enrol("host", plain_host());
  HostProfile paused = plain_host();
  paused.paused = "its disk is full";
  HostProfile stopping = plain_host();
  stopping.draining = true;
  for (const auto& [profile, kind] : {std::pair(paused, "paused"), {stopping, "stopping"}}) {
    const TaskId task = submit(a_);
    const protocol::Offer offer = claim(host).value();
    host.profile = profile;
    hello(host);
    EXPECT_EQ(kinds(a_, task, host), kind);
    EXPECT_THAT(reason(a_, task), HasSubstr(profile.paused.value_or("told to stop")));
    EXPECT_THROW(confirm(host, offer), http::Error);
    EXPECT_FALSE(claim(host));

    Claim parked = park(host);
    host.profile = plain_host();
    hello(host);
    EXPECT_EQ(answer_to(parked), task);
    lifecycle().cancel(a_, task);
  }
}

TEST_F(Eligibility, ADrainPassesAnOpenOfferToAnotherHostAtOnce) {
  const Member first = enrol("first", plain_host());
  const TaskId task = submit(a_);
  const protocol::Offer offer = claim(first).value();
  Claim parked = park(enrol("second", plain_host()));
  steer(first, {}, true);
  EXPECT_EQ(answer_to(parked), task);
  EXPECT_THROW(confirm(first, offer), http::Error);
}

TEST_F(Eligibility, AGrantWakesAClaimAndTakingItBackVoidsTheOffer) {
  const Member host = enrol("host", plain_host());
  submit(a_, "tags = 'trusted'");
  Claim parked = park(host);
  steer(host, {"trusted"}, false);
  const protocol::Offer offer = parked.get().value();
  steer(host, {}, false);
  EXPECT_THROW(confirm(host, offer), http::Error);
}

TEST_F(Eligibility, ANameThatOneCompanyProtectsIsStillTheHostsOwnForAnother) {
  store_.write([&](Transaction& db) { protect_tags(db, {a_}, {"trusted"}); });
  restart();
  const Member host = enrol("host", plain_host({"trusted"}));
  const TaskId ours = submit(a_, "tags = 'trusted'");
  const TaskId theirs = submit(b_, "tags = 'trusted'");
  EXPECT_EQ(start_next(host).task, theirs);
  EXPECT_FALSE(claim(host));
  EXPECT_THROW(confirm(host, {a_, ours, 1}), http::Error) << "nor can it confirm without an offer";
  EXPECT_THAT(reason(a_, ours), HasSubstr("claims the tag"));
  steer(host, {"trusted"}, false);
  EXPECT_EQ(start_next(host).task, ours);
}

TEST_F(Eligibility, TheExplanationListsOfflineHostsNearestFirstAndNoneOfAnotherCompany) {
  const Member unfit = enrol("a-unfit", plain_host());
  const Member away = enrol("b-away", plain_host({"arm"}));
  const Member full = enrol("c-full", plain_host({"arm"}, 1));
  enrol("theirs", plain_host({"arm"}), {b_});
  steer(away, {}, true);
  submit(b_);
  start_next(full);
  restart();
  hello(full);
  submit(a_, "tags = 'arm'");
  const TaskId task = submit(a_, "tags = 'arm'");

  const Explanation explanation = scheduler().explain(stored(a_, task), now_);
  std::string names;
  for (const WorkerVerdict& worker : explanation.workers) names += worker.name + " ";
  EXPECT_EQ(names, "c-full b-away a-unfit ");
  EXPECT_EQ(explanation.ahead, 1U);
  EXPECT_EQ(kinds(a_, task, full), "slot");
  EXPECT_EQ(kinds(a_, task, away), "offline,drain");
  EXPECT_EQ(kinds(a_, task, unfit), "tag,offline");
  EXPECT_EQ(reason(a_, task), "all slots are in use on the workers that can run it: c-full");
}

TEST_F(Eligibility, CountsLikeHostsWithoutNamingEachAndFollowsEachOnesChanges) {
  std::vector<Member> hosts;
  for (const char* name : {"h5", "h4", "h3", "h2", "h1"}) {
    hosts.push_back(enrol(name, plain_host({}, 1)));
    submit(a_);
  }
  std::vector<Started> runs;
  runs.reserve(hosts.size());
  for (const Member& host : hosts) runs.push_back(start_next(host));
  const TaskId task = submit(a_);
  EXPECT_EQ(reason(a_, task), "all slots are in use on the workers that can run it: h1, h2, h3, and 2 more");
  steer(hosts[3], {}, true);
  EXPECT_EQ(reason(a_, task), "all slots are in use on the workers that can run it: h1, h3, h4, and 1 more");
  finish(runs[0]);
  EXPECT_EQ(scheduler().waiting_reason(stored(a_, task), now_), std::nullopt);
  pass(std::chrono::seconds(121));
  EXPECT_THAT(reason(a_, task),
              testing::StartsWith("the workers that could run it are offline: h1, h2, h3, and 2 more"));
  EXPECT_EQ(scheduler().explain(stored(a_, task), now_).workers.size(), 5U);
}

}  // namespace
}  // namespace trimus::coordinator
