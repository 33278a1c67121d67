#include "tests/e2e/storage/storage_fixture.h"

namespace trimus::test {
namespace {

class Deleting : public StorageFixture {
 protected:
  std::string cancelled_task(const Person& who, const Arguments& flags = {}) const {
    std::string id = submit(who, flags + Arguments{"--tag", "nowhere", "--", "true"});
    instance_.must({"cancel", id});
    return id;
  }

  std::string reply_to(const std::string& id) const {
    std::string reply = json_as(member_, {"reply", id, "--detach", "--prompt", "go on"}).at("id");
    EXPECT_EQ(instance_.await_end(reply)["state"], "succeeded");
    return reply;
  }

  // The files of that name anywhere in the worker's state.
  static std::size_t copies_of(const WorkerHost& host, const std::string& name) {
    std::size_t count = 0;
    std::error_code changed;
    for (fs::recursive_directory_iterator at(host.home(), changed), end; !changed && at != end;
         at.increment(changed))
      count += at->path().filename() == name ? 1 : 0;
    return changed ? 1 : count;
  }

  void call_coordinator(const Arguments& words) const {
    must_run(Arguments{product_program("trimus-coordinator")} + words +
             Arguments{"--dir", instance_.state()});
  }
};

TEST_F(Deleting, GivesBackExactlyWhatATaskTook) {
  instance_.add_worker(local_worker());
  const Json task =
      run_as(member_, "seq 400000; echo more >>a; head -c 100000 /dev/urandom >out; exit 3",
             {"--workspace", directory_with("a", "text\n"), "--artifact", "out", "--max-attempts", "2"});
  const std::string id = task.at("id");
  EXPECT_GT(used_by(member_.id), 5 * kMiB);
  EXPECT_EQ(json_as(member_, {"storage"}).at("largest_tasks").at(0).at("id"), id);
  EXPECT_THAT(as(member_, {"storage"}).out, HasSubstr(id.substr(0, 8)));

  EXPECT_EQ(as(member_, {"delete", id.substr(0, 8)}).out, id + "  deleted\n");
  EXPECT_FALSE(exists(id));
  EXPECT_EQ(used_by(member_.id), 0U);
  EXPECT_THAT(instance_.json({"upload", "list"}), IsEmpty());
  const Json record = instance_.json({"audit", "--action", "task.delete"}).at(0);
  EXPECT_EQ(record["target"], id);
  EXPECT_EQ(record["actor"]["id"], member_.id);

  const CommandResult again = as(member_, {"delete", id});
  EXPECT_EQ(again.status, 0);
  EXPECT_THAT(again.err, HasSubstr("nothing to remove"));
}

TEST_F(Deleting, IsForTheSubmitterAndTheCompanysAdmins) {
  instance_.must({"company", "create", "other"});
  const std::string id = cancelled_task(member_);
  const Person colleague = person("member");
  EXPECT_THAT(as(colleague, {"delete", id}).err, HasSubstr("only its own"));
  EXPECT_THAT(json_as(colleague, {"storage"}).at("largest_tasks"), IsEmpty());
  EXPECT_THAT(json_as(colleague, {"storage"}).at("holders"), IsEmpty());
  EXPECT_NE(as(person("viewer"), {"delete", id}).status, 0);
  EXPECT_THAT(
      refusal_of([&] {
        client_of(person("admin", {"--company", "other"})).remove("/v1/companies/default/tasks/" + id);
      }),
      StartsWith("404"));
  EXPECT_TRUE(exists(id));
  EXPECT_EQ(as(person("admin"), {"delete", id}).status, 0);
  EXPECT_FALSE(exists(id));
}

TEST_F(Deleting, RefusesATaskThatHasNotEnded) {
  const std::string id = submit(member_, {"--tag", "nowhere", "--", "true"});
  const CommandResult result = as(member_, {"delete", id});
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(result.err, AllOf(HasSubstr("still queued"), HasSubstr("trimus cancel")));
  EXPECT_TRUE(exists(id));
  EXPECT_THAT(instance_.json({"audit", "--action", "task.delete"}), IsEmpty());
  EXPECT_NE(as(member_, {"delete"}).status, 0);
}

TEST_F(Deleting, TakesTheWholeConversationAlsoFromAWorkerThatWasAway) {
  WorkerHost& host = instance_.add_worker(local_worker());
  const auto begin = [&](const std::string& file) -> std::string {
    return run_as(member_, "echo x >" + file, interactive()).at("id");
  };
  const std::string first = begin("doomed");
  const std::string second = reply_to(first);
  const std::string third = reply_to(second);
  const std::string later = begin("later");
  const std::string kept = begin("kept");
  ASSERT_GT(copies_of(host, "doomed"), 0U);

  EXPECT_EQ(json_as(member_, {"delete", second, third}).at("deleted"), Json::array({first, second, third}));
  EXPECT_TRUE(eventually([&] { return copies_of(host, "doomed") == 0; }));

  host.process().kill_and_wait();
  instance_.must({"delete", later});
  host.start();
  EXPECT_TRUE(eventually([&] { return copies_of(host, "later") == 0; }));
  reply_to(kept);
}

TEST_F(Deleting, AnUploadStaysWhileAnyTaskNamesIt) {
  const Arguments workspace{"--workspace", directory_with("a", "text\n")};
  const std::string one = cancelled_task(member_, workspace);
  const std::string other = cancelled_task(member_, workspace);
  const std::string digest = instance_.json({"upload", "list"}).at(0).at("sha256");
  EXPECT_THAT(instance_.json({"upload", "list", "--unused"}), IsEmpty());
  EXPECT_THAT(as(member_, {"upload", "remove", digest.substr(0, 12)}).err, HasSubstr("a task names"));
  instance_.must({"delete", one});
  EXPECT_EQ(instance_.json({"upload", "list"}).at(0).at("tasks"), 1);
  instance_.must({"delete", other});
  EXPECT_THAT(instance_.json({"upload", "list"}), IsEmpty());
}

TEST_F(Deleting, AMemberSeesAndRemovesOnlyItsOwnUploads) {
  const Person colleague = person("member");
  for (int i = 0; i < 3; ++i) ASSERT_EQ(upload(member_, 1000), kAccepted);
  const Json page = client_of(member_).get("/v1/companies/default/uploads", {{"limit", "2"}});
  EXPECT_EQ(client_of(member_)
                .get("/v1/companies/default/uploads", {{"cursor", page.at("next_cursor")}})["items"]
                .size(),
            1U);
  const std::string digest = page.at("items").at(0).at("sha256");
  EXPECT_THAT(json_as(colleague, {"upload", "list"}), IsEmpty());
  EXPECT_THAT(refusal_of([&] { client_of(colleague).remove(kUploads + digest); }), StartsWith("404"));
  EXPECT_THAT(as(member_, {"upload", "list"}).out, HasSubstr(digest.substr(0, 12)));

  EXPECT_EQ(json_as(member_, {"upload", "remove", digest.substr(0, 12)}).at("removed").size(), 1U);
  EXPECT_EQ(instance_.json({"upload", "remove", "--unused"}).at("removed").size(), 2U);
  EXPECT_EQ(instance_.json({"audit", "--action", "upload.remove"}).size(), 2U);
  EXPECT_EQ(used_by(member_.id), 0U);
}

TEST_F(Deleting, ARestoreOnSqliteKeepsADeletionAndTheLatestQuota) {
  const std::string gone = cancelled_task(member_);
  const std::string kept = cancelled_task(member_);
  set_quota("1g");
  call_coordinator({"backup", instance_.directory() / "backup"});
  instance_.must({"delete", gone});
  set_quota("3g");
  const std::uint64_t used = used_by(member_.id);

  instance_.coordinator().kill_and_wait();
  call_coordinator({"restore", "--replace", instance_.directory() / "backup"});
  instance_.start_coordinator();
  EXPECT_FALSE(exists(gone));
  EXPECT_TRUE(exists(kept));
  EXPECT_EQ(used_by(member_.id), used);
  EXPECT_EQ(instance_.json({"storage"}).at("quota"), 3 * kGiB);
}

}  // namespace
}  // namespace trimus::test
