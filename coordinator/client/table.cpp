#include "coordinator/client/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "coordinator/client/terminal.h"
#include "shared/model/finding.h"
#include "shared/text/printable_lines.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/text/utf8.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;

const Json& value_at(const Json& object, std::string_view path) {
  static const Json kAbsent;
  const Json* value = &object;
  for (const std::string& key : split(path, '.')) {
    const auto found = value->find(key);
    if (found == value->end()) return kAbsent;
    value = &*found;
  }
  return *value;
}

std::string text_of(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (!value.is_array()) return to_text(value);
  std::vector<std::string> pieces;
  for (const Json& item : value) pieces.push_back(text_of(item));
  return join(pieces, ",");
}

std::string short_ids(std::string_view list) {
  constexpr std::size_t kDigits = 12;
  constexpr std::size_t kShown = 3;
  std::vector<std::string> ids = split(list, ',');
  if (ids.size() > kShown) {
    ids.resize(kShown);
    ids.emplace_back("...");
  }
  for (std::string& id : ids) id.resize(std::min(id.size(), kDigits));
  return join(ids, ",");
}

std::string cell(const Json& item, const Column& column, Timestamp now) {
  std::string text = text_at(item, column.path);
  if (text.empty()) return "-";
  if (column.path.ends_with("_at")) return relative_time(parse_timestamp(text), now);
  return column.heading == "ID" || column.heading == "TASKS" ? short_ids(text) : text;
}

std::string command_line(const Json& words) {
  std::vector<std::string> quoted;
  for (const Json& word : words) quoted.push_back(shell_word(text_of(word)));
  return join(quoted, " ");
}

std::string time_at(const Json& object, std::string_view path, Timestamp now) {
  const std::string time = text_at(object, path);
  return time.empty() ? "" : time + " (" + relative_time(parse_timestamp(time), now) + ")";
}

bool is_size(std::string_view key) { return key == "memory" || key.ends_with("_size"); }

std::string ceilings_of(const Json& worker) {
  std::vector<std::string> ceilings;
  for (const auto& [name, value] : value_at(worker, "ceilings").items())
    ceilings.push_back(name + " " + (is_size(name) ? format_size(Field(value).count()) : text_of(value)));
  return join(ceilings, ", ");
}

// As in "2 x NVIDIA H100; 1 in use".
std::string gpus_of(const Json& worker) {
  std::map<std::string, int> counts;
  for (const Json& gpu : value_at(worker, "gpus")) ++counts[text_at(gpu, "model")];
  std::vector<std::string> models;
  models.reserve(counts.size());
  for (const auto& [model, count] : counts)
    models.push_back(fmt::format("{} x {}", count, model.empty() ? "GPU" : model));
  return models.empty() ? "" : join(models, ", ") + "; " + text_at(worker, "gpus_in_use") + " in use";
}

std::vector<Row> worker_facts(const Json& worker, Timestamp now) {
  Facts facts;
  for (const char* key : {"name", "id"}) facts.add(key, text_at(worker, key));
  facts.add("state", worker_state(worker));
  facts.add("revoked", time_at(worker, "revoked_at", now));
  if (const std::string address = text_at(worker, "conflict.address"); !address.empty()) {
    facts.add("conflict",
              fmt::format("a second copy of this worker, at {}, was refused {}; enrol that host by itself",
                          address, time_at(worker, "conflict.at", now)));
  }
  for (const char* key : {"paused", "version", "companies", "tags"}) facts.add(key, text_at(worker, key));
  facts.add("granted tags", text_at(worker, "granted_tags"));
  facts.add("detected tags", text_at(worker, "detected_tags"));
  if (const std::string tags = text_at(worker, "ignored_tags"); !tags.empty())
    facts.add("ignored tags", tags + " (protected, and not granted to it)");
  facts.add("reserved for", text_at(worker, "reserved_for"));
  facts.add("gpus", gpus_of(worker));
  for (const Json& volume : value_at(worker, "volumes")) {
    facts.add("volume", fmt::format("{} ({}) for {}", text_at(volume, "name"),
                                    text_at(volume, "writable") == "yes" ? "writable" : "read-only",
                                    text_at(volume, "companies")));
  }
  facts.add("running", text_at(worker, "running") + " of " + text_at(worker, "slots"));
  facts.add("adapters", text_at(worker, "adapters"));
  for (const auto& [adapter, cause] : value_at(worker, "unavailable").items())
    facts.add("not offered", adapter + ": " + text_of(cause));
  if (!value_at(worker, "sandbox_images").empty())
    facts.add("sandbox images", text_at(worker, "sandbox_images"));
  if (!value_at(worker, "images").empty()) {
    for (const char* key : {"images", "networks"}) facts.add(key, text_at(worker, key));
    for (const auto& [network, cause] : value_at(worker, "unavailable_networks").items())
      facts.add("not offered", "network " + network + ": " + text_of(cause));
  }
  facts.add("ceilings", ceilings_of(worker));
  facts.add("joined", time_at(worker, "joined_at", now));
  facts.add("last seen", time_at(worker, "last_seen_at", now));
  facts.add("certificate ends", time_at(worker, "certificate_expires_at", now));
  return facts.rows;
}

std::string tokens_of(const Json& result) {
  if (text_at(result, "input_tokens").empty()) return "";
  return fmt::format("{} in, {} out, {} read from the cache, {} written to it",
                     text_at(result, "input_tokens"), text_at(result, "output_tokens"),
                     text_at(result, "cache_read_tokens"), text_at(result, "cache_write_tokens"));
}

// Every line is marked, so that none can pass for a row of the table above, or for advice from Trimus.
std::string set_apart(std::string_view words) {
  std::vector<std::string> lines = split(printable_lines(words), '\n');
  if (lines.back().empty()) lines.pop_back();
  std::string text;
  for (const std::string& line : lines) text += fmt::format("|{}{}\n", line.empty() ? "" : " ", line);
  return text;
}

std::vector<Row> task_facts(const Json& task, Timestamp now) {
  Facts facts;
  std::string state = text_at(task, "state");
  const bool running = state == "running";
  if (running && text_at(task, "cancel_requested") == "yes") state += ", being cancelled";
  if (running && text_at(task, "unreachable") == "yes") state += ", worker unreachable";
  const std::string reason = text_at(task, "failure.reason");

  facts.add("id", text_at(task, "id"));
  facts.add("company", text_at(task, "company"));
  facts.add("state", state);
  facts.add("waiting", text_at(task, "waiting_reason"));
  facts.add("exit code", text_at(task, "exit_code"));
  facts.add("failure", reason.empty() ? "" : reason + ": " + text_at(task, "failure.message"));
  facts.add("agent", text_at(task, "agent"));
  for (const Json& file : value_at(task, "files")) {
    const std::string changed = text_at(file, "files_changed");
    facts.add(text_at(file, "kind"), format_size(file.at("size").get<std::uint64_t>()) +
                                         (changed.empty() ? "" : ", files changed: " + changed));
  }
  for (const Json& omission : value_at(task, "result.incomplete"))
    facts.add("incomplete", text_at(omission, "part") + ": " + text_at(omission, "message"));
  facts.add("adapter", text_at(task, "adapter"));
  const bool is_agent = text_at(task, "program") == "agent";
  if (is_agent) facts.add("prompt", text_at(task, "summary"));
  facts.add("model", text_at(task, "result.model"));
  facts.add("tokens", tokens_of(value_at(task, "result")));
  // An agent's run costs something even if nobody knows what; any other has a cost only if it reported one.
  if (!value_at(task, is_agent ? "result" : "result.cost_usd").is_null())
    facts.add("cost", format_cost(value_at(task, "result.cost_usd")));
  facts.add("denied tools", text_at(task, "result.denied_tools"));
  facts.add("resumable", text_at(task, "result.resumable"));
  facts.add("secrets", text_at(task, "spec.secrets"));
  facts.add("setup", command_line(value_at(task, "spec.adapter_config.setup")));
  facts.add("command", command_line(value_at(task, "spec.adapter_config.command")));
  facts.add("check", command_line(value_at(task, "spec.adapter_config.check")));
  facts.add("tags", text_at(task, "tags"));
  facts.add("gpus", text_at(task, "spec.gpus"));
  facts.add("volumes", text_at(task, "spec.volumes"));
  if (const Json& timeout = value_at(task, "spec.queue_timeout_seconds"); !timeout.is_null())
    facts.add("queue timeout", format_duration(Field(timeout).duration()));
  facts.add("priority", text_at(task, "priority"));
  facts.add("worker", text_at(task, "worker"));
  facts.add("attempts", text_at(task, "attempts") + " of " + text_at(task, "max_attempts"));
  facts.add("reply to", text_at(task, "reply_to"));
  facts.add("retry of", text_at(task, "retry_of"));
  facts.add("created", time_at(task, "created_at", now));
  facts.add("started", time_at(task, "started_at", now));
  facts.add("ended", time_at(task, "ended_at", now));
  return facts.rows;
}

}  // namespace

std::string text_at(const Json& object, std::string_view path) { return text_of(value_at(object, path)); }

std::string relative_time(Timestamp time, Timestamp now) {
  const auto span = std::chrono::abs(now - time);
  const std::string amount = span >= 48h    ? std::to_string(span / 24h) + "d"
                             : span >= 1h   ? std::to_string(span / 1h) + "h"
                             : span >= 1min ? std::to_string(span / 1min) + "m"
                                            : std::to_string(span / 1s) + "s";
  return time - now >= 1s ? "in " + amount : amount + " ago";
}

std::string relative_time_at(const Json& object, std::string_view path) {
  const std::string time = text_at(object, path);
  return time.empty() ? "" : relative_time(parse_timestamp(time), wall_now());
}

Column::Column(const char* field) : heading(to_upper(field)), path(field) {
  if (path.ends_with("_at")) heading.resize(heading.size() - 3);
  std::ranges::replace(heading, '_', ' ');
}

std::string align(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], display_width(printable(row[i])));
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string safe = printable(row[i]);
      text += safe;
      if (i + 1 < row.size()) text.append(widths[i] - display_width(safe) + 2, ' ');
    }
    text += '\n';
  }
  return text;
}

std::string format_table(const Json& items, const std::vector<Column>& columns, Timestamp now) {
  std::vector<Row> rows(1);
  for (const Column& column : columns) rows.front().push_back(column.heading);
  for (const Json& item : items) {
    Row& row = rows.emplace_back();
    for (const Column& column : columns) row.push_back(cell(item, column, now));
  }
  return align(rows);
}

std::string format_task(const Json& task, Timestamp now) {
  std::string text = align(task_facts(task, now));
  const auto add_table = [&](const Json& items, const std::vector<Column>& columns) {
    text += "\n" + format_table(items, columns, now);
  };
  // The facts above already describe a single run.
  if (const Json& runs = value_at(task, "runs"); runs.size() > 1) {
    add_table(
        runs,
        {"attempt", "worker", "state", {"EXIT", "exit_code"}, {"FAILURE", "failure.reason"}, "started_at"});
  }
  if (const Json& denials = value_at(task, "denials"); !denials.empty()) {
    add_table(denials, {{"DENIED", "name"}, "port", "reason", "count"});
  }
  if (const std::string words = text_at(task, "result.text"); !words.empty()) text += "\n" + set_apart(words);
  if (const Json& data = value_at(task, "result.data"); !data.is_null())
    text += "\n" + printable_lines(to_pretty_text(data)) + "\n";
  return text;
}

std::string format_agent(const Json& agent, Timestamp now) {
  Facts facts{{{"name", text_at(agent, "name")}, {"adapter", text_at(agent, "adapter")}}};
  for (const auto& [key, value] : value_at(agent, "adapter_config").items()) {
    if (key == "env") {
      // Names alone, since a screen is easily seen. --json has the values.
      std::vector<std::string> names;
      for (const auto& variable : value.items()) names.push_back(variable.key());
      facts.rows.push_back({key, join(names, ",")});
    } else if (is_size(key)) {
      facts.rows.push_back({key, format_size(Field(value).count())});
    } else {
      facts.rows.push_back({key, value.is_array() ? command_line(value) : text_of(value)});
    }
  }
  for (const char* key : {"tags", "gpus", "volumes", "secrets", "max_timeout_seconds"})
    facts.add(key, text_at(agent, key));
  if (text_at(agent, "adapter") != "lambda") {
    facts.add("accepts_workspaces",
              text_at(agent, "effective.accepts_workspaces") +
                  (value_at(agent, "accepts_workspaces").is_null() ? " (default)" : ""));
  }
  if (const std::string card = text_at(agent, "published.card"); !card.empty())
    facts.add("published", "on the " + card + " card");
  facts.add("description", text_at(agent, "published.description"));
  facts.add("updated", time_at(agent, "updated_at", now));
  return align(facts.rows);
}

std::string format_cost(const Json& usd) {
  return usd.is_number() ? fmt::format("${:.4f}", usd.get<double>()) : "unknown";
}

std::string worker_state(const Json& worker) {
  std::string state = text_at(worker, "state");
  if (state == "revoked") return state;
  if (!text_at(worker, "conflict.at").empty()) state += ",conflict";
  if (text_at(worker, "draining") == "yes") {
    const bool is_done = text_at(worker, "drain_requested") == "yes" && text_at(worker, "running") == "0";
    state += is_done ? ",drained" : ",draining";
  }
  return text_at(worker, "paused").empty() ? state : state + ",paused";
}

std::string format_worker(const Json& worker, Timestamp now) {
  const std::string doctor = format_findings(read_findings(Field(worker).at("doctor")));
  return align(worker_facts(worker, now)) + (doctor.empty() ? "" : "\n" + doctor);
}

}  // namespace trimus::cli
