#pragma once

#include "coordinator/store/accounts.h"
#include "coordinator/store/files.h"
#include "shared/model/workspace_spec.h"

// Which stored files a task may start with. An upload is its sender's: knowing its digest gives nothing.
// Refusals are http::Error or InvalidInput.
namespace trimus::coordinator {

// A run's `changes` hold whole files, of which its patch shows a few lines. So unless anyone could clone
// those files, they are for the task's own tokens and for admins.
bool may_read_workspace(Snapshot& db, const Task& task, const Token& token);

// The workspace of a task that starts from what another left.
struct InheritedWorkspace {
  WorkspaceSpec spec;
  std::vector<StoredFile> files;
};
InheritedWorkspace inherit_workspace(Snapshot& db, const CompanyId& company, const Token& submitter,
                                     const TaskId& from);

// For a task that has just been inserted: ties it to each file that it names, which is its submitter's
// upload, a file of the task that it retries or answers, or one of `inherited`.
void link_workspace_files(Transaction& db, const Task& task, const WorkspaceSpec& workspace,
                          const std::vector<StoredFile>& inherited);

// The same for tasks that could share a worker's ready files, and empty for one that starts with none.
std::string source_key(const Task& task, std::string_view stored_spec);

}  // namespace trimus::coordinator
