#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "certs/trust.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/model/tags.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;

void invite_worker(Context& context) {
  Json request = credential_request(context);
  request["tags"] = context.parsed_words("--tag", parse_tag);
  if (const auto uses = context.parsed("--uses", parse_integer, 1, 10'000)) request["uses"] = *uses;
  Api api(load_profile(current_environment()));  // Here --company is a list, and not the company to act for.
  const std::optional<std::string> companies = context.find("--company");
  request["companies"] = companies ? split_list(*companies) : std::vector{api.company().str()};
  const Json invitation = api.http().post("/v1/invitations", request);
  if (context.wants_json()) return print_json(invitation);
  print(align({{"trimus-worker join " + shell_word(join(Field(invitation).at("urls").words(), ",")) +
                " --fingerprint sha256:" + certs::parse_fingerprint(text_at(invitation, "fingerprint")) +
                " --secret " + shell_word(text_at(invitation, "secret"))}}));
  const std::string uses = text_at(invitation, "uses");
  say("run that line on the new host, then `trimus-worker run`. It works " +
      (uses == "1" ? "once" : "on " + uses + " hosts") + ", and expires " +
      relative_time_at(invitation, "expires_at"));
  if (context.has("--tag"))
    say("from now on, a tag named like " + text_at(invitation, "tags") +
        " counts only on a worker that was granted it; `trimus worker unprotect` undoes that");
}

void list_invitations(Context& context) {
  context.print_table(context.list("/v1/invitations"),
                      {"id", "for", "companies", "used", "uses", "expires_at", "name", "tags"},
                      "no open invitations. Make one with: trimus worker invite");
}

void withdraw_invitation(Context& context) {
  const std::string id =
      credential_id(context, "give the invitation's id, which `trimus worker invitations` shows");
  const Json invitation = context.api().http().remove("/v1/invitations/" + id);
  context.print_row(invitation, {text_at(invitation, "id"), "withdrawn"});
}

std::string worker_name(const Context& context) {
  std::string name(trim(context.text("WORKER")));
  if (name.empty()) throw InvalidInput("give a worker's name or id, which `trimus worker list` shows");
  return name;
}

std::string worker_path(const Context& context) {
  return "/v1/workers/" + http::percent_encode(worker_name(context));
}

void revoke_worker(Context& context) {
  const Json worker = context.post(worker_path(context) + "/revoke");
  context.print_row(worker, {text_at(worker, "name"), "revoked"});
}

void list_protected_tags(Context& context) {
  context.print_table(context.list("protected-tags"), {"name"},
                      "no tag is protected. An invitation protects those that it grants");
}

void unprotect_tag(Context& context) {
  const std::string name(tag_name(parse_tag(context.text("TAG"))));
  context.print_row(context.remove_if_present("protected-tags", name), {name, "unprotected"});
}

void list_workers(Context& context) {
  if (context.wants_json()) return context.print_list("/v1/workers");
  Json workers = context.list("/v1/workers");
  for (Json& worker : workers) {
    worker["state"] = worker_state(worker);
    const std::size_t gpus = worker.at("gpus").size();
    worker["gpus"] = gpus == 0 ? "" : fmt::format("{}/{}", text_at(worker, "gpus_in_use"), gpus);
  }
  context.print_table(workers,
                      {"name",
                       "state",
                       "running",
                       "slots",
                       "gpus",
                       "adapters",
                       "companies",
                       {"SEEN", "last_seen_at"},
                       "tags",
                       {"GRANTED", "granted_tags"},
                       {"DETECTED", "detected_tags"}},
                      "no workers. Add one with: trimus worker invite");
  for (const Json& worker : workers) {
    if (const std::string cause = text_at(worker, "paused"); !cause.empty())
      say(text_at(worker, "name") + " is paused: " + cause);
  }
}

void show_worker(Context& context) {
  const Json worker = context.get(worker_path(context));
  context.print_text(worker, format_worker(worker, wall_now()));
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

void tag_worker(Context& context) {
  if (!context.has("TAG") && !context.has("--remove"))
    throw InvalidInput("name a tag to grant, or one to --remove");
  std::vector<std::string> added;
  for (const std::string& list : context.all("TAG")) {
    for (const std::string& tag : split(list, ',')) added.push_back(parse_tag(tag));
  }
  const std::vector<std::string> removed = context.parsed_words("--remove", parse_wanted_tag);
  const Json worker = context.post(worker_path(context) + "/tags", {{"add", added}, {"remove", removed}});
  note_tags_that_stay(worker, added, removed);
  const std::string granted = text_at(worker, "granted_tags");
  context.print_row(worker, {text_at(worker, "name"), "granted: " + (granted.empty() ? "none" : granted)});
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

void drain_worker(Context& context) {
  if (context.has("--timeout") && !context.has("--wait"))
    throw InvalidInput("--timeout limits the wait, so it needs --wait");
  const auto timeout = context.parsed("--timeout", parse_duration);
  Json worker = context.post(worker_path(context) + "/drain");
  if (context.has("--wait")) worker = await_idle(context.api(), worker, timeout);
  context.print_row(worker, {text_at(worker, "name"), worker_state(worker)});
}

void resume_worker(Context& context) {
  const Json worker = context.post(worker_path(context) + "/resume");
  if (text_at(worker, "draining") == "yes")
    say("it was told to stop on its own host, and takes tasks once it is started again");
  context.print_row(worker, {text_at(worker, "name"), worker_state(worker)});
}

void remove_worker(Context& context) {
  const http::Query query = context.has("--force") ? http::Query{{"force", "true"}} : http::Query{};
  const Json worker = context.remove_if_present("/v1/workers", worker_name(context), query);
  context.print_row(worker, {text_at(worker, "name"), "removed"});
}

}  // namespace

Subcommand worker_command() {
  const Option worker{"WORKER", "Its name, its id, or the start of its id"};
  const Subcommands members{
      command("invite", "Print the line that enrols a new host",
              "trimus worker invite --company research --tag trusted --uses 30", invite_worker,
              {{"--company NAME...", "A company that it serves (default: the profile's)"},
               {"--tag TAG...", "Grant this tag. No worker can then give it to itself"},
               {"--name NAME", "The worker's name (default: the host chooses)"},
               {"--uses N", "How many hosts may join with it (default: 1)"},
               kExpires,
               kJson}),
      command("invitations", "List the invitations that are still open", "trimus worker invitations --json",
              list_invitations, {kOnlyCompany, kJson}),
      command("withdraw", "Let no more hosts join with an invitation", "trimus worker withdraw 81c2",
              withdraw_invitation, {{"ID", "The invitation's id, or its start"}, kJson}),
      command("revoke", "Shut a worker out at once, and give up its runs", "trimus worker revoke gpu-1",
              revoke_worker, {worker, kJson}),
      command("protected", "List the tags that count only where they were granted",
              "trimus worker protected --company research", list_protected_tags, {kCompany, kJson}),
      command("unprotect", "Let any host give itself a tag again", "trimus worker unprotect gpu",
              unprotect_tag, {{"TAG", "The tag's name"}, kCompany, kJson}),
      command("list", "List workers", "trimus worker list --json", list_workers, {kOnlyCompany, kJson}),
      command("show", "Show what a worker offers, and what its doctor found", "trimus worker show gpu-1",
              show_worker, {worker, kJson}),
      command("tag", "Grant tags to a worker, or take them back",
              "trimus worker tag gpu-1 region=eu,trusted --remove canary", tag_worker,
              {worker, kJson, kAddedTags, kRemovedTags}),
      command("drain", "Give a worker no more tasks, and let its runs end",
              "trimus worker drain gpu-1 --wait", drain_worker,
              {worker,
               kJson,
               {"--wait", "Return only once it has no runs"},
               {"--timeout DURATION", "Fail if it still has runs by then"}}),
      command("resume", "Give a drained worker tasks again", "trimus worker resume gpu-1", resume_worker,
              {worker, kJson}),
      command("remove", "Revoke a worker and forget it", "trimus worker remove gpu-1", remove_worker,
              {worker, kJson, {"--force", "Give up the runs that it still has"}})};
  return group("worker", "Enrol, inspect and steer hosts", "trimus worker invite", members);
}

}  // namespace trimus::cli
