// What a company stores on the coordinator, and freeing room.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/client/commands.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

constexpr std::size_t kShownDigestDigits = 12;
constexpr std::size_t kFewestDigestDigits = 4;

// For a table: the same items, with sizes as people write them.
Json with_readable(Json items, const char* key) {
  for (Json& item : items) item[key] = format_size(item.at(key).get<std::uint64_t>());
  return items;
}

void show_storage(Context& context) {
  const Json storage = context.get("storage");
  std::string text = align({{"used", format_size(storage.at("used").get<std::uint64_t>())},
                            {"quota", describe_quota(storage)},
                            {"each caller", describe_quota(storage, "caller_quota")}});
  if (const Json& holders = storage.at("holders"); !holders.empty())
    text += "\n" + format_table(with_readable(holders, "used"), {"id", "used", "role", "name"}, wall_now());
  if (const Json& tasks = storage.at("largest_tasks"); !tasks.empty()) {
    text +=
        "\nThe largest tasks:\n" + format_table(with_readable(tasks, "used"),
                                                {"id", "used", "state", "created_at", "summary"}, wall_now());
  }
  context.print_text(storage, text);
}

void delete_tasks(Context& context) {
  if (!context.has("ID")) throw InvalidInput("name the tasks to delete; `trimus storage` shows the largest");
  std::vector<std::string> ids;
  for (const std::string& word : context.all("ID")) ids.push_back(parse_short_id(word));
  std::vector<std::string> deleted;
  for (const std::string& id : ids) {
    // It was a turn of a conversation that has just gone.
    if (std::ranges::any_of(deleted, [&](const std::string& gone) { return gone.starts_with(id); })) continue;
    const Json reply = context.remove_if_present("tasks", id);
    if (reply.is_null()) continue;
    for (const Json& turn : reply.at("deleted")) {
      deleted.push_back(turn.get<std::string>());
      if (!context.wants_json()) print(align({{deleted.back(), "deleted"}}));
    }
  }
  if (context.wants_json()) print_json(Json{{"deleted", deleted}});
}

Json fetch_uploads(Context& context) {
  http::Query query;
  if (context.has("--unused")) query["unused"] = "true";
  return context.list("uploads", query);
}

void list_uploads(Context& context) {
  Json uploads = fetch_uploads(context);
  if (context.wants_json()) return print_json(uploads);
  for (Json& upload : uploads) {
    upload["sha256"] = text_at(upload, "sha256").substr(0, kShownDigestDigits);
    upload["sender"] = text_at(upload, "sender").substr(0, 8);
  }
  context.print_table(with_readable(uploads, "size"),
                      {"sha256", "size", "complete", {"NAMED BY", "tasks"}, "sender", "used_at"},
                      "no uploads");
}

std::set<std::string> digests_starting_with(const Json& uploads, std::string_view start) {
  std::set<std::string> digests;
  for (const Json& upload : uploads) {
    if (std::string digest = text_at(upload, "sha256"); digest.starts_with(start))
      digests.insert(std::move(digest));
  }
  return digests;
}

void remove_uploads(Context& context) {
  if (context.has("SHA256") == context.has("--unused"))
    throw InvalidInput("name the uploads to remove, or give --unused for all that no task names");
  const Json uploads = fetch_uploads(context);
  std::set<std::string> digests;
  if (context.has("--unused")) digests = digests_starting_with(uploads, "");
  for (const std::string& word : context.all("SHA256")) {
    const std::string start = to_lower(trim(word));
    std::set<std::string> found = digests_starting_with(uploads, start);
    if (start.size() < kFewestDigestDigits || found.size() > 1)
      throw InvalidInput("SHA256: " + quote(word) + " is too short to name one upload; give more digits");
    if (found.empty()) say("nothing to remove: no upload " + quote(word) + "; see `trimus upload list`");
    digests.merge(found);
  }
  Json removed = Json::array();
  for (const std::string& digest : digests) {
    const Json reply = context.remove_if_present("uploads", digest);
    if (reply.is_null()) continue;
    for (const Json& copy : reply.at("removed")) removed.push_back(copy);
    if (!context.wants_json()) print(align({{digest, "removed"}}));
  }
  if (context.wants_json()) return print_json(Json{{"removed", std::move(removed)}});
  if (context.has("--unused") && digests.empty()) say("nothing to remove: no upload is unused");
}

}  // namespace

std::string describe_quota(const Json& storage, const char* key) {
  const Json& quota = storage.at(key);
  if (quota.is_null()) return "none";
  const bool is_default = std::string_view(key) == "quota" && storage.at("quota_is_default").get<bool>();
  return format_size(quota.get<std::uint64_t>()) + (is_default ? " (default)" : "");
}

Subcommands storage_commands() {
  const Subcommands uploads{
      command("list", "List your uploads, or as an admin the company's", "trimus upload list --unused",
              list_uploads, {{"--unused", "Only those that no task names"}, kCompany, kJson}),
      command("remove", "Remove uploads that no task names", "trimus upload remove --unused", remove_uploads,
              {{"SHA256...", "An upload's SHA-256, or its start"},
               {"--unused", "All that no task names, unfinished ones too"},
               kCompany,
               kJson})};
  return {command("delete", "Delete ended tasks, with their logs, files and whole conversations",
                  "trimus delete 3f9a 81c2", delete_tasks,
                  {{"ID...", "A task's id, or its start"}, kCompany, kJson}),
          command("storage", "Show the company's storage quota, and what uses it", "trimus storage --json",
                  show_storage, {kCompany, kJson}),
          group("upload", "Manage uploaded workspaces", "trimus upload list", uploads)};
}

}  // namespace trimus::cli
