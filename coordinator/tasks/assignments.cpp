#include "coordinator/tasks/assignments.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "coordinator/model/refusals.h"
#include "shared/model/history_key.h"

namespace trimus::coordinator {

std::string submitter_of(const Task& task) { return task.submitted_by.str() + ' ' + task.author.str(); }

std::string history_key(const EncryptionKey& key, const Task& task, std::string_view stored_spec,
                        const RunId& run) {
  // A conversation is known by its first run. Workers choose the ids of runs, so the company counts too.
  std::string conversation = run.str();
  if (task.reply_to) {
    const Json spec = parse_json(stored_spec);
    conversation = Field(spec).at("continues").at("conversation").text();
  }
  return key.derive(fmt::format("secret history/{}/{}", task.company.str(), conversation));
}

protocol::Assignment recall_assignment(Snapshot& db, const EncryptionKey& key, const Run& run) {
  if (run.reported) throw conflict("run " + run.id.str() + " has reported its outcome");
  const Task task = existing_task(db, run.company, run.task);
  TaskContent content = load_content(db, task);
  Json spec = parse_json(content.spec);
  content.move_prompt_to(spec);
  return {.spec = to_text(spec),
          .secrets = {.for_worker = {{kHistoryKeyName, history_key(key, task, content.spec, run.id)}}},
          .submitter = submitter_of(task)};
}

}  // namespace trimus::coordinator
