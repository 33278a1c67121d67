#include "coordinator/tasks/workspace_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/model/refusals.h"
#include "coordinator/store/results.h"
#include "shared/text/encoding.h"

namespace trimus::coordinator {
namespace {

WorkspaceSpec workspace_in(const Json& spec) { return WorkspaceSpec::read(Field(spec).section("workspace")); }

[[noreturn]] void refuse_from(const Task& task, const std::string& why) {
  throw conflict(fmt::format("workspace.from: task {} {}", task.id.str(), why));
}

StoredFile changes_of(Snapshot& db, const Task& task, const std::optional<Run>& run) {
  const auto find = [&](FileKind kind) {
    auto file = run ? find_run_file(db, task.company, {run->id, kind}) : std::nullopt;
    return file && file->complete ? file : std::nullopt;
  };
  if (auto changes = find(FileKind::changes)) return std::move(*changes);
  if (find(FileKind::patch)) {
    refuse_from(
        task, "left a patch alone; apply `trimus patch` to your own files, and send those with --workspace");
  }
  refuse_from(task, "left no files to start from; name one that ran with --workspace or --git");
}

// A reply that added files names those alone, and so do the turns after it.
Task holder_of_source(Snapshot& db, const Task& task) {
  const Json spec = parse_json(load_spec(db, task));
  if (!task.reply_to || !workspace_in(spec).upload) return task;
  const RunId first = Field(spec).at("continues").at("conversation").parsed(RunId::parse);
  const auto run = find_run(db, task.company, first);
  if (!run) refuse_from(task, "continues a conversation whose first turn has been deleted, with its files");
  return existing_task(db, task.company, run->task);
}

std::optional<StoredFile> usable_file(Transaction& db, const Task& task, const std::string& sha256,
                                      const std::vector<StoredFile>& inherited) {
  for (const StoredFile& file : inherited) {
    if (file.identity.sha256 == sha256) return find_file_by_id(db, task.company, file.id);
  }
  // The right to retry or continue a task has been checked, and covers that task's files.
  if (const auto& earlier = task.retry_of ? task.retry_of : task.reply_to) {
    if (auto file = find_task_file(db, task.company, *earlier, sha256)) return file;
  }
  auto upload = find_upload(db, task.company, task.submitted_by, sha256);
  return upload ? upload : adopt_upload(db, task.company, task.submitted_by, sha256);
}

[[noreturn]] void refuse_missing(const WorkspaceSpec& workspace, const std::string& sha256) {
  if (workspace.from)
    throw not_found(fmt::format("workspace.from: the files of task {} are gone", workspace.from->str()));
  std::string_view field = std::ranges::count(workspace.layers, sha256) > 0 ? "layers" : "history";
  if (workspace.upload == sha256) field = "upload";
  if (workspace.changes == sha256) field = "changes";
  throw http::Error(
      400, "missing_upload",
      fmt::format("workspace.{}: you have no finished upload {}; send it first with the same token, as "
                  "`--workspace DIR` does",
                  field, sha256));
}

}  // namespace

bool may_read_workspace(Snapshot& db, const Task& task, const Token& token) {
  if (token.role >= Role::admin || token.id == task.author || token.id == task.submitted_by) return true;
  const WorkspaceSpec workspace = workspace_in(parse_json(load_spec(db, task)));
  return workspace.stored_files().empty() && !(workspace.git && workspace.git->secret);
}

InheritedWorkspace inherit_workspace(Snapshot& db, const CompanyId& company, const Token& submitter,
                                     const TaskId& from) {
  const std::vector<Task> found = find_tasks_by_prefix(db, company, from.str(), submitter.agents);
  if (found.empty())
    throw not_found(fmt::format("workspace.from: no task {} in the company {}", from.str(), company.str()));
  const Task& task = found.front();
  if (!may_read_workspace(db, task, submitter)) {
    throw forbidden(
        fmt::format("workspace.from: the files of task {} are for its submitter and for admins; apply "
                    "`trimus patch` to your own files, and send those with --workspace",
                    from.str()));
  }
  if (!has_ended(task.status.state))
    refuse_from(task, fmt::format("is still {}; wait for it to end", to_string(task.status.state)));

  const auto run = find_attempt(db, task, task.attempts);
  StoredFile changes = changes_of(db, task, run);
  const RunResult result = find_result(db, run.value()).value_or(RunResult());
  if (!run->reported)
    refuse_from(task, "never reported whether its changes are whole; `trimus retry` runs it again");
  if (std::ranges::count(result.incomplete, Omission::Part::patch, &Omission::part) > 0) {
    refuse_from(task,
                "left some of its changes out, as `trimus show` explains; take the rest with `trimus apply`, "
                "and send that with --workspace");
  }

  const Task holder = holder_of_source(db, task);
  InheritedWorkspace inherited{workspace_in(parse_json(load_spec(db, holder))),
                               list_task_files(db, company, holder.id)};
  WorkspaceSpec& spec = inherited.spec;
  if (!spec.has_source()) refuse_from(task, "began without files; name one that had --workspace or --git");
  if (spec.git) {
    if (!result.base_commit) refuse_from(task, "does not say which commit it began on");
    spec.git->ref = result.base_commit;
    spec.git->push.reset();
  }
  spec.from = from;
  spec.changes = changes.identity.sha256;
  inherited.files.push_back(std::move(changes));
  return inherited;
}

void link_workspace_files(Transaction& db, const Task& task, const WorkspaceSpec& workspace,
                          const std::vector<StoredFile>& inherited) {
  for (const std::string& sha256 : workspace.stored_files()) {
    const auto file = usable_file(db, task, sha256, inherited);
    if (!file || !file->complete) refuse_missing(workspace, sha256);
    link_file(db, task, *file);
  }
}

std::string source_key(const Task& task, std::string_view stored_spec) {
  // A reply has only one worker to go to. The search spares most other tasks the parsing.
  if (task.reply_to || stored_spec.find("\"workspace\"") == std::string_view::npos) return {};
  const Json spec = parse_json(stored_spec);
  const Field workspace = Field(spec).section("workspace");
  std::optional<Field> first = workspace.find("git");
  if (const auto upload = workspace.find("upload")) first.emplace(*upload);
  if (const auto layers = workspace.find("layers")) first.emplace(layers->items().at(0));
  if (!first) return {};
  return sha256_hex(fmt::format("{} {} {} {}", task.company.str(), task.submitted_by.str(), task.author.str(),
                                first->text()));
}

}  // namespace trimus::coordinator
