#include "tests/coordinator/serving/fixture.h"

#include "shared/protocol/files.h"
#include "shared/text/encoding.h"

namespace trimus::coordinator {

Json saying(const std::string& text, const Json& fields) {
  Json message{{"messageId", to_hex(random_bytes(8))}, {"role", "ROLE_USER"}, {"parts", {{{"text", text}}}}};
  message.merge_patch(fields);
  return message;
}

Json from_instance(const std::string& text, Json ours, const Json& fields) {
  ours.emplace("version", 1);
  Json message = saying(text, fields);
  message["metadata"]["trimus"] = std::move(ours);
  return message;
}

Json raw_part(const std::string& filename, const std::string& bytes) {
  return {{"filename", filename}, {"raw", to_base64(bytes)}};
}

std::string state_in(const Json& task) {
  if (!task.contains("status")) return to_text(task);
  return task.at("status").at("state").get<std::string>().substr(std::string_view("TASK_STATE_").size());
}

std::string turn_of(const Json& task) {
  return task.at("metadata").at("trimus").at("turn").get<std::string>();
}

Json artifacts_of(const Json& task) {
  Json parts = Json::object();
  for (const Json& artifact : task.value("artifacts", Json::array()))
    parts[artifact.at("artifactId").get<std::string>()] = artifact.at("parts").at(0);
  return parts;
}

Json texts_of(const Json& messages) {
  Json texts = Json::array();
  for (const Json& message : messages) texts.push_back(message.at("parts").at(0).at("text"));
  return texts;
}

Outcome answering(const std::string& text) {
  return {.exit_code = 0, .result = RunResult{.text = text, .resumable = true}};
}

Outcome asking(const std::string& question) {
  return {.exit_code = 0, .result = RunResult{.resumable = true, .question = question}};
}

TestCaller::TestCaller(TestCoordinator& coordinator, const Json& token)
    : options_([&coordinator, secret = token.at("secret").get<std::string>()] {
        return coordinator.options(secret);
      }) {}

Json TestCaller::rpc(const std::string& method, const Json& params) const {
  const Json reply = http().post("/a2a?A2A-Version=1.0",
                                 {{"jsonrpc", "2.0"}, {"id", 1}, {"method", method}, {"params", params}});
  return reply.contains("error") ? reply.at("error") : reply.at("result");
}

Json TestCaller::send(const Json& message, bool wait) const {
  const Json result =
      rpc("SendMessage", {{"message", message}, {"configuration", {{"returnImmediately", !wait}}}});
  return result.value("task", result);
}

std::string TestCaller::download(const std::string& target) const {
  std::string bytes;
  http().download(target, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

Serving::Serving() { publish("echo"); }

void Serving::publish(const std::string& name, const Json& definition, const Json& publication,
                      const std::string& company) {
  const std::string agents = "/v1/companies/" + company + "/agents";
  Json agent = task_with(definition);
  agent["name"] = name;
  agent.emplace("accepts_workspaces", true);
  api().post(agents, agent);
  api().post(agents + "/" + name + "/publish", publication);
}

TestCaller Serving::new_caller(const std::string& company) {
  return {coordinator_, coordinator_.make_token("caller", company)};
}

Json Serving::start() {
  run_ = RunId::generate();
  return parse_json(worker_.confirm(worker_.claim().value(), run_).spec);
}

void Serving::attach(const std::string& kind, const std::string& bytes) {
  http::Client(coordinator_.options({}, worker_.identity))
      .send("POST",
            http::with_query(protocol::kFilePath, {{"company", "default"},
                                                   {"run", run_.str()},
                                                   {"kind", kind},
                                                   {"sha256", sha256_hex(bytes)},
                                                   {"size", std::to_string(bytes.size())}}),
            bytes);
}

Json Serving::run(const Json& message, const Outcome& outcome) {
  const Json task = caller_.send(message);
  if (!task.contains("id")) throw std::runtime_error("refused: " + to_text(task));
  start();
  finish(outcome);
  return caller_.get(task);
}

}  // namespace trimus::coordinator
