// Workspaces on their way to a worker, and patches and artifacts on their way back.
#include "coordinator/a2a/server/skills.h"
#include "coordinator/api/common/parameters.h"
#include "coordinator/api/tasks/downloads.h"
#include "coordinator/api/tasks/routes.h"
#include "coordinator/http/file_transfer.h"
#include "coordinator/tasks/assignments.h"
#include "coordinator/tasks/file_parts.h"
#include "shared/protocol/recall.h"

namespace trimus::coordinator {
namespace {

std::string parse_project(std::string_view text) {
  if (text.empty() || text.size() > 64 ||
      text.find_first_not_of("0123456789abcdef") != std::string_view::npos)
    throw InvalidInput("must be up to 64 lowercase hex digits");
  return std::string(text);
}

// A part of the file that the query's `size` and `offset` describe. `setting` is the name of `limit`.
protocol::PartReply receive(const Call& call, Part part, std::string_view sha256, std::uint64_t limit,
                            std::string_view setting) {
  part.identity = {parse_sha256(sha256), call.query().at("size").count()};
  require_size_within(part.identity.size, limit, setting);
  part.offset = call.offset();
  return receive_part(call.services.store, part);
}

protocol::PartReply receive_upload(const Call& call, const CompanyId& company, const TokenId& sender,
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

const char* name_ending(FileKind kind) {
  if (kind == FileKind::patch) return ".patch";
  return kind == FileKind::changes ? "-changes.layer" : "-artifacts.tar.gz";
}

template <FileKind kind>
http::Response get_run_file(Call& call) {
  const Task task = task_in_path(call);
  const StoredFile file = wanted_run_file(call, task, kind);
  return as_attachment(stream_file(call.services.store, file, call.offset()),
                       task.id.str().substr(0, 8) + name_ending(kind));
}

http::Response get_limits(Call& call) {
  const Limits& limits = call.services.limits;
  return http::json_response(
      {{"workspace_size", limits.workspace_size}, {"artifacts_size", limits.artifacts_size}});
}

http::Response upload_part(Call& call) {
  // Read first: a client that is still sending may miss a refusal.
  std::string bytes = call.request.read_body(protocol::kMaxPartBytes);
  const auto field = call.query().find("project");
  const std::string project = field ? field->parsed(parse_project) : "";
  const protocol::PartReply reply = receive_upload(call, call.company(), call.token().id, std::move(bytes));
  if (reply.complete && field) {
    const std::string sha256 = call.request.parameter("sha256");
    call.services.store.write(
        [&](Transaction& db) { set_project_layer(db, call.company(), call.token().id, project, sha256); });
  }
  return http::json_response(reply.to_json());
}

http::Response get_upload(Call& call) {
  const std::string sha256 = parse_sha256(call.request.parameter("sha256"));
  const auto upload = call.services.store.read(
      [&](Snapshot& db) { return find_upload(db, call.company(), call.token().id, sha256); });
  if (!upload || !upload->complete) throw not_found("you have no finished upload " + sha256);
  return as_attachment(stream_file(call.services.store, *upload, call.offset()), sha256);
}

http::Response get_project(Call& call) {
  const std::string project = in_path(call, "project", parse_project);
  const auto layer = call.services.store.read(
      [&](Snapshot& db) { return find_project_layer(db, call.company(), call.token().id, project); });
  if (!layer) throw not_found("you have no layer for the project " + project);
  return http::json_response({{"sha256", layer->identity.sha256}, {"size", layer->identity.size}});
}

http::Response caller_upload_part(Call& call) {
  std::string bytes = call.request.read_body(protocol::kMaxPartBytes);
  if (call.services.store.read([&](Snapshot& db) { return skills_of(db, call.caller()).empty(); })) {
    throw forbidden(
        "no agent is published to this caller; an admin can publish one with `trimus agent publish NAME`");
  }
  return http::json_response(
      receive_upload(call, call.caller().company, call.caller().id, std::move(bytes)).to_json());
}

http::Response get_caller_upload(Call& call) {
  const std::string sha256 = parse_sha256(call.request.parameter("sha256"));
  return http::json_response(
      renew_upload(call.services.store, call.caller().company, call.caller().id, sha256).to_json());
}

http::Response get_workspace(Call& call) {
  const Run run = own_run(call);
  if (has_ended(run.status.state)) throw conflict("run " + run.id.str() + " has ended");
  const std::string sha256 = parse_sha256(call.query().at("sha256").text());
  const auto file = call.services.store.read(
      [&](Snapshot& db) { return find_task_file(db, run.company, run.task, sha256); });
  if (!file) throw not_found("task " + run.task.str() + " names no such file");
  return stream_file(call.services.store, *file, call.offset());
}

http::Response recall_task(Call& call) {
  const Run run = own_run(call);
  // A peer is never given a history key.
  if (call.services.scheduler.kind_of(run.worker) != HostKind::worker ||
      !call.worker().companies.contains(run.company)) {
    throw forbidden("only a worker that serves the run's company can recall its task");
  }
  protocol::Assignment reply =
      call.services.store.read([&](Snapshot& db) { return recall_assignment(db, call.services.key, run); });
  reply.max_log_size = call.services.limits.log_size;
  return http::json_response(reply.to_json());
}

http::Response run_file_part(Call& call) {
  std::string bytes = call.request.read_body(protocol::kMaxPartBytes);
  const Run run = own_run(call);
  if (run.reported) throw conflict("run " + run.id.str() + " has reported its outcome, which comes last");
  const RunFileName name{run.id, call.query().at("kind").parsed(parse_file_kind)};
  const protocol::PartReply reply =
      receive(call, {.company = run.company, .owner = name, .bytes = std::move(bytes)},
              call.query().at("sha256").text(), call.services.limits.artifacts_size, "limits.artifacts_size");
  return http::json_response(reply.to_json());
}

}  // namespace

std::vector<Route> file_routes() {
  const std::string task = kCompanyPath + "/tasks/:id";
  const Credential worker = Credential::worker_certificate;
  return {
      {"GET", "/v1/limits", Role::viewer, get_limits},
      {"POST", kCompanyPath + "/uploads/:sha256", Role::member, upload_part, {"size", "offset", "project"}},
      {"GET", kCompanyPath + "/uploads/:sha256", Role::member, get_upload, {"offset"}},
      {"GET", kCompanyPath + "/projects/:project", Role::member, get_project},
      {"POST", "/a2a/trimus/uploads/:sha256", Credential::a2a_caller, caller_upload_part, {"size", "offset"}},
      {"GET", "/a2a/trimus/uploads/:sha256", Credential::a2a_caller, get_caller_upload},
      {"GET", task + "/patch", Role::viewer, get_run_file<FileKind::patch>, {"attempt", "offset"}},
      {"GET",
       task + "/changes",
       Role::viewer,
       get_run_file<FileKind::changes>,
       {"attempt", "inherited", "offset"}},
      {"GET", task + "/artifacts", Role::viewer, get_run_file<FileKind::artifacts>, {"attempt", "offset"}},
      {"GET", protocol::kWorkspacePath, worker, get_workspace, {"company", "run", "sha256", "offset"}},
      {"GET", protocol::kRecallPath, worker, recall_task, {"company", "run"}},
      {"POST",
       protocol::kFilePath,
       worker,
       run_file_part,
       {"company", "run", "kind", "sha256", "size", "offset"}},
  };
}

}  // namespace trimus::coordinator
