#include "coordinator/store/files.h"

#include "coordinator/store/blobs.h"
#include "coordinator/tasks/housekeeping.h"
#include "shared/text/encoding.h"
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const Json kWorkspace{{"workspace", Json::object()}};

Json state(std::uint64_t received, bool complete) {
  return protocol::PartReply{received, complete}.to_json();
}
Json naming_upload(const std::string& upload) { return {{"workspace", {{"upload", sha256_hex(upload)}}}}; }

// Sends `length` bytes of `whole`, from `offset`.
Json upload(http::Client& client, const std::string& whole, std::size_t offset = 0,
            std::size_t length = std::string::npos, const std::string& company = "default") {
  return client.send(
      "POST",
      http::with_query("/v1/companies/" + company + "/uploads/" + sha256_hex(whole),
                       {{"size", std::to_string(whole.size())}, {"offset", std::to_string(offset)}}),
      whole.substr(offset, length));
}

std::string download(http::Client& client, const std::string& path, const http::Query& query = {}) {
  std::string bytes;
  client.download(http::with_query(path, query), [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

class Files : public testing::Test {
 protected:
  http::Client& api() { return coordinator_.as_operator(); }

  Json store(const TestWorker& worker, const RunId& run, const std::string& kind, const std::string& bytes) {
    return http::Client(coordinator_.options({}, worker.identity))
        .send("POST",
              http::with_query(protocol::kFilePath, {{"company", "default"},
                                                     {"run", run.str()},
                                                     {"kind", kind},
                                                     {"sha256", sha256_hex(bytes)},
                                                     {"size", std::to_string(bytes.size())}}),
              bytes);
  }

  std::string fetch(const TestWorker& worker, const RunId& run, const std::string& upload,
                    std::size_t offset = 0) {
    http::Client client(coordinator_.options({}, worker.identity));
    return download(client, protocol::kWorkspacePath,
                    {{"company", "default"},
                     {"run", run.str()},
                     {"sha256", sha256_hex(upload)},
                     {"offset", std::to_string(offset)}});
  }

  std::string why_no(const std::string& task, const std::string& kind) {
    const Verdict verdict = verdict_of([&] { download(api(), kTasks + "/" + task + "/" + kind); });
    EXPECT_EQ(verdict.status, 404);
    return verdict.message;
  }

  // Does the housekeeping of a later time, and gives how many files, and chunks or blobs, are left.
  std::pair<std::int64_t, std::int64_t> left_after(std::chrono::hours time) {
    coordinator_.stop();
    std::pair<std::int64_t, std::int64_t> left;
    {
      Store store(coordinator_.store.connect());
      Scheduler scheduler{LeaseTerms{}};
      const Deadline now = Clock::now();
      Lifecycle lifecycle(store, scheduler, EncryptionKey::generate(), {}, now);
      Housekeeping(store, scheduler, lifecycle, {}, now).tick(now, wall_now() + time);
      left = store.read([&](Snapshot& db) {
        return std::pair(db.number("SELECT COUNT(*) FROM files"),
                         db.number("SELECT COUNT(*) FROM file_chunks") + std::ssize(store.blobs().list()));
      });
    }
    coordinator_.start();
    return left;
  }

  TestCoordinator coordinator_{[](Settings& settings) {
    settings.limits.workspace_size = 10 * kMiB;
    settings.limits.artifacts_size = kMiB;
  }};
  TestWorker worker_{coordinator_, "ours"};
};

TEST_F(Files, AnUploadResumesAfterARestartAndPartsMayRepeat) {
  const std::string whole = random_bytes(5 * kMiB + 1);
  EXPECT_EQ(upload(api(), whole, 0, 0), state(0, false));
  EXPECT_EQ(upload(api(), whole, 0, 1000), state(1000, false));
  EXPECT_EQ(upload(api(), whole, 0, 1000), state(1000, false)) << "a repeat";
  EXPECT_EQ(upload(api(), whole, 2000, 1000), state(1000, false)) << "a gap";
  EXPECT_THAT(verdict_of([&] { coordinator_.submit(naming_upload(whole)); }).message,
              HasSubstr("no finished upload"));
  EXPECT_EQ(upload(api(), whole, 500, 4 * kMiB), state(4 * kMiB + 500, false)) << "an overlap";

  coordinator_.restart();
  worker_.hello();
  EXPECT_EQ(upload(api(), whole, 0, 0), state(4 * kMiB + 500, false));
  EXPECT_EQ(upload(api(), whole, 4 * kMiB + 500), state(whole.size(), true));
  EXPECT_EQ(upload(api(), whole, 0, 0), state(whole.size(), true)) << "already there";

  coordinator_.submit(naming_upload(whole));
  const RunId run = worker_.start_next();
  EXPECT_TRUE(fetch(worker_, run, whole) == whole);
  EXPECT_TRUE(fetch(worker_, run, whole, 300'001) == whole.substr(300'001));
  EXPECT_EQ(fetch(worker_, run, whole, whole.size()), "");
  EXPECT_EQ(verdict_of([&] { fetch(worker_, run, whole, whole.size() + 1); }).status, 400);
}

TEST_F(Files, ABadUploadIsRefusedByNameAndLeavesRoomForTheRightOne) {
  const std::string path = "/v1/companies/default/uploads/" + sha256_hex("right");
  const struct {
    std::string target;
    std::string body;
    int status;
    const char* message;
  } cases[] = {
      {path + "?size=5", "wrong", 400, "SHA-256"},
      {path + "?size=4", "right", 400, "beyond"},
      {path + "?size=5&offset=4611686018427387903", "right", 400, "beyond"},
      {path, "right", 400, "size"},
      {path + "0?size=5", "right", 400, "64 lowercase hex"},
      {path + "?size=10485761", "", 413, "limits.workspace_size"},
      {path + "?size=10485760", std::string(4 * kMiB + 1, 'x'), 413, "4 MiB"},
      {path + "?size=99", "squat", 200, ""},
  };
  for (const auto& c : cases) {
    const Verdict verdict = verdict_of([&] { api().send("POST", c.target, c.body); });
    EXPECT_EQ(verdict.status, c.status) << c.target;
    EXPECT_THAT(verdict.message, HasSubstr(c.message)) << c.target;
  }
  EXPECT_EQ(upload(api(), "right"), state(5, true));
  EXPECT_EQ(verdict_of([&] { api().send("POST", path + "?size=99", "squat"); }).status, 409);
}

TEST_F(Files, ClientsThatSendTheSameUploadAtOnceAllSucceed) {
  const std::string whole = random_bytes(3 * kMiB);
  std::vector<std::future<Json>> clients(4);
  for (auto& reply : clients) {
    reply = std::async(std::launch::async, [&] {
      http::Client client(coordinator_.options(coordinator_.profile().at("token").get<std::string>()));
      return upload(client, whole);
    });
  }
  for (auto& reply : clients) EXPECT_EQ(reply.get(), state(whole.size(), true));
}

TEST_F(Files, AnotherCompanysUploadDoesNotExist) {
  upload(api(), "private");
  http::Client other = coordinator_.connect_as("admin", "other");
  const auto submit = [&] { other.post("/v1/companies/other/tasks", task_with(naming_upload("private"))); };
  EXPECT_EQ(upload(other, "private", 0, 0, "other"), state(0, false));
  EXPECT_THAT(verdict_of(submit).message, HasSubstr("no finished upload"));
  EXPECT_EQ(other.get("/v1/companies/other/tasks")["items"], Json::array());
  upload(other, "private", 0, 7, "other");
  EXPECT_EQ(verdict_of(submit).status, 200);
}

TEST_F(Files, AnUploadsHashIsShownOnlyToTheTasksAuthorAndAdmins) {
  http::Client author = coordinator_.connect_as("member");
  http::Client other = coordinator_.connect_as("member");
  http::Client viewer = coordinator_.connect_as("viewer");
  http::Client admin = coordinator_.connect_as("admin");
  const std::string hash = sha256_hex("private");
  upload(author, "private");
  admin.post("/v1/companies/default/agents", task_with({{"name", "builder"}, {"accepts_workspaces", true}}));
  Json through_agent = naming_upload("private");
  through_agent["agent"] = "builder";

  for (const Json& request : {task_with(naming_upload("private")), through_agent}) {
    const std::string first = kTasks + "/" + id_of(author.post(kTasks, request));
    worker_.report(worker_.start_next(), {}, exited(0));
    EXPECT_EQ(other.get(first).at("spec").at("workspace"), (Json{{"upload", nullptr}}));
    EXPECT_EQ(verdict_of([&] { other.post(first + "/retry", Json::object()); }).status, 403);
    const Json retried = admin.post(first + "/retry", Json::object());
    const RunId run = worker_.start_next();
    EXPECT_EQ(fetch(worker_, run, "private"), "private") << "an admin's retry runs with the author's files";
    worker_.report(run, {}, exited(0));

    for (const std::string& path : {first, kTasks + "/" + id_of(retried)}) {
      for (http::Client* who : {&author, &admin})
        EXPECT_EQ(who->get(path)["spec"]["workspace"]["upload"], hash);
      for (http::Client* who : {&other, &viewer}) EXPECT_THAT(to_text(who->get(path)), Not(HasSubstr(hash)));
    }
  }
  EXPECT_THAT(to_text(other.get(kTasks)), Not(HasSubstr(hash)));
}

TEST_F(Files, AWorkerReachesOnlyTheFilesOfARunThatItHolds) {
  const TestWorker neighbour(coordinator_, "neighbour");
  upload(api(), "source");
  coordinator_.submit(naming_upload("source"));
  const RunId run = worker_.start_next();
  EXPECT_EQ(verdict_of([&] { fetch(neighbour, run, "source"); }).code, "unknown_run");
  EXPECT_EQ(verdict_of([&] { store(neighbour, run, "patch", "x"); }).code, "unknown_run");
  EXPECT_EQ(fetch(worker_, run, "source"), "source");
  EXPECT_EQ(store(worker_, run, "patch", "x"), state(1, true));
  EXPECT_EQ(store(worker_, run, "patch", "x"), state(1, true));
  EXPECT_EQ(verdict_of([&] { store(worker_, run, "patch", "y"); }).status, 409);
  EXPECT_THAT(verdict_of([&] { store(worker_, run, "artifacts", std::string(kMiB + 1, 'x')); }).message,
              HasSubstr("limits.artifacts_size"));
  worker_.report(run, {}, exited(0));
  EXPECT_EQ(verdict_of([&] { fetch(worker_, run, "source"); }).status, 409);
  EXPECT_EQ(verdict_of([&] { store(worker_, run, "artifacts", "x"); }).status, 409);
}

TEST_F(Files, ATaskListsItsFilesAndSaysWhyOneIsMissing) {
  const std::string task = coordinator_.submit(kWorkspace);
  EXPECT_THAT(why_no(task, "patch"), HasSubstr("not started"));
  const RunId run = worker_.start_next();
  EXPECT_THAT(why_no(task, "patch"), HasSubstr("still running"));
  EXPECT_THAT(why_no(task, "artifacts"), HasSubstr("--artifact"));

  // The second header straddles two chunks.
  std::string patch = "diff --git a/a b/a\n+diff --git is only content here\n";
  patch.resize(256 * kKiB - 4, '+');
  patch += "\ndiff --git a/b b/b\n";
  store(worker_, run, "patch", patch);
  store(worker_, run, "artifacts", "");
  const Json files = coordinator_.show(task)["files"];
  ASSERT_EQ(column(files, "kind"), Json::array({"patch", "artifacts"}));
  EXPECT_EQ(
      files[0],
      (Json{{"kind", "patch"}, {"size", patch.size()}, {"sha256", sha256_hex(patch)}, {"files_changed", 2}}));
  EXPECT_TRUE(download(api(), kTasks + "/" + task + "/patch") == patch);
  EXPECT_EQ(download(api(), kTasks + "/" + task + "/artifacts"), "");
  EXPECT_THAT(why_no(coordinator_.submit(), "patch"), HasSubstr("no workspace"));
}

TEST_F(Files, ASupersededRunsLateFilesAreKeptWithIt) {
  coordinator_.settings.terms.lease = 1s;
  coordinator_.restart();
  worker_.hello();
  const std::string task = coordinator_.submit({{"workspace", Json::object()}, {"max_attempts", 2}});
  const RunId old = worker_.start_next();
  ASSERT_TRUE(test::eventually([&] { return coordinator_.show(task)["state"] == "queued"; }));
  coordinator_.settings.terms = {};
  coordinator_.restart();
  worker_.hello();
  const RunId current = worker_.start_next();
  store(worker_, current, "patch", "current");
  worker_.report(current, {}, exited(0));
  store(worker_, old, "patch", "late");

  EXPECT_EQ(column(coordinator_.show(task)["files"], "size"), Json::array({7}));
  EXPECT_EQ(column(coordinator_.show(task)["runs"][0]["files"], "size"), Json::array({4}));
  EXPECT_EQ(download(api(), kTasks + "/" + task + "/patch"), "current");
  EXPECT_EQ(download(api(), kTasks + "/" + task + "/patch", {{"attempt", "1"}}), "late");
}

TEST_F(Files, GoWithTheLastTaskThatNeedsThemOrAfterADayUnused) {
  const std::string unfinished = random_bytes(10 * kMiB);
  for (std::size_t offset = 0; offset < 9 * kMiB; offset += 3 * kMiB)
    upload(api(), unfinished, offset, 3 * kMiB);
  for (const char* content : {"unused", "shared"}) upload(api(), content);
  const std::string ended = coordinator_.submit(naming_upload("shared"));
  const RunId run = worker_.start_next();
  store(worker_, run, "patch", "x");
  worker_.report(run, {}, exited(0));
  const std::string retried = id_of(api().post(kTasks + "/" + ended + "/retry", Json::object()));

  using Left = std::pair<std::int64_t, std::int64_t>;
  EXPECT_EQ(left_after(23h), Left(4, 4));
  EXPECT_EQ(left_after(25h), Left(2, 2));
  EXPECT_EQ(left_after(31 * 24h), Left(1, 1)) << "the queued retry still needs the upload";
  api().post(kTasks + "/" + retried + "/cancel", Json::object());
  EXPECT_EQ(left_after(31 * 24h), Left(0, 0));
}

TEST_F(Files, AGitUrlMustPassTheAllowlistByHostAndPort) {
  const auto submit = [&](const char* url) {
    return verdict_of([&] { coordinator_.submit({{"workspace", {{"git", url}}}}); });
  };
  EXPECT_THAT(submit("https://git.example/a.git").message,
              AllOf(HasSubstr("`trimus egress allow git.example`"), Not(HasSubstr("a.git"))));
  api().post(kEgress + "/rules", {{"rules", Json::array({"git.example"})}});
  EXPECT_EQ(submit("https://git.example/a.git").status, 200);
  EXPECT_THAT(submit("https://git.example:8443/a.git").message, HasSubstr("allow git.example:8443`"));
  EXPECT_EQ(submit("https://git.example.evil.example/a.git").status, 403);
  EXPECT_EQ(submit("file:///srv/a.git").status, 400);
  EXPECT_EQ(coordinator_.list(kTasks).size(), 1U);
}

}  // namespace
}  // namespace trimus::coordinator
