// What a page asks of a real coordinator: filters, series, parts of logs and single artifacts.
#include <fcntl.h>

#include "coordinator/api/tasks/downloads.h"
#include "shared/archive/reader.h"
#include "shared/protocol/files.h"
#include "shared/text/encoding.h"
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

const std::string kOurs = "/v1/companies/default";
const std::string kTheirs = "/v1/companies/rival";

Json running(const std::string& word) { return {{"adapter_config", {{"command", {"echo", word}}}}}; }

int total(const Json& series, const char* pointer) {
  int sum = 0;
  for (const Json& point : series.at("points")) sum += point.at(Json::json_pointer(pointer)).get<int>();
  return sum;
}

std::string bytes_of(const Json& log) {
  std::string bytes;
  for (const Json& chunk : log.at("chunks")) bytes += from_base64(chunk.at("data").get<std::string>());
  return bytes;
}

// The files, a directory, and a link that points out of the tree.
std::string archive_of(const std::map<std::string, std::string>& files) {
  const TemporaryDirectory tree;
  std::vector<std::string> paths{"dist", "link"};
  fs::create_directory(tree.path() / "dist");
  fs::create_symlink("../outside", tree.path() / "link");
  for (const auto& [path, content] : files) {
    replace_file(tree.path() / path, content);
    paths.push_back(path);
  }
  const fs::path packed = tree.path() / "packed";
  archive::pack(tree.path(), paths, open_file(packed, O_WRONLY | O_CREAT).get(), {.limits = {.bytes = kGiB}});
  return read_file(packed);
}

class Browsing : public testing::Test {
 protected:
  Json found(const http::Query& query) { return column(coordinator_.list(kTasks, query, 1), "id"); }

  Verdict verdict(const std::string& path, const http::Query& query = {}) {
    return verdict_of([&] { viewer_.get(path, query); });
  }

  std::string download(const std::string& path) {
    std::string bytes;
    viewer_.download(path, [&](std::string_view piece) { bytes += piece; });
    return bytes;
  }

  // Gives the path that lists them.
  std::string leave_artifacts(const std::string& archive) {
    const std::string task = coordinator_.submit({{"artifacts", {"*"}}});
    const RunId run = worker_.start_next();
    const http::Query query{{"company", "default"},
                            {"run", run.str()},
                            {"kind", "artifacts"},
                            {"sha256", sha256_hex(archive)},
                            {"size", std::to_string(archive.size())}};
    http::Client(coordinator_.options({}, worker_.identity))
        .send("POST", http::with_query(protocol::kFilePath, query), archive);
    worker_.report(run, {}, exited(0));
    return kTasks + "/" + task + "/artifacts/files";
  }

  TestCoordinator coordinator_{[](Settings& settings) { settings.limits.artifacts_size = 2 * kMiB; }};
  TestWorker worker_{coordinator_, "ours"};
  http::Client viewer_ = coordinator_.connect_as("viewer");
};

TEST_F(Browsing, TasksAreFoundByAgentWorkerAndText) {
  const std::string started = coordinator_.submit(running("Build 100% of it!"));
  worker_.start_next();
  const std::string other = coordinator_.submit(running("build 1000 café_s"));
  coordinator_.as_operator().post(kOurs + "/agents", task_with({{"name", "linter"}, {"adapter", "sandbox"}}));
  const std::string linting = id_of(coordinator_.as_operator().post(kTasks, {{"agent", "linter"}}));

  const std::pair<http::Query, std::vector<std::string>> cases[] = {
      {{{"agent", "linter"}}, {linting}},
      {{{"agent", "lint"}}, {}},
      {{{"worker", "ours"}}, {started}},
      {{{"search", " BUILD "}}, {other, started}},
      {{{"search", "build"}, {"state", "queued"}}, {other}},
      {{{"search", "100%"}}, {started}},
      {{{"search", "it!"}}, {started}},
      {{{"search", "_"}}, {other}},
      {{{"search", "café"}}, {other}},
      {{{"search", std::string("it!\0", 4)}}, {}},
      {{{"search", "' OR ''='"}}, {}},
      {{{"search", linting.substr(0, 8)}}, {linting}},
      {{{"search", linting.substr(8)}}, {}},
      {{{"search", ""}, {"agent", ""}}, {linting, other, started}},
  };
  for (const auto& [query, ids] : cases) EXPECT_EQ(found(query), Json(ids)) << http::with_query("", query);
  EXPECT_THAT(verdict(kTasks, {{"search", std::string(201, 'x')}}).message, HasSubstr("at most 200 bytes"));
}

TEST_F(Browsing, ActivityFollowsRealTasks) {
  coordinator_.submit({{"max_attempts", 2}});
  coordinator_.submit({{"tags", {"elsewhere"}}});
  worker_.report(worker_.start_next(), {}, exited(1));
  Outcome outcome = exited(0);
  outcome.result = RunResult{.usage = Usage{.input_tokens = 7, .output_tokens = 3, .cost_usd = 2}};
  worker_.report(worker_.start_next(), {}, outcome);

  const Json series = viewer_.get(kOurs + "/activity");
  EXPECT_EQ(series.at("queued"), 1);
  EXPECT_EQ(series.at("running"), 0);
  EXPECT_EQ(series.at("step_seconds"), 900);
  ASSERT_EQ(series.at("points").size(), 96);
  EXPECT_EQ(series.at("points").at(0).at("wait_seconds"), nullptr);
  EXPECT_GE(series.at("points").back().at("queued"), 1);
  const std::pair<const char*, int> sums[] = {
      {"/submitted", 2},       {"/started", 1},      {"/outcomes/succeeded", 1},
      {"/outcomes/failed", 0}, {"/input_tokens", 7}, {"/output_tokens", 3},
      {"/cost_usd", 2}};
  for (const auto& [pointer, sum] : sums) EXPECT_EQ(total(series, pointer), sum) << pointer;
}

TEST_F(Browsing, DenialsHaveCausesAndATimeline) {
  const Timestamp hour = std::chrono::floor<std::chrono::hours>(wall_now()) - 5h;
  const auto tally = [&](const Denial& denial, std::uint64_t count, std::chrono::minutes last) {
    return DenialTally{denial, count, hour - 2h, hour + last};
  };
  const Denial lookup{"a.example", 0, denial_reason::kNotAllowed};
  const std::string first = coordinator_.submit();
  worker_.report(worker_.start_next(), {}, exited(1),
                 {tally(lookup, 2, 0min), tally({"a.example", 22, denial_reason::kPortNotAllowed}, 4, 60min),
                  tally({"old.example", 0, denial_reason::kNotAllowed}, 99, -1min)});
  coordinator_.submit();
  worker_.report(worker_.start_next(), {}, exited(1),
                 {tally(lookup, 1, 59min), tally({"b.example", 0, denial_reason::kNotAllowed}, 8, 5min)});

  const auto timeline = [&](http::Query query, const char* key) {
    query.insert({{"period", "2h"}, {"step", "1h"}, {"until", format_timestamp(hour + 1h)}});
    return column(viewer_.get(kEgress + "/timeline", query).at("points"), key);
  };
  EXPECT_EQ(timeline({}, "at"), Json::array({format_timestamp(hour), format_timestamp(hour + 1h)}));
  EXPECT_EQ(timeline({}, "count"), Json({11, 4}));
  EXPECT_EQ(timeline({}, "tasks"), Json({2, 1}));
  EXPECT_EQ(timeline({{"name", "B.example"}}, "count"), Json({8, 0}));
  EXPECT_EQ(timeline({{"task", first}}, "count"), Json({2, 4}));

  const Json causes = viewer_.get(kEgress + "/denials").at("items").at(0).at("causes");
  EXPECT_EQ(column(causes, "reason"), Json::array({"port_not_allowed", "not_allowed"}));
  EXPECT_EQ(column(causes, "port"), Json::array({22, nullptr}));
  EXPECT_EQ(column(causes, "count"), Json({4, 3}));

  const auto denied = [&] { return viewer_.get(kEgress + "/denials").at("items").at(0); };
  EXPECT_EQ(denied().at("allowed"), false);
  EXPECT_EQ(denied().at("suggested_rules"), Json::array({"a.example:22"}));
  coordinator_.as_operator().post(kEgress + "/rules", {{"rules", denied().at("suggested_rules")}});
  EXPECT_EQ(denied().at("allowed"), true);
}

TEST_F(Browsing, EveryPresetCanBeAllowedAsItIs) {
  const Json presets = coordinator_.list("/v1/egress/presets", {}, 4);
  EXPECT_EQ(column(presets, "name"), Json({"crates", "debian", "github", "go", "npm", "pypi"}));
  for (const Json& preset : presets) {
    const Json added = coordinator_.as_operator().post(kEgress + "/rules", {{"rules", preset.at("rules")}});
    EXPECT_EQ(column(added.at("items"), "rule"), preset.at("rules"));
  }
}

TEST_F(Browsing, ALogIsReadFromItsEndOrInParts) {
  const std::string log = kTasks + "/" + coordinator_.submit() + "/log";
  EXPECT_EQ(viewer_.get(log, {{"tail", "5"}}).at("size"), 0) << "before it starts";
  const RunId run = worker_.start_next();
  worker_.report(run, {{0, Stream::out, "0123"}, {4, Stream::err, "4567"}, {8, Stream::out, "89"}});

  const struct {
    http::Query query;
    const char* bytes;
    int next_offset;
  } cases[] = {
      {{{"tail", "5"}}, "56789", 10},
      {{{"tail", "999"}}, "0123456789", 10},
      {{{"tail", "0"}}, "", 10},
      {{{"tail", "7"}, {"max_bytes", "2"}}, "34", 5},
      {{{"offset", "1"}, {"max_bytes", "1"}}, "1", 2},
      {{{"max_bytes", "4"}}, "0123", 4},
      {{{"offset", "50"}, {"max_bytes", "4"}}, "", 50},
  };
  for (const auto& c : cases) {
    const Json page = viewer_.get(log, c.query);
    EXPECT_EQ(bytes_of(page), c.bytes);
    EXPECT_EQ(page.at("next_offset"), c.next_offset) << c.bytes;
    EXPECT_EQ(page.at("size"), 10);
  }
  EXPECT_THAT(verdict(log, {{"tail", "1"}, {"offset", "0"}}).message, HasSubstr("not both"));
  EXPECT_EQ(verdict(log, {{"max_bytes", "0"}}).status, 400);

  worker_.report(run, {}, exited(0));
  EXPECT_EQ(viewer_.get(log, {{"max_bytes", "9"}}).at("complete"), false);
  EXPECT_EQ(viewer_.get(log, {{"max_bytes", "10"}}).at("complete"), true);
}

TEST_F(Browsing, AWaitForTheTailSkipsNothingThatArrives) {
  const std::string log = kTasks + "/" + coordinator_.submit() + "/log";
  const RunId run = worker_.start_next();
  viewer_.get(log);  // Connects, so that the poll is on its way at once.
  HeldPoll poll([&] { return viewer_.get(log, {{"tail", "1"}, {"wait", "60"}}); });
  worker_.report(run, {{0, Stream::out, "new"}});
  EXPECT_EQ(bytes_of(poll.get()), "new");
}

TEST_F(Browsing, ArtifactsAreListedAndFetchedOneByOne) {
  const std::string large = random_bytes(kMiB + 1);
  const std::string files = leave_artifacts(
      archive_of({{"dist/<b>\n\xff.html", "<script>"}, {"dist/large.bin", large}, {"empty", ""}}));
  const Json items = coordinator_.list(files, {}, 3);
  EXPECT_EQ(column(items, "path"), Json({"dist/<b>\\x0a\\xff.html", "dist/large.bin", "empty", "link"}));
  EXPECT_EQ(column(items, "index"), Json({0, 1, 2, 3}));
  EXPECT_EQ(column(items, "type"), Json({"file", "file", "file", "link"}));
  EXPECT_EQ(column(items, "size"), Json({8, large.size(), 0, 0}));
  EXPECT_EQ(items.at(3).at("link_target"), "../outside");

  EXPECT_EQ(download(files + "/0"), "<script>");
  EXPECT_TRUE(download(files + "/1") == large);
  EXPECT_EQ(download(files + "/2"), "");
  EXPECT_THAT(verdict(files + "/3").message, HasSubstr("symbolic link"));
  EXPECT_EQ(verdict(files + "/4").status, 404);
  for (const char* index : {"/-1", "/x", "/%ff"}) EXPECT_EQ(verdict(files + index).status, 400) << index;
  EXPECT_THAT(verdict(files, {{"attempt", "2"}}).message, HasSubstr("never started"));
}

TEST_F(Browsing, AnArchiveThatIsDamagedOrExpandsTooFarIsNotOpened) {
  const std::string whole = archive_of({{"a", random_bytes(100 * kKiB)}});
  for (const std::string& archive : {std::string("no archive"), whole.substr(0, whole.size() / 2),
                                     archive_of({{"zeros", std::string(3 * kMiB, '\0')}})}) {
    const std::string files = leave_artifacts(archive);
    EXPECT_EQ(verdict(files).code, "archive_unusable");
    EXPECT_EQ(verdict(files + "/1").status, 422);
    EXPECT_TRUE(download(files.substr(0, files.rfind('/'))) == archive);
  }
}

TEST_F(Browsing, AnotherCompanySeesNoneOfIt) {
  const std::string files = leave_artifacts(archive_of({{"a", "private"}}));
  const std::string task = coordinator_.submit(running("private"));
  worker_.report(worker_.start_next(), {}, exited(1),
                 {{{"a.example", 0, denial_reason::kNotAllowed}, 1, wall_now(), wall_now()}});
  http::Client rival = coordinator_.connect_as("admin", "rival");
  const auto status = [&](const std::string& path) { return verdict_of([&] { rival.get(path); }).status; };

  for (const std::string& path : {kOurs + "/activity", kEgress + "/timeline", files, files + "/0"}) {
    EXPECT_FALSE(download(path).empty());
    EXPECT_EQ(status(path), 404) << path;
  }
  const std::string under_theirs = kTheirs + files.substr(kOurs.size());
  const std::string their_timeline = kTheirs + "/egress/timeline?task=" + task;
  for (const std::string& path : {under_theirs, under_theirs + "/0", their_timeline})
    EXPECT_EQ(status(path), 404) << path;

  EXPECT_EQ(total(rival.get(kTheirs + "/activity"), "/submitted"), 0);
  EXPECT_EQ(total(viewer_.get(kEgress + "/timeline"), "/count"), 1);
  EXPECT_EQ(total(rival.get(kTheirs + "/egress/timeline"), "/count"), 0);
  for (const http::Query& query :
       {http::Query{{"search", "private"}}, http::Query{{"search", task}}, http::Query{{"worker", "ours"}}}) {
    EXPECT_FALSE(found(query).empty());
    EXPECT_TRUE(rival.get(kTheirs + "/tasks", query).at("items").empty());
  }
}

TEST_F(Browsing, AWorkerIsSteerableByThoseWhoMayDrainIt) {
  http::Client admin = coordinator_.connect_as("admin");
  coordinator_.as_operator().post("/v1/companies", {{"id", "rival"}});
  const TestWorker shared(coordinator_, "shared", sandbox_host(), {"default", "rival"});
  for (http::Client* client : {&viewer_, &admin, &coordinator_.as_operator()}) {
    for (const std::string path : {"/v1/workers/ours", "/v1/workers/shared"}) {
      const Verdict drained = verdict_of([&] { client->post(path + "/drain", Json::object()); });
      EXPECT_EQ(client->get(path).at("steerable"), drained.status == 200) << path;
    }
  }
}

TEST(Attachment, ANameCannotLeaveItsHeader) {
  const auto header_for = [](std::string_view name) {
    return as_attachment({}, name).headers.at("Content-Disposition");
  };
  EXPECT_EQ(as_attachment({.content_type = "text/html"}, "a.html").content_type, "application/octet-stream");
  EXPECT_EQ(header_for("é.txt"), "attachment; filename=\"__.txt\"; filename*=UTF-8''%C3%A9.txt");
  EXPECT_EQ(header_for("a\";\r\nb"),
            "attachment; filename=\"a___x0d_x0ab\"; filename*=UTF-8''a%22%3B_x0d_x0ab");
  EXPECT_LT(header_for(std::string(4000, 'x')).size(), 600);
}

TEST(ArchiveSource, ItsFailureIsNotTakenForDamage) {
  const auto failing = []() -> std::string { throw StoreError("no disk"); };
  EXPECT_THROW(archive::Reader(failing, {}).next(), StoreError);
}

}  // namespace
}  // namespace trimus::coordinator
