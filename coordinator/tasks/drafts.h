#pragma once

#include "coordinator/model/limits.h"
#include "coordinator/store/accounts.h"
#include "coordinator/store/files.h"
#include "coordinator/store/store.h"
#include "coordinator/store/tasks.h"
#include "shared/http/error_about_task.h"

// The three ways in which a task comes to be: a request, a retry and a reply. Each takes the task's agent as
// it is now. Refusals are http::Error or InvalidInput.
namespace trimus::coordinator {

// A task that is ready to be submitted. Whether it may have its secrets is still to be checked.
struct Draft {
  TaskSpec spec;
  TokenId submitted_by;
  TokenId author;
  TagSet agent_tags;  // Those of its tags that came from its agent alone.
  std::optional<TaskId> retry_of;
  std::optional<TaskId> reply_to;
  std::vector<std::string> agent_defaults;  // The fields that it left to its agent.
  std::vector<StoredFile> inherited_files;  // What `workspace.from` gives it.
};

// Gives what `handle` does, but a refusal says which task of an array it is for.
template <class Handle>
auto for_item(std::size_t index, const Handle& handle) {
  const auto placed = [&](const std::exception& error) {
    return "[" + std::to_string(index) + "]: " + error.what();
  };
  try {
    return handle();
  } catch (const http::ErrorAboutTask& error) {
    throw http::ErrorAboutTask({error.status(), error.code(), placed(error)}, error.task());
  } catch (const http::Error& error) {
    throw http::Error(error.status(), error.code(), placed(error));
  } catch (const InvalidInput& error) {
    throw InvalidInput(placed(error));
  }
}

// Comes before a request's fields are read, which takes many times their size. It lets through all that
// TaskSpec::check_size would.
void refuse_oversized_fields(const Json& request, const Limits& limits);

Draft draft_request(Store& store, const CompanyId& company, const Token& submitter, const Field& request);
Draft draft_retry(Store& store, const Task& old, const Token& submitter);
// `request` has `prompt`, and may have `timeout_seconds`, `idempotency_key` and, to add files,
// `workspace.upload`.
Draft draft_reply(Store& store, const Task& earlier, const Token& submitter, const Field& request);

// A conversation does not branch, so this is checked in the write that adds a reply to `earlier`.
void require_latest_turn(Snapshot& db, const CompanyId& company, const TaskId& earlier);

// The canonical form of what an agent gives its tasks, checked as a task's would be.
Json read_agent_definition(const Field& definition, const TaskSizeLimits& limits);

}  // namespace trimus::coordinator
