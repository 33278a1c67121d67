// Workspaces on their way to a worker, and patches and artifacts on their way back.
#include "coordinator/a2a/server/skills.h"
#include "coordinator/api/common/parameters.h"
#include "coordinator/api/tasks/downloads.h"
#include "coordinator/api/tasks/routes.h"
#include "coordinator/http/file_transfer.h"

namespace trimus::coordinator {
namespace {

std::string parse_sha256(std::string_view text) {
  if (text.size() != 64 || text.find_first_not_of("0123456789abcdef") != std::string_view::npos)
    throw InvalidInput("sha256: must be 64 lowercase hex digits");
  return std::string(text);
}

// A part of the file that the query's `size` and `offset` describe. `setting` is the name of `limit`.
http::Response receive(const Call& call, Part part, std::string_view sha256, std::uint64_t limit,
                       std::string_view setting) {
  part.identity = {parse_sha256(sha256), call.query().at("size").count()};
  require_size_within(part.identity.size, limit, setting);
  part.offset = call.offset();
  return http::json_response(receive_part(call.services.store, part).to_json());
}

http::Response receive_upload(const Call& call, const CompanyId& company, const TokenId& sender,
                              std::string bytes) {
  return receive(call, {.company = company, .owner = sender, .bytes = std::move(bytes)},
                 call.request.parameter("sha256"), call.services.limits.workspace_size,
                 "limits.workspace_size");
}

Run own_run(const Call& call) {
  const CompanyId company = call.query().at("company").parsed(CompanyId::parse);
  const RunId id = call.query().at("run").parsed(RunId::parse);
  auto run = call.services.store.read([&](Snapshot& db) { return find_run(db, company, id); });
  if (!run || run->worker != call.worker().id)
    throw http::Error(404, protocol::code::kUnknownRun, "this worker has no run " + id.str());
  return std::move(*run);
}

template <FileKind kind>
http::Response get_run_file(Call& call) {
  const Task task = task_in_path(call);
  const StoredFile file = wanted_run_file(call, task, kind);
  return as_attachment(
      stream_file(call.services.store, file, call.offset()),
      task.id.str().substr(0, 8) + (kind == FileKind::patch ? ".patch" : "-artifacts.tar.gz"));
}

http::Response get_limits(Call& call) {
  const Limits& limits = call.services.limits;
  return http::json_response(
      {{"workspace_size", limits.workspace_size}, {"artifacts_size", limits.artifacts_size}});
}

http::Response upload_part(Call& call) {
  // Read first: a client that is still sending may miss a refusal.
  return receive_upload(call, call.company(), call.token().id,
                        call.request.read_body(protocol::kMaxPartBytes));
}

http::Response caller_upload_part(Call& call) {
  std::string bytes = call.request.read_body(protocol::kMaxPartBytes);
  if (call.services.store.read([&](Snapshot& db) { return skills_of(db, call.caller()).empty(); })) {
    throw forbidden(
        "no agent is published to this caller; an admin can publish one with `trimus agent publish NAME`");
  }
  return receive_upload(call, call.caller().company, call.caller().id, std::move(bytes));
}

http::Response get_workspace(Call& call) {
  const Run run = own_run(call);
  if (has_ended(run.status.state)) throw conflict("run " + run.id.str() + " has ended");
  const auto upload =
      call.services.store.read([&](Snapshot& db) { return find_task_upload(db, run.company, run.task); });
  if (!upload) throw not_found("task " + run.task.str() + " names no upload");
  return stream_file(call.services.store, *upload, call.offset());
}

http::Response run_file_part(Call& call) {
  std::string bytes = call.request.read_body(protocol::kMaxPartBytes);
  const Run run = own_run(call);
  if (run.reported) throw conflict("run " + run.id.str() + " has reported its outcome, which comes last");
  const RunFileName name{run.id, call.query().at("kind").parsed(parse_file_kind)};
  return receive(call, {.company = run.company, .owner = name, .bytes = std::move(bytes)},
                 call.query().at("sha256").text(), call.services.limits.artifacts_size,
                 "limits.artifacts_size");
}

}  // namespace

std::vector<Route> file_routes() {
  const std::string task = kCompanyPath + "/tasks/:id";
  const Credential worker = Credential::worker_certificate;
  return {
      {"GET", "/v1/limits", Role::viewer, get_limits},
      {"POST", kCompanyPath + "/uploads/:sha256", Role::member, upload_part, {"size", "offset"}},
      {"POST", "/a2a/trimus/uploads/:sha256", Credential::a2a_caller, caller_upload_part, {"size", "offset"}},
      {"GET", task + "/patch", Role::viewer, get_run_file<FileKind::patch>, {"attempt", "offset"}},
      {"GET", task + "/artifacts", Role::viewer, get_run_file<FileKind::artifacts>, {"attempt", "offset"}},
      {"GET", protocol::kWorkspacePath, worker, get_workspace, {"company", "run", "offset"}},
      {"POST",
       protocol::kFilePath,
       worker,
       run_file_part,
       {"company", "run", "kind", "sha256", "size", "offset"}},
  };
}

}  // namespace trimus::coordinator
