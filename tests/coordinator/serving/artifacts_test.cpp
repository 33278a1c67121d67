// What a caller gets back.
#include <unistd.h>

#include "shared/archive/archive.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "tests/coordinator/serving/fixture.h"
#include "tests/support/instance.h"

namespace trimus::coordinator {
namespace {

using testing::HasSubstr;

const std::string kPatch = "diff --git a/a b/a\n";

std::string archive_of(const std::map<std::string, std::string>& files) {
  const TemporaryDirectory directory;
  std::vector<std::string> paths;
  for (const auto& [path, content] : files) {
    replace_file(directory.path() / path, content);
    paths.push_back(path);
  }
  const UniqueFd out = memory_file("archive", {});
  archive::pack(directory.path(), paths, out.get(), {.limits = {.bytes = 64 * kMiB}});
  ::lseek(out.get(), 0, SEEK_SET);
  return read_all(out.get(), 64 * kMiB, "the archive");
}

Json file(const std::string& name, const std::string& type, const std::string& bytes) {
  return {{"filename", name}, {"mediaType", type}, {"raw", to_base64(bytes)}};
}

class ReturnedArtifacts : public Serving {
 protected:
  Json run_leaving(const Json& message, const std::map<std::string, std::string>& files,
                   const Outcome& outcome) {
    const Json task = caller_.send(message);
    start();
    for (const auto& [kind, bytes] : files) attach(kind, bytes);
    EXPECT_EQ(artifacts_of(caller_.get(task)), artifacts_of(task)) << "nothing is added before it ends";
    finish(outcome);
    return caller_.get(task);
  }

  Json run_printing(std::vector<LogChunk> chunks) {
    const Json task = caller_.send(saying("go"));
    start();
    worker_.report(run_, std::move(chunks), exited(0));
    return caller_.get(task);
  }
};

TEST_F(ReturnedArtifacts, AreTheTextTheDataThePatchAndEachFile) {
  const Json task = run_leaving(
      saying("go"),
      {{"patch", kPatch}, {"artifacts", archive_of({{"a.csv", "1,2"}, {"b", "\xFF"}, {"empty", ""}})}},
      {.exit_code = 0, .result = RunResult{.text = "Done", .data = R"({"count":2})"}});
  EXPECT_EQ(artifacts_of(task), Json({{"result", {{"text", "Done"}}},
                                      {"data", {{"data", {{"count", 2}}}, {"mediaType", "application/json"}}},
                                      {"patch", file("changes.patch", "text/x-diff", kPatch)},
                                      {"file:a.csv", file("a.csv", "text/csv", "1,2")},
                                      {"file:b", file("b", "application/octet-stream", "\xFF")},
                                      {"file:empty", file("empty", "text/plain", "")}}));
}

TEST_F(ReturnedArtifacts, OfACommandWithNoTextHoldItsStandardOutput) {
  EXPECT_EQ(artifacts_of(run_printing({{0, Stream::out, "a"}, {1, Stream::err, "b"}, {2, Stream::out, "c"}})),
            Json({{"result", {{"text", "ac"}}}}));
  EXPECT_EQ(artifacts_of(run_printing({{0, Stream::out, "\xFF"}})).at("result").at("raw"), to_base64("\xFF"));
  EXPECT_TRUE(artifacts_of(run_printing({})).empty());

  std::string piece;
  while (piece.size() < 240'000) piece += "€";
  std::vector<LogChunk> chunks;
  chunks.reserve(5);
  for (std::size_t i = 0; i < 5; ++i) chunks.push_back({i * piece.size(), Stream::out, piece});
  const Json task = run_printing(chunks);
  EXPECT_THAT(to_text(artifacts_of(task).at("incomplete")), HasSubstr("first 1 MiB of the 1200000 bytes"));
  EXPECT_EQ(task.at("/metadata/trimus/outcome/result/incomplete/0/part"_json_pointer), "result");
  const Json& cut = task.at("artifacts").at(0);
  EXPECT_EQ(cut.at("metadata").at("trimus").at("cut"), true);
  EXPECT_EQ(cut.at("parts").at(0).at("text").get<std::string>().size(), kMiB / 3 * 3);
}

TEST_F(ReturnedArtifacts, HoldAllOfAStandardOutputThatCameInManyPieces) {
  std::vector<LogChunk> chunks;
  std::string printed;
  for (std::uint64_t i = 0; i < 9000; ++i) {
    chunks.push_back({i, i % 3 == 0 ? Stream::err : Stream::out, std::to_string(i % 10)});
    if (chunks.back().stream == Stream::out) printed += chunks.back().data;
  }
  EXPECT_EQ(artifacts_of(run_printing(chunks)), Json({{"result", {{"text", printed}}}}));
}

TEST_F(ReturnedArtifacts, AndTheStatusSayWhatIsMissing) {
  const Omission gap{Omission::Part::patch, Omission::kSecret, "\"key\" is withheld", "key"};
  const std::string told = "The result is incomplete:\n- \"key\" is withheld";
  Outcome outcome = asking("Go on?");
  outcome.result.value().incomplete = {gap};
  const Json asked = run(saying("go"), outcome);
  EXPECT_EQ(column(asked.at("status").at("message").at("parts"), "text"), Json::array({"Go on?", told}));
  EXPECT_EQ(artifacts_of(asked), Json({{"incomplete", {{"text", told}}}}));
  EXPECT_EQ(asked.at("/metadata/trimus/outcome/result/incomplete"_json_pointer),
            Json::array({gap.to_json()}));

  const Json whole = run(saying("yes", {{"taskId", asked.at("id")}}), answering("Done"));
  EXPECT_FALSE(whole.at("status").contains("message"));
  EXPECT_FALSE(artifacts_of(whole).contains("incomplete"));
  EXPECT_EQ(whole.at("history").at(1), asked.at("status").at("message"));
}

TEST_F(ReturnedArtifacts, LackAFileThatAnEarlierTurnLeftOutUntilALaterOneBringsIt) {
  Outcome outcome = asking("More?");
  outcome.result.value().incomplete = {{Omission::Part::artifacts, Omission::kSecret, "no plan", "plan"}};
  const Json answer{{"taskId", run(saying("go"), outcome).at("id")}};
  EXPECT_THAT(to_text(artifacts_of(run(saying("yes", answer), asking("More?")))), HasSubstr("no plan"));
  caller_.send(saying("yes", answer));
  start();
  attach("artifacts", archive_of({{"plan", "a"}}));
  finish(exited(0));
  EXPECT_EQ(artifacts_of(caller_.get({{"id", answer.at("taskId")}})),
            Json({{"file:plan", file("plan", "text/plain", "a")}}));
}

TEST_F(ReturnedArtifacts, SayIfTheFilesOfEarlyTurnsAreNotListed) {
  const Json task = run_leaving(saying("go"), {{"artifacts", archive_of({{"plan", "a"}})}}, asking("More?"));
  const auto listed = [&] {
    return artifacts_of(caller_.rpc("ListTasks", {{"includeArtifacts", true}}).at("tasks").at(0));
  };
  for (int turn = 2; turn <= 6; ++turn) {
    EXPECT_EQ(listed(), Json({{"file:plan", file("plan", "text/plain", "a")}}));
    run(saying("yes", {{"taskId", task.at("id")}}), asking("More?"));
  }
  EXPECT_THAT(to_text(listed().at("incomplete")), HasSubstr(turn_of(task) + "/artifacts"));
  EXPECT_FALSE(artifacts_of(caller_.get(task)).contains("incomplete"));
}

TEST_F(ReturnedArtifacts, ThatAreLargeAreFetchedWithTheCallersCredential) {
  const std::string patch = kPatch + random_bytes(2 * kMiB);
  const std::string packed =
      archive_of({{"model.bin", random_bytes(3 * kMiB)}, {"zeros", std::string(9 * kMiB, '\0')}});
  const Json parts =
      artifacts_of(run_leaving(saying("go"), {{"patch", patch}, {"artifacts", packed}}, exited(0)));
  const std::string origin = coordinator_.options().url.str();
  for (const auto& [id, bytes] :
       std::map<std::string, std::string>{{"patch", patch}, {"artifacts", packed}}) {
    const auto url = parts.at(id).at("url").get<std::string>();
    ASSERT_TRUE(url.starts_with(origin + "/")) << url;
    const std::string path = url.substr(origin.size());
    EXPECT_TRUE(caller_.download(path) == bytes);
    EXPECT_TRUE(caller_.download(path + "?offset=1000") == bytes.substr(1000));
    EXPECT_EQ(verdict_of([&] { http::Client(coordinator_.options()).get(path); }).status, 401);
  }
}

TEST_F(ReturnedArtifacts, HoldAnArchiveAsItIsIfItCannotBeRead) {
  EXPECT_EQ(artifacts_of(run_leaving(saying("go"), {{"artifacts", "no archive"}}, exited(0))),
            Json({{"artifacts", file("artifacts.tar.gz", "application/gzip", "no archive")}}));
}

TEST_F(ReturnedArtifacts, KeepTheFilesOfEarlierTurns) {
  const Json asked = run_leaving(
      saying("go"), {{"artifacts", archive_of({{"plan", "a"}, {"report", "draft"}})}}, asking("Right?"));
  const Json done = run_leaving(saying("yes", {{"taskId", asked.at("id")}}),
                                {{"artifacts", archive_of({{"report", "final"}})}}, exited(0));
  EXPECT_EQ(artifacts_of(done), Json({{"file:plan", file("plan", "text/plain", "a")},
                                      {"file:report", file("report", "text/plain", "final")}}));
}

TEST_F(ReturnedArtifacts, GiveAnotherInstanceTheWholeOutcomeAndTheArchiveItself) {
  const std::string packed = archive_of({{"a", "1"}});
  const Outcome outcome{.exit_code = 0,
                        .result = RunResult{.text = "Done",
                                            .usage = Usage{.model = "m", .input_tokens = 7, .cost_usd = 0.5},
                                            .resumable = true,
                                            .data = "[1]"}};
  const Json task = run_leaving(from_instance("go"), {{"artifacts", packed}}, outcome);
  const Json& ours = task.at("metadata").at("trimus");
  EXPECT_EQ(Outcome::read(Field(ours.at("outcome"))), outcome);
  EXPECT_EQ(ours.at("files"),
            Json({{"artifacts", {{"sha256", sha256_hex(packed)}, {"size", packed.size()}}}}));
  EXPECT_EQ(artifacts_of(task).at("artifacts").at("raw"), to_base64(packed));
}

TEST(PublishedCommand, TakesFilesAsksAndReturnsItsWorkFromASandbox) {
  test::Instance instance;
  instance.add_worker();
  instance.must({"agent", "create", "painter", "--set", "accepts_workspaces=true", "--", "sh", "-c", R"sh(
      if [ $TRIMUS_TURN = 1 ]; then echo "Which colour?" >$TRIMUS_OUTBOX/question; exit; fi
      mkdir -p $TRIMUS_OUTBOX/files; painted="$(cat) $(cat thing)"
      echo "$painted" | tee thing $TRIMUS_OUTBOX/files/copy)sh"});
  EXPECT_THAT(instance.must({"agent", "publish", "painter", "--description", "Paints"}),
              HasSubstr("extended card"));
  instance.must({"agent", "update", "painter", "-f", "-"},
                instance.must({"agent", "show", "painter", "--json"}));
  const TestCaller caller([&, token = instance.json({"token", "create", "--role", "caller"})] {
    http::ClientOptions options = instance.api_options();
    options.bearer_token = token.at("secret").get<std::string>();
    return options;
  });

  const Json asked = caller.send(saying("", {{"parts", Json::array({raw_part("thing", "door\n")})}}), true);
  ASSERT_EQ(state_in(asked), "INPUT_REQUIRED") << asked;
  const Json parts = artifacts_of(caller.send(saying("red", {{"taskId", asked.at("id")}}), true));
  EXPECT_EQ(parts.at("result").at("text"), "red door\n");
  EXPECT_EQ(parts.at("file:copy").at("raw"), to_base64("red door\n"));
  EXPECT_THAT(from_base64(parts.at("patch").at("raw").get<std::string>()), HasSubstr("-door\n+red door\n"));
  const Json later = caller.send(saying("big", {{"contextId", asked.at("contextId")}}), true);
  EXPECT_EQ(artifacts_of(later).at("result").at("text"), "big red door\n");

  instance.must({"agent", "unpublish", "painter"});
  EXPECT_THAT(caller.send(saying("again")), IsRefusal(-32602, "no agent is published"));
}

}  // namespace
}  // namespace trimus::coordinator
