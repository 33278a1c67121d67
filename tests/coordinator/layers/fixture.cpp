#include "tests/coordinator/layers/fixture.h"

namespace trimus::coordinator {

Json digests_of(const std::vector<std::string>& contents) {
  Json digests = Json::array();
  for (const std::string& content : contents) digests.push_back(sha256_hex(content));
  return digests;
}

Json with_layers(http::Client& client, const std::vector<std::string>& layers,
                 const std::vector<std::string>& history) {
  for (const std::string& content : layers) send_upload(client, content);
  for (const std::string& content : history) send_upload(client, content);
  Json workspace{{"layers", digests_of(layers)}};
  if (!history.empty()) workspace["history"] = digests_of(history);
  return {{"workspace", workspace}};
}

Json starting_from(const std::string& task) { return {{"workspace", {{"from", task}}}}; }

std::string download(http::Client& client, const std::string& path, const http::Query& query) {
  std::string bytes;
  client.download(http::with_query(path, query), [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

testing::Matcher<Verdict> IsRefused(int status, const std::string& words) {
  return testing::AllOf(testing::Field(&Verdict::status, status),
                        testing::Field(&Verdict::message, testing::HasSubstr(words)));
}

void PrintTo(const Verdict& verdict, std::ostream* out) { *out << verdict.status << ' ' << verdict.message; }

HeldRun::HeldRun(TestCoordinator& coordinator, const TestWorker& worker)
    : worker_(worker),
      client_(coordinator.options({}, worker.identity)),
      given_(worker.confirm(worker.claim(std::chrono::seconds(40)).value(), id_)) {}

std::string HeldRun::fetch(const std::string& content) {
  return download(client_, protocol::kWorkspacePath,
                  {{"company", "default"}, {"run", id_.str()}, {"sha256", sha256_hex(content)}});
}

void HeldRun::store(const std::string& kind, const std::string& bytes) {
  client_.send("POST",
               http::with_query(protocol::kFilePath, {{"company", "default"},
                                                      {"run", id_.str()},
                                                      {"kind", kind},
                                                      {"sha256", sha256_hex(bytes)},
                                                      {"size", std::to_string(bytes.size())}}),
               bytes);
}

void HeldRun::finish(RunResult result) {
  const bool is_empty = result == RunResult();
  worker_.report(
      id_, {}, Outcome{.exit_code = 0, .result = is_empty ? std::nullopt : std::optional(std::move(result))});
}

void HeldRun::leave(const std::string& changes, RunResult result) {
  store("patch", "a patch");
  store("changes", changes);
  finish(std::move(result));
}

}  // namespace trimus::coordinator
