#include <nlohmann/json.hpp>

#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"

namespace trimus::cli {
namespace {

std::string next_step(const Json& explanation) {
  const std::string id = text_at(explanation, "id").substr(0, 12);
  const std::string state = text_at(explanation, "state");
  if (state == "queued") return "";
  if (state == "running") return "trimus logs -f " + id;
  if (state == "succeeded") return "trimus logs " + id;
  return (text_at(explanation, "attempts") == "0" ? "" : "trimus logs " + id + ", or ") + "trimus retry " +
         id;
}

std::vector<Row> explanation_facts(const Json& explanation) {
  Facts facts{{{"task", text_at(explanation, "id")},
               {"state", text_at(explanation, "state")},
               {"why", text_at(explanation, "summary")}}};
  facts.add("queued", relative_time_at(explanation, "queued_at"));
  facts.add("gives up", relative_time_at(explanation, "queue_deadline"));
  if (const std::string ahead = text_at(explanation, "ahead"); !ahead.empty() && ahead != "0")
    facts.add("behind", ahead + " of the company's tasks with the same needs");
  facts.add("next", next_step(explanation));
  return facts.rows;
}

std::vector<Row> verdicts(const Json& workers) {
  std::vector<Row> rows{{"WORKER", "OBSTACLE", "DETAIL"}};
  for (const Json& worker : workers) {
    std::string name = text_at(worker, "name");
    if (worker.at("obstacles").empty()) rows.push_back({name, "-", "can take it"});
    for (const Json& obstacle : worker.at("obstacles"))
      rows.push_back({std::exchange(name, ""), text_at(obstacle, "kind"), text_at(obstacle, "message")});
  }
  return rows;
}

void explain(Context& context) {
  const Json explanation = context.get(context.task_path("/explain"));
  const Json& workers = explanation.at("workers");
  context.print_text(explanation, align(explanation_facts(explanation)) +
                                      (workers.empty() ? "" : "\n" + align(verdicts(workers))));
}

}  // namespace

Subcommand explain_command() {
  return command("explain", "Say, worker by worker, why a task waits", "trimus explain 3f9a", explain,
                 {kTaskId, kCompany, kJson});
}

}  // namespace trimus::cli
