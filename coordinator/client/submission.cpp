#include "coordinator/client/submission.h"

#include "coordinator/client/table.h"
#include "coordinator/client/task_results.h"
#include "coordinator/client/terminal.h"
#include "coordinator/client/workspace_sender.h"
#include "shared/http/error_about_task.h"
#include "shared/model/adapter.h"
#include "shared/text/encoding.h"

namespace trimus::cli {
namespace {

// All that decides which peers may get a task. Empty if only this instance's workers can.
std::string audience_of(const Field& request) {
  const Field config = request.section("adapter_config");
  const std::optional<Field> adapter = request.find("adapter");
  const bool needs_worker = config.find("command") || config.find("image") ||
                            (adapter && adapter->parsed(parse_adapter) != Adapter::remote);
  Json choice = Json::object();
  if (const auto agent = request.find("agent")) choice["agent"] = agent->json();
  if (const auto peer = config.find("peer")) choice["peer"] = peer->json();
  if (const auto skill = config.find("skill")) choice["skill"] = skill->json();
  if (choice.empty() && needs_worker) return {};
  if (const auto tags = request.find("tags")) choice["tags"] = tags->json();
  return choice.empty() ? std::string() : to_text(choice);
}

}  // namespace

Submission::Submission(Api& api, Json request, std::optional<std::string> path)
    : api_(api), request_(std::move(request)) {
  // Every submission carries a key, so one whose reply was lost can be repeated without running twice.
  if (!Field(request_).find("idempotency_key"))
    request_["idempotency_key"] = "cli-" + to_hex(random_bytes(16));
  const auto workspace = request_.find("workspace");
  const bool has_workspace = workspace != request_.end();
  if (has_workspace && workspace->contains("path")) {
    sender_ =
        std::make_unique<WorkspaceSender>(api_, Field(*workspace, "workspace"), audience_of(Field(request_)));
    *workspace = sender_->send();
  } else if (has_workspace && workspace->contains("from")) {
    (*workspace)["from"] = fetch_task(api_, Field(*workspace, "workspace").at("from").c_string()).at("id");
  }
  path_ = path ? std::move(*path) : api_.company_path("/tasks");
}

Submission::~Submission() = default;

Json Submission::submit() {
  if (!sender_) return post();
  Json task = post_directory();
  // For a large tree, even freeing it takes time that is better spent while the task runs.
  remembering_ = std::async(std::launch::async, [this] {
    sender_->remember();
    sender_.reset();
  });
  return task;
}

Json Submission::post() {
  try {
    return persist([&] { return api_.http().post(path_, request_); }, std::chrono::seconds(5));
  } catch (const http::Untrusted&) {
    throw;
  } catch (const http::Unreachable& error) {
    throw http::Unreachable(std::string(error.what()) +
                            ". To repeat this with no risk of running it twice, add --idempotency-key " +
                            shell_word(text_at(request_, "idempotency_key")));
  }
}

Json Submission::post_directory() {
  try {
    return post();
  } catch (const http::ErrorAboutTask& conflict) {
    if (!adopt_layers_of(conflict.task())) throw;
  } catch (const http::Error& error) {
    if (error.code() != "missing_upload") throw;
    request_["workspace"] = sender_->send_afresh();
  }
  return post();
}

// The coordinator compares layers by name, but how a tree is divided into them depends on what was sent
// before.
bool Submission::adopt_layers_of(const std::string& task) {
  try {
    const Json earlier = fetch_task(api_, task);
    const Json workspace = earlier.at("spec").value("workspace", Json::object());
    if (workspace.contains("from") || workspace == request_["workspace"] || !sender_->is_same_as(workspace))
      return false;
    request_["workspace"] = workspace;
    return true;
  } catch (const http::Error&) {
    return false;  // Its files are another token's.
  }
}

}  // namespace trimus::cli
