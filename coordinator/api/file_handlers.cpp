// Workspaces on their way to a worker, and patches and artifacts on their way back.
#include <nlohmann/json.hpp>

#include "coordinator/a2a/server/skills.h"
#include "coordinator/api/downloads.h"
#include "coordinator/api/handlers.h"
#include "coordinator/http/file_transfer.h"
#include "coordinator/model/refusals.h"

namespace trimus::coordinator::handlers {
namespace {

std::string parse_sha256(std::string_view text) {
  if (text.size() != 64 || text.find_first_not_of("0123456789abcdef") != std::string_view::npos)
    throw InvalidInput("sha256: must be 64 lowercase hex digits");
  return std::string(text);
}

std::uint64_t size_within(const Call& call, std::uint64_t limit, std::string_view setting) {
  const std::uint64_t size = call.query().at("size").count();
  require_size_within(size, limit, setting);
  return size;
}

http::Response receive_upload(const Call& call, const CompanyId& company, const TokenId& sender,
                              std::string bytes) {
  const Part part{
      .company = company,
      .owner = sender,
      .identity = {parse_sha256(call.request.parameter("sha256")),
                   size_within(call, call.services.limits.workspace_size, "limits.workspace_size")},
      .offset = call.offset(),
      .bytes = std::move(bytes)};
  return http::json_response(receive_part(call.services.store, part).to_json());
}

Run own_run(const Call& call) {
  const CompanyId company = call.query().at("company").parsed(CompanyId::parse);
  const RunId id = call.query().at("run").parsed(RunId::parse);
  auto run = call.services.store.read([&](Snapshot& db) { return find_run(db, company, id); });
  if (!run || run->worker != call.worker().id)
    throw http::Error(404, protocol::code::kUnknownRun, "this worker has no run " + id.str());
  return std::move(*run);
}

http::Response get_run_file(const Call& call, FileKind kind) {
  const Task task = find_by_prefix(call, "id", call.request.parameter("id"));
  const StoredFile file = wanted_run_file(call, task, kind);
  return as_attachment(
      stream_file(call.services.store, file, call.offset()),
      task.id.str().substr(0, 8) + (kind == FileKind::patch ? ".patch" : "-artifacts.tar.gz"));
}

}  // namespace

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

http::Response get_patch(Call& call) { return get_run_file(call, FileKind::patch); }
http::Response get_artifacts(Call& call) { return get_run_file(call, FileKind::artifacts); }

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
  const Part part{
      .company = run.company,
      .owner = RunFileName{run.id, call.query().at("kind").parsed(parse_file_kind)},
      .identity = {parse_sha256(call.query().at("sha256").text()),
                   size_within(call, call.services.limits.artifacts_size, "limits.artifacts_size")},
      .offset = call.offset(),
      .bytes = std::move(bytes)};
  return http::json_response(receive_part(call.services.store, part).to_json());
}

}  // namespace trimus::coordinator::handlers
