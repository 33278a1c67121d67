#include <nlohmann/json.hpp>

#include "coordinator/client/api.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"

namespace trimus::cli {
namespace {

struct ExplainFlags : CommonFlags {
  std::string id;
};

std::string next_step(const Json& explanation) {
  const std::string id = text_at(explanation, "id").substr(0, 12);
  const std::string state = text_at(explanation, "state");
  if (state == "queued") return "";
  if (state == "running") return "trimus logs -f " + id;
  if (state == "succeeded") return "trimus logs " + id;
  return (text_at(explanation, "attempts") == "0" ? "" : "trimus logs " + id + ", or ") + "trimus retry " +
         id;
}

std::vector<Row> facts(const Json& explanation, Timestamp now) {
  std::vector<Row> rows{{"task", text_at(explanation, "id")},
                        {"state", text_at(explanation, "state")},
                        {"why", text_at(explanation, "summary")}};
  for (const auto& [label, key] : {std::pair("queued", "queued_at"), {"gives up", "queue_deadline"}}) {
    if (const std::string time = text_at(explanation, key); !time.empty())
      rows.push_back({label, relative_time(parse_timestamp(time), now)});
  }
  if (const std::string ahead = text_at(explanation, "ahead"); !ahead.empty() && ahead != "0")
    rows.push_back({"behind", ahead + " of the company's tasks with the same needs"});
  if (const std::string step = next_step(explanation); !step.empty()) rows.push_back({"next", step});
  return rows;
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

void explain(const ExplainFlags& flags) {
  Api api = Api::open(flags.company);
  const Json explanation = api.http().get(api.task_path(flags.id, "/explain"));
  if (flags.json) return print_json(explanation);
  const Json& workers = explanation.at("workers");
  print(align(facts(explanation, wall_now())) + (workers.empty() ? "" : "\n" + align(verdicts(workers))));
}

}  // namespace

void add_explain_command(const Subcommand& root) {
  const Subcommand command =
      root.add("explain", "Say, worker by worker, why a task waits", "trimus explain 3f9a");
  ExplainFlags& flags = command.runs(explain);
  command.required("ID", "", flags.id, "The task's id, or its start");
  flags.add_common(command);
}

}  // namespace trimus::cli
