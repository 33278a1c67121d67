#include "coordinator/api/tasks/downloads.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/model/refusals.h"
#include "coordinator/tasks/workspace_files.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

std::string why_missing(Snapshot& db, const Task& task, const std::optional<Run>& run, FileKind kind) {
  const Json spec = parse_json(load_spec(db, task));
  if (kind != FileKind::artifacts && !spec.contains("workspace"))
    return "it has no workspace; give it one with --workspace or --git";
  if (kind == FileKind::artifacts && !spec.contains("artifacts"))
    return "it asked for none; name them with --artifact";
  if (!run) return has_ended(task.status.state) ? "that attempt never started" : "it has not started";
  if (!has_ended(run->status.state)) return "it is still running";
  if (kind != FileKind::artifacts && spec.at("workspace").empty())
    return "its workspace began empty; give it files with --workspace or --git";
  if (run->is_fenced()) return "its worker was lost before it sent any";
  return "its worker sent none; the task's log or failure says why";
}

StoredFile inherited_changes(Snapshot& db, const Task& task) {
  const Json spec = parse_json(load_spec(db, task));
  const auto named = Field(spec).section("workspace").find("changes");
  auto found = named ? find_task_file(db, task.company, task.id, named->text()) : std::nullopt;
  if (!found) throw not_found(fmt::format("task {} did not start from another's changes", task.id.str()));
  return std::move(*found);
}

// For a client that does not know `filename*`.
std::string plain_name(std::string name) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
  std::ranges::replace_if(name, [&](char c) { return kPlain.find(c) == kPlain.npos; }, '_');
  return name;
}

}  // namespace

StoredFile wanted_run_file(const Call& call, const Task& task, FileKind kind) {
  const auto field = call.query().find("attempt");
  const int attempt = field ? static_cast<int>(field->integer(1, 1'000'000)) : task.attempts;
  const auto inherited = call.query().find("inherited");
  const bool is_inherited = kind == FileKind::changes && inherited && inherited->boolean();
  return call.services.store.read([&](Snapshot& db) {
    if (kind == FileKind::changes && !may_read_workspace(db, task, call.token())) {
      throw forbidden(
          fmt::format("the changes of task {0} hold whole files, which are for its submitter and for admins; "
                      "use `trimus patch {0}`",
                      task.id.str()));
    }
    if (is_inherited) return inherited_changes(db, task);
    const auto run = find_attempt(db, task, attempt);
    auto found = run ? find_run_file(db, task.company, {run->id, kind}) : std::nullopt;
    if (found && found->complete) return std::move(*found);
    throw not_found(fmt::format("task {} has no {}: {}", task.id.str(), to_string(kind),
                                why_missing(db, task, run, kind)));
  });
}

http::Response as_attachment(http::Response response, std::string_view name) {
  // No file system takes a longer one. The end is kept, since it tells the type.
  constexpr std::size_t kNameBytes = 255;
  std::string shown = printable(name.substr(name.size() - std::min(name.size(), kNameBytes)));
  std::ranges::replace(shown, '\\', '_');
  response.content_type = "application/octet-stream";
  response.headers["Content-Disposition"] = fmt::format("attachment; filename=\"{}\"; filename*=UTF-8''{}",
                                                        plain_name(shown), http::percent_encode(shown));
  return response;
}

}  // namespace trimus::coordinator
