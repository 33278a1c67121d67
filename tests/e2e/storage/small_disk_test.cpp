#include "tests/support/small_disk.h"

#include <optional>

#include "tests/e2e/storage/storage_fixture.h"

namespace trimus::test {
namespace {

class SmallSqliteDisk : public StorageFixture {
 protected:
  void SetUp() override {
    SKIP_UNLESS_ROOT();
    instance_.coordinator().kill_and_wait();
    fs::remove(reserve());
    disk_.emplace(instance_.state(), 48 * kMiB);
    instance_.start_coordinator();
    ASSERT_TRUE(eventually([&] { return has_whole_reserve(); }));
  }

  fs::path reserve() const { return instance_.state() / "trimus.db-reserve"; }
  bool has_whole_reserve() const { return fs::exists(reserve()) && fs::file_size(reserve()) == 3 * kMiB; }
  // As a program would that goes on writing.
  void fill_disk() const { disk_->leave_bytes(0); }

  // Uploads until no more is taken, and gives the last refusal.
  std::string flood(const Person& who, const std::string& route) const {
    std::string answer;
    for (const std::size_t size : {kMiB, 64 * kKiB, 4 * kKiB}) {
      int sent = 0;
      do {
        answer = upload(who, size, route);
      } while (answer == kAccepted && ++sent < 100);
    }
    return answer;
  }

  std::optional<SmallDisk> disk_;
};

TEST_F(SmallSqliteDisk, UnderDefaultSettingsNoCallerOrCompanyCostsAnotherItsRoom) {
  instance_.must({"company", "create", "other"});
  const Person neighbour = person("member", {"--company", "other"});
  const auto neighbours_quota = [&] {
    return json_as(neighbour, {"storage", "--company", "other"}).at("quota").get<std::uint64_t>();
  };
  const std::uint64_t quota = neighbours_quota();
  instance_.add_worker(local_worker());

  EXPECT_THAT(flood(caller(), kCallersUploads), HasSubstr("this caller stores"));
  const std::string chatty = submit(
      member_, kLocal + Arguments{"--", "sh", "-c",
                                  "echo began; " + signals_.await("go") + "head -c 60000000 /dev/zero"});
  ASSERT_TRUE(instance_.await_output(chatty, "began"));
  EXPECT_THAT(flood(member_, kUploads), HasSubstr("the company default stores"));
  signals_.raise("go");
  EXPECT_THAT(omissions_of(instance_.await_end(chatty)), Contains("log storage_full"));

  EXPECT_GT(neighbours_quota(), quota * 3 / 4);
  EXPECT_THAT(refusal_of([&] { client_of(neighbour).get("/readyz"); }), kAccepted);
  EXPECT_THAT(flood(neighbour, "/v1/companies/other/uploads/"), HasSubstr("the company other stores"));
  EXPECT_GT(json_as(neighbour, {"storage", "--company", "other"}).at("used"), quota * 3 / 4);

  instance_.must({"company", "create", "third"});
  EXPECT_EQ(upload(person("member", {"--company", "third"}), 4 * kMiB, "/v1/companies/third/uploads/"),
            kAccepted);
}

TEST_F(SmallSqliteDisk, WithNoQuotaTheLastOfItIsStillKept) {
  set_quota("none");
  EXPECT_THAT(flood(member_, kUploads), AllOf(StartsWith("503"), HasSubstr("disk is full")));
  EXPECT_GT(fs::space(instance_.state()).available, kMiB);
  instance_.must({"upload", "remove", "--unused"});
  EXPECT_GT(fs::space(instance_.state()).available, 40 * kMiB);
  EXPECT_EQ(upload(member_, kMiB), kAccepted);
}

TEST_F(SmallSqliteDisk, RevokingCancellingRestartingAndDeletingWorkWhenAnotherProgramFillsIt) {
  instance_.add_worker(local_worker());
  const std::string large = run_as(member_, "head -c 9000000 /dev/urandom; head -c 5000000 /dev/urandom >out",
                                   {"--artifact", "out"})
                                .at("id");
  const std::string queued = submit(member_, {"--tag", "nowhere", "--", "true"});
  const Person leaver = person("member");

  fill_disk();
  EXPECT_THAT(try_to_submit(member_), AllOf(StartsWith("503"), HasSubstr("disk is full")));
  instance_.must({"token", "revoke", leaver.id});
  EXPECT_THAT(try_to_submit(member_), StartsWith("503")) << "the reserve is not for new work";
  fill_disk();
  EXPECT_EQ(instance_.json({"cancel", queued})["state"], "cancelled");
  instance_.coordinator().kill_and_wait();
  fill_disk();
  instance_.start_coordinator();
  EXPECT_THAT(try_to_submit(leaver), StartsWith("401"));

  instance_.must({"delete", large});
  EXPECT_EQ(try_to_submit(member_), kAccepted);
  EXPECT_TRUE(eventually([&] { return has_whole_reserve(); }));
}

TEST_F(SmallSqliteDisk, ARunsOutputWaitsForRoomUnlessItsTaskIsCancelled) {
  instance_.add_worker(local_worker("worker", "slots = 2"));
  const auto start = [&](const std::string& name, const std::string& then) {
    std::string id =
        submit(member_, kLocal + Arguments{"--", "sh", "-c",
                                           "echo began; " + signals_.await(name) + "seq 200000; touch " +
                                               signals_.path(name + "-wrote") + then});
    EXPECT_TRUE(instance_.await_output(id, "began"));
    return id;
  };
  const std::string doomed = start("doomed", "; sleep 600");
  const std::string patient = start("patient", "");
  disk_->leave_bytes(2 * kMiB);
  signals_.raise("doomed");
  ASSERT_TRUE(signals_.arrives("doomed-wrote"));
  instance_.must({"cancel", doomed});
  const Json cancelled = instance_.await_end(doomed);
  EXPECT_EQ(cancelled["state"], "cancelled");
  EXPECT_THAT(omissions_of(cancelled), Contains("log storage_full"));

  signals_.raise("patient");
  ASSERT_TRUE(signals_.arrives("patient-wrote"));
  EXPECT_EQ(instance_.json({"show", patient})["state"], "running");
  disk_->empty();
  EXPECT_THAT(omissions_of(instance_.await_end(patient)), IsEmpty());
  EXPECT_TRUE(instance_.must({"logs", patient}) == "began\n" + must_run({"seq", "200000"}));
}

}  // namespace
}  // namespace trimus::test
