// Showing and steering the workers that have joined.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "coordinator/client/api.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/model/tags.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;

struct OneWorkerFlags : CommonFlags {
  std::string worker;

  std::string path() const {
    const std::string_view name = trim(worker);
    if (name.empty()) throw InvalidInput("give a worker's name or id, which `trimus worker list` shows");
    return "/v1/workers/" + http::percent_encode(name);
  }
};

struct RetagFlags : OneWorkerFlags {
  std::vector<std::string> added;
  std::vector<std::string> removed;
};

struct DrainFlags : OneWorkerFlags {
  bool wait = false;
  std::optional<std::string> timeout;
};

struct RemovalFlags : OneWorkerFlags {
  bool force = false;
};

void list_workers(const CommonFlags& flags) {
  Api api = Api::open(flags.company);
  Json workers =
      api.list("/v1/workers", flags.company ? http::Query{{"company", api.company().str()}} : http::Query{});
  if (flags.json) return print_json(workers);
  for (Json& worker : workers) {
    worker["state"] = worker_state(worker);
    const std::size_t gpus = worker.at("gpus").size();
    worker["gpus"] = gpus == 0 ? "" : fmt::format("{}/{}", text_at(worker, "gpus_in_use"), gpus);
  }
  print_list(workers, false,
             {{"NAME", "name"},
              {"STATE", "state"},
              {"RUNNING", "running"},
              {"SLOTS", "slots"},
              {"GPUS", "gpus"},
              {"ADAPTERS", "adapters"},
              {"COMPANIES", "companies"},
              {"SEEN", "last_seen_at", Column::Style::time},
              {"TAGS", "tags"},
              {"GRANTED", "granted_tags"},
              {"DETECTED", "detected_tags"}},
             "no workers. Add one with: trimus worker invite");
  for (const Json& worker : workers) {
    if (const std::string cause = text_at(worker, "paused"); !cause.empty())
      say(text_at(worker, "name") + " is paused: " + cause);
  }
}

void show_worker(const OneWorkerFlags& flags) {
  const std::string path = flags.path();
  const Json worker = Api::open({}).http().get(path);
  if (flags.json) return print_json(worker);
  print(format_worker(worker, wall_now()));
}

std::vector<std::string> parse_each(const std::vector<std::string>& lists,
                                    std::string (*parse)(std::string_view)) {
  std::vector<std::string> tags;
  for (const std::string& list : lists) {
    for (const std::string& tag : split(list, ',')) tags.push_back(parse(tag));
  }
  return tags;
}

// Whoever removes a tag, or gives its key another value, expects it to be gone.
void note_tags_that_stay(const Json& worker, const std::vector<std::string>& added,
                         std::vector<std::string> removed) {
  for (const std::string& tag : added) {
    if (tag_name(tag) != tag) removed.push_back(std::string(tag_name(tag)) + "=*");
  }
  for (const auto& [key, origin] :
       {std::pair("tags", "from its worker.toml"), {"detected_tags", "by detection"}}) {
    for (const std::string& tag : split_list(text_at(worker, key))) {
      if (std::ranges::count(added, tag) > 0) continue;
      if (std::ranges::any_of(removed, [&](const std::string& pattern) { return tag_matches(pattern, tag); }))
        say(fmt::format("it still has {} {}; only granted tags can be removed from here", tag, origin));
    }
  }
}

void tag_worker(const RetagFlags& flags) {
  if (flags.added.empty() && flags.removed.empty())
    throw InvalidInput("name a tag to grant, or one to --remove");
  const std::vector<std::string> added = parse_each(flags.added, parse_tag);
  const auto removed = blame("--remove", [&] { return parse_each(flags.removed, parse_wanted_tag); });
  const Json worker =
      Api::open({}).http().post(flags.path() + "/tags", {{"add", added}, {"remove", removed}});
  note_tags_that_stay(worker, added, removed);
  if (flags.json) return print_json(worker);
  const std::string granted = text_at(worker, "granted_tags");
  print(align({{text_at(worker, "name"), "granted: " + (granted.empty() ? "none" : granted)}}));
}

// It outlasts a restart of the coordinator, as the drain does.
Json await_idle(Api& api, Json worker, std::optional<std::chrono::seconds> timeout) {
  const Deadline start = Clock::now();
  const std::string name = text_at(worker, "name");
  const std::string path = "/v1/workers/" + text_at(worker, "id");
  std::string said;
  while (text_at(worker, "running") != "0") {
    const std::string state = fmt::format("{} is {} and still has runs: {}", name, text_at(worker, "state"),
                                          text_at(worker, "running"));
    if (timeout && Clock::now() - start >= *timeout)
      throw std::runtime_error(state + ". It stays drained; wait again, or cancel them");
    if (std::exchange(said, state) != state) say(state);
    std::this_thread::sleep_for(500ms);
    worker = persist([&] { return api.http().get(path); }, timeout);
    if (text_at(worker, "drain_requested") != "yes")
      throw std::runtime_error(name + " was resumed meanwhile, and takes tasks again");
  }
  return worker;
}

void print_state(const Json& worker, bool json) {
  if (json) return print_json(worker);
  print(align({{text_at(worker, "name"), worker_state(worker)}}));
}

void drain_worker(const DrainFlags& flags) {
  if (flags.timeout && !flags.wait) throw InvalidInput("--timeout limits the wait, so it needs --wait");
  std::optional<std::chrono::seconds> timeout;
  if (flags.timeout) timeout = blame("--timeout", [&] { return parse_duration(*flags.timeout); });
  Api api = Api::open({});
  const Json worker = api.http().post(flags.path() + "/drain", Json::object());
  print_state(flags.wait ? await_idle(api, worker, timeout) : worker, flags.json);
}

void resume_worker(const OneWorkerFlags& flags) {
  const Json worker = Api::open({}).http().post(flags.path() + "/resume", Json::object());
  if (text_at(worker, "draining") == "yes")
    say("it was told to stop on its own host, and takes tasks once it is started again");
  print_state(worker, flags.json);
}

void remove_worker(const RemovalFlags& flags) {
  const http::Query query = flags.force ? http::Query{{"force", "true"}} : http::Query{};
  const Json worker = Api::open({}).remove_if_present("/v1/workers", flags.path(), query);
  if (flags.json) return print_json(worker);
  if (!worker.is_null()) print(align({{text_at(worker, "name"), "removed"}}));
}

template <class Flags>
Flags& takes_worker(const Subcommand& command, void (*action)(const Flags&)) {
  Flags& flags = command.runs(action);
  command.required("WORKER", "", flags.worker, "Its name, its id, or the start of its id");
  flags.add_json(command);
  return flags;
}

}  // namespace

void add_fleet_commands(const Subcommand& group) {
  Subcommand command = group.add("list", "List workers", "trimus worker list --json");
  CommonFlags& list_flags = command.runs(list_workers);
  command.option("--company", "NAME", list_flags.company, "Only this company's");
  list_flags.add_json(command);

  takes_worker(
      group.add("show", "Show what a worker offers, and what its doctor found", "trimus worker show gpu-1"),
      show_worker);

  command = group.add("tag", "Grant tags to a worker, or take them back",
                      "trimus worker tag gpu-1 region=eu,trusted --remove canary");
  RetagFlags& tag_flags = takes_worker(command, tag_worker);
  command.repeated("TAG", "", tag_flags.added, "NAME, or KEY=VALUE in place of the key's earlier values");
  command.repeated("--remove", "TAG", tag_flags.removed, "Take back this tag, or every value of this key");

  command = group.add("drain", "Give a worker no more tasks, and let its runs end",
                      "trimus worker drain gpu-1 --wait");
  DrainFlags& drain_flags = takes_worker(command, drain_worker);
  command.flag("--wait", drain_flags.wait, "Return only once it has no runs");
  command.option("--timeout", "DURATION", drain_flags.timeout, "Fail if it still has runs by then");

  takes_worker(group.add("resume", "Give a drained worker tasks again", "trimus worker resume gpu-1"),
               resume_worker);

  command = group.add("remove", "Revoke a worker and forget it", "trimus worker remove gpu-1");
  command.flag("--force", takes_worker(command, remove_worker).force, "Give up the runs that it still has");
}

}  // namespace trimus::cli
