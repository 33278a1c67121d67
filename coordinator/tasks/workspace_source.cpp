#include "coordinator/tasks/workspace_source.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "coordinator/model/refusals.h"
#include "coordinator/store/egress.h"
#include "coordinator/store/files.h"
#include "shared/model/workspace_spec.h"
#include "shared/net/egress_advice.h"

namespace trimus::coordinator {
namespace {

void require_allowed(Snapshot& db, const CompanyId& company, const GitSource& git) {
  if (RuleSet(load_policy(db, company).rules).match(git.host, git.port)) return;
  EgressRule rule{.host = git.host};
  if (git.port != 80 && git.port != 443) rule.port = git.port;
  throw forbidden(fmt::format(
      "workspace.git: the company's allowlist does not cover {} on port {}; an admin can add it with "
      "`{}`",
      git.host.str(), git.port, allow_command(rule, company == CompanyId::initial() ? "" : company.str())));
}

// The right to retry or continue a task has been checked, and covers that task's upload.
std::optional<StoredFile> usable_upload(Transaction& db, const Task& task, const std::string& sha256) {
  if (const auto& earlier = task.retry_of ? task.retry_of : task.reply_to) {
    auto upload = find_task_upload(db, task.company, *earlier);
    if (upload && upload->identity.sha256 == sha256) return upload;
  }
  auto upload = find_upload(db, task.company, task.submitted_by, sha256);
  return upload ? upload : adopt_upload(db, task.company, task.submitted_by, sha256);
}

}  // namespace

void admit_workspace_source(Transaction& db, const Task& task, const TaskContent& content) {
  // Every write waits behind this one, and most tasks have no workspace.
  if (content.spec.find("\"workspace\":") == std::string::npos) return;
  const Json spec = parse_json(content.spec);
  const WorkspaceSpec workspace = WorkspaceSpec::read(Field(spec).section("workspace"));
  // A reply goes on in the files that are there, and clones nothing.
  if (workspace.git && !spec.contains("continues")) require_allowed(db, task.company, *workspace.git);
  if (!workspace.upload) return;
  const auto upload = usable_upload(db, task, *workspace.upload);
  if (!upload || !upload->complete) {
    throw InvalidInput(
        fmt::format("workspace.upload: you have no finished upload {}; send it first with the same token, as "
                    "`--workspace DIR` does",
                    *workspace.upload));
  }
  link_upload(db, task, *upload);
}

}  // namespace trimus::coordinator
