#include "tests/e2e/storage/storage_fixture.h"

namespace trimus::test {
namespace {

using Quotas = StorageFixture;

TEST_F(Quotas, EveryCompanyHasOneUntilTheOperatorAloneChangesIt) {
  const auto storage = [&] { return instance_.json({"company", "list"}).at(0).at("storage"); };
  const Json first = storage();
  EXPECT_EQ(first.at("quota_is_default"), true);
  EXPECT_EQ(first.at("caller_quota"), first.at("quota").get<std::uint64_t>() / 4);

  EXPECT_NE(as(person("admin"), {"company", "update", "default", "--storage", "none"}).status, 0);
  EXPECT_THAT(instance_.trimus({"company", "update", "default", "--storage", "lots"}).err,
              HasSubstr("storage: must be a size"));
  set_quota("2g");
  EXPECT_EQ(storage().at("quota"), 2 * kGiB);
  EXPECT_THAT(instance_.must({"company", "list"}), HasSubstr("2 GiB"));
  std::string metrics;
  http::Client(instance_.api_options()).download("/metrics", [&](std::string_view piece) {
    metrics += piece;
  });
  EXPECT_THAT(metrics, HasSubstr("trimus_storage_quota_bytes{company=\"default\"} 2147483648\n"));
  set_quota("2g");
  EXPECT_EQ(instance_.json({"audit", "--action", "company.quota"}).size(), 1U);
  set_quota("none");
  EXPECT_EQ(storage().at("quota"), nullptr);
  EXPECT_EQ(storage().at("caller_quota"), nullptr);
  set_quota("default");
  EXPECT_EQ(storage().at("quota_is_default"), true);
}

TEST_F(Quotas, UploadsAndPromptsStopAtItWhileAnotherCompanyGoesOn) {
  instance_.must({"company", "create", "other"});
  const Person neighbour = person("member", {"--company", "other"});
  set_quota("1m");
  EXPECT_EQ(upload(member_, 600 * kKiB), kAccepted);
  const auto is_clear = AllOf(StartsWith("429"), HasSubstr("stores 6"), HasSubstr("quota is 1 MiB"),
                              HasSubstr("trimus delete"));
  EXPECT_THAT(upload(member_, 600 * kKiB), is_clear);
  EXPECT_THAT(try_to_submit(member_, "default", 600 * kKiB), is_clear);
  EXPECT_EQ(try_to_submit(member_), kAccepted);
  EXPECT_EQ(try_to_submit(neighbour, "other", 2 * kMiB), kAccepted);

  EXPECT_EQ(as(member_, {"upload", "remove", "--unused"}).status, 0);
  EXPECT_EQ(try_to_submit(member_, "default", 600 * kKiB), kAccepted);
}

TEST_F(Quotas, AnUploadIsRefusedBeforeItsFirstByteAndCountsWholeWhileUnfinished) {
  set_quota("1m");
  const auto announce = [&](char digit, std::uint64_t size, const std::string& part = "") {
    return refusal_of([&] {
      client_of(member_).send("POST", kUploads + std::string(64, digit) + "?size=" + std::to_string(size),
                              part);
    });
  };
  EXPECT_THAT(announce('a', 2 * kMiB), StartsWith("429"));
  EXPECT_EQ(announce('c', 900 * kKiB), kAccepted);
  EXPECT_EQ(used_by(member_.id), 0U) << "asking reserves nothing";
  EXPECT_EQ(announce('b', 900 * kKiB, "x"), kAccepted);
  EXPECT_THAT(announce('c', 900 * kKiB), StartsWith("429"));
  EXPECT_EQ(announce('b', 900 * kKiB), kAccepted) << "it can be resumed";
}

TEST_F(Quotas, AskingAfterADeletedTasksLayerTakesNoRoom) {
  const fs::path tree = directory_with("large", random_bytes(6 * kMiB));
  const auto send_and_delete = [&](const std::string& line) {
    replace_file(tree / "line", line);
    const std::string id = submit(member_, {"--workspace", tree, "--tag", "nowhere", "--", "true"});
    instance_.must({"cancel", id});
    instance_.must({"delete", id});
    EXPECT_EQ(used_by(member_.id), 0U) << line;
  };
  set_quota("10m");
  send_and_delete("one");
  send_and_delete("two");
  set_quota("1m");
  fs::remove(tree / "large");
  send_and_delete("the old layer would no longer fit");
}

TEST_F(Quotas, TinyTasksCountToo) {
  set_quota("64k");
  int accepted = 0;
  while (accepted < 100 && try_to_submit(member_) == kAccepted) ++accepted;
  EXPECT_GT(accepted, 10);
  EXPECT_LT(accepted, 32);
}

TEST_F(Quotas, ACallerHasAQuarterAndLearnsNoFigureOfItsCompany) {
  const Person outsider = caller();
  set_quota("4m");
  EXPECT_EQ(upload(outsider, 800 * kKiB, kCallersUploads), kAccepted);
  EXPECT_THAT(upload(outsider, 800 * kKiB, kCallersUploads),
              AllOf(StartsWith("429"), HasSubstr("this caller stores"), HasSubstr("quota is 1 MiB")));
  const Json long_message{{"parts", Json::array({{{"text", std::string(800 * kKiB, 'x')}}})}};
  EXPECT_THAT(refusal_of([&] { send_message(outsider, long_message); }), StartsWith("429"));
  EXPECT_EQ(upload(member_, 2 * kMiB), kAccepted);

  instance_.must({"company", "update", "default", "--caller-storage", "none"});
  EXPECT_EQ(upload(outsider, 800 * kKiB, kCallersUploads), kAccepted);
  EXPECT_THAT(upload(outsider, 800 * kKiB, kCallersUploads),
              AllOf(HasSubstr("storage is full"), Not(HasSubstr("MiB"))));
}

TEST_F(Quotas, ACallerHoldsASlotForADayAtMostUnlessItsAgentAllowsLonger) {
  const Person outsider = caller();
  const auto timeout_of = [&](const char* asked) {
    const std::string id = send_message(outsider, {{"metadata", {{"trimus", {{"timeout_seconds", asked}}}}}});
    return instance_.json({"show", id}).at("spec").at("timeout_seconds");
  };
  EXPECT_EQ(timeout_of("2h"), 7200);
  EXPECT_EQ(timeout_of("365d"), 86400);
  instance_.must({"agent", "update", "shout", "--set", "max_timeout_seconds=3d"});
  EXPECT_EQ(timeout_of("365d"), 3 * 86400);
}

TEST_F(Quotas, AtItAKeyCanBeReplacedButNoAgentOrSecretAdded) {
  instance_.must({"secret", "set", "OLD"}, "first value");
  EXPECT_GT(used_by("settings"), 0U);
  set_quota("0");
  EXPECT_EQ(instance_.trimus({"secret", "set", "OLD"}, "second value").status, 0);
  EXPECT_THAT(instance_.trimus({"secret", "set", "NEW"}, "third value").err, HasSubstr("no room"));
  EXPECT_THAT(instance_.trimus({"agent", "create", "new", "--", "true"}).err, HasSubstr("no room"));
  instance_.must({"secret", "remove", "OLD"});
  EXPECT_EQ(used_by("settings"), 0U);
}

TEST_F(Quotas, AuditRecordsCannotGrowWithoutEndAndNeverStopARevocation) {
  set_quota("4m");
  const Person admin = person("admin");
  Arguments allow{"egress", "allow"};
  for (int i = 0; i < 1100; ++i) allow.push_back("host" + std::to_string(i) + ".test");
  EXPECT_THAT(as(admin, allow).err, HasSubstr("audit records"));
  allow.resize(1000);
  EXPECT_EQ(as(admin, allow).status, 0);
  set_quota("1m");
  for (int i = 0; i < 30; ++i) person("viewer");
  EXPECT_THAT(as(admin, {"token", "create"}).err, HasSubstr("audit records"));
  EXPECT_EQ(as(admin, {"token", "revoke", member_.id}).status, 0);
}

TEST_F(Quotas, ARunThatHasStartedKeepsItsLogAndFilesALittlePastIt) {
  instance_.add_worker(local_worker());
  set_quota("4m");
  ASSERT_EQ(upload(member_, 4000 * kKiB), kAccepted);
  const Json task =
      run_as(member_, "head -c 300000 /dev/zero; head -c 600000 /dev/urandom >out", {"--artifact", "out"});
  EXPECT_EQ(task["state"], "succeeded");
  EXPECT_THAT(omissions_of(task), IsEmpty());
  EXPECT_GT(used_by(member_.id), 4 * kMiB + 512 * kKiB);
  EXPECT_THAT(try_to_submit(member_), StartsWith("429"));
}

TEST_F(Quotas, ALogThatIsCutIsListedAndLeavesRoomForTheFiles) {
  instance_.add_worker(local_worker());
  set_quota("4m");
  const Json task =
      run_as(member_, "head -c 9000000 /dev/zero; head -c 300000 /dev/urandom >out", {"--artifact", "out"});
  EXPECT_EQ(task["state"], "succeeded");
  EXPECT_THAT(omissions_of(task), ElementsAre("log storage_full"));
  EXPECT_EQ(task["runs"][0]["files"].size(), 1U) << task;
  EXPECT_LE(used_by(member_.id), 5 * kMiB);
  EXPECT_THAT(instance_.trimus({"logs", task["id"]}).err, HasSubstr("no room"));
}

TEST_F(Quotas, AFileOrAnAnswerThatIsDroppedIsListedAndTheOutcomeStands) {
  instance_.add_worker(local_worker());
  set_quota("64k");
  const Json task =
      run_as(member_, "echo short; head -c 300000 /dev/urandom >out; seq 25000 >$TRIMUS_OUTBOX/text",
             interactive() + Arguments{"--artifact", "out"});
  EXPECT_EQ(task["state"], "succeeded") << task;
  EXPECT_THAT(omissions_of(task), ElementsAre("artifacts storage_full", "result storage_full"));
  EXPECT_EQ(instance_.trimus({"logs", task["id"]}).out, "short\n");
}

TEST_F(Quotas, AQueuedTaskIsNotStartedOnceItsOutputCouldNotBeKept) {
  ASSERT_EQ(upload(member_, 2 * kMiB), kAccepted);
  const std::string id = submit(member_, kLocal + Arguments{"--", "touch", signals_.path("ran")});
  set_quota("1m");
  instance_.add_worker(local_worker());
  const Json task = instance_.await_end(id);
  EXPECT_EQ(task["failure"]["reason"], "storage_full");
  EXPECT_THAT(task["runs"], IsEmpty());
  EXPECT_FALSE(fs::exists(signals_.path("ran")));

  instance_.must({"upload", "remove", "--unused"});
  EXPECT_EQ(instance_.await_end(instance_.json({"retry", id}).at("id"))["state"], "succeeded");
}

}  // namespace
}  // namespace trimus::test
