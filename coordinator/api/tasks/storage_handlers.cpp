// What a company stores, and freeing room.
#include <fmt/core.h>

#include "coordinator/api/common/parameters.h"
#include "coordinator/api/common/views.h"
#include "coordinator/api/tasks/routes.h"
#include "coordinator/http/audit.h"
#include "coordinator/http/paging.h"
#include "coordinator/store/files.h"
#include "coordinator/store/storage_use.h"
#include "coordinator/store/upload_list.h"
#include "coordinator/tasks/deleting.h"
#include "shared/json/json_of.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kListedHolders = 20;
constexpr std::size_t kListedTasks = 20;
constexpr std::size_t kMostCopiesOfUpload = 1000;

// An admin sees and frees everything of the company's, and a member what is its own.
std::optional<TokenId> own_unless_admin(const Call& call) {
  return call.token().role >= Role::admin ? std::nullopt : std::optional(call.token().id);
}

http::Response get_storage(Call& call) {
  return call.services.store.read([&](Snapshot& db) {
    Json view = storage_view(db, call.company());
    Json holders = Json::array();
    for (const HolderUse& use : list_holders(db, call.company(), own_unless_admin(call), kListedHolders))
      holders.push_back({{"id", use.holder}, {"name", use.name}, {"role", use.role}, {"used", use.bytes}});
    Json tasks = Json::array();
    for (const auto& [id, bytes] :
         list_largest_tasks(db, call.company(), own_unless_admin(call), kListedTasks)) {
      const Task task = existing_task(db, call.company(), id);
      tasks.push_back({{"id", id.str()},
                       {"state", to_string(task.status.state)},
                       {"summary", task.summary},
                       {"created_at", format_timestamp(task.created_at)},
                       {"used", bytes}});
    }
    view["holders"] = std::move(holders);
    view["largest_tasks"] = std::move(tasks);
    return http::json_response(view);
  });
}

// Its denials go with a task, so the record keeps that there were some.
std::string describe_deletion(Snapshot& db, const std::vector<Task>& turns) {
  std::uint64_t denials = 0;
  for (const Task& turn : turns) {
    for (const Run& run : list_runs(db, turn)) {
      for (const auto& [why, count] : count_denials(db, run)) denials += count;
    }
  }
  return fmt::format("submitted by {}; turns: {}; denials: {}", turns.front().submitted_by.str(),
                     turns.size(), denials);
}

http::Response delete_task(Call& call) {
  const auto approve = [&](Transaction& db, const std::vector<Task>& turns) {
    const auto own = own_unless_admin(call);
    if (own && std::ranges::any_of(turns, [&](const Task& turn) { return turn.submitted_by != *own; })) {
      throw forbidden(
          "a member can delete only its own tasks, and a conversation only if every turn is its own; ask an "
          "admin");
    }
    audit(db, call, {"task.delete", turns.front().id.str(), {call.company()}, describe_deletion(db, turns)});
  };
  Json ids = Json::array();
  for (const Task& turn : delete_conversation(call.services.store, call.services.event_bus, call.company(),
                                              task_in_path(call).id, approve))
    ids.push_back(turn.id.str());
  return http::json_response({{"deleted", std::move(ids)}});
}

Json upload_view(const ListedUpload& upload) {
  return {{"sha256", upload.sha256}, {"sender", json_of(upload.sender)},
          {"size", upload.size},     {"complete", upload.complete},
          {"tasks", upload.tasks},   {"used_at", format_timestamp(upload.used_at)}};
}

http::Response get_uploads(Call& call) {
  const Paging paging(call.query());
  const UploadFilter filter{.sender = own_unless_admin(call),
                            .only_unused = read_flag(call.query(), "unused"),
                            .after = paging.after(),
                            .limit = paging.fetch_count()};
  return paging.reply(
      call.services.store.read([&](Snapshot& db) { return list_uploads(db, call.company(), filter); }),
      [](const ListedUpload& upload) { return upload.sha256 + upload.sender.value_or(""); }, upload_view);
}

// Each sender has a copy of its own.
http::Response remove_upload(Call& call) {
  UploadFilter filter{.sender = own_unless_admin(call),
                      .sha256 = parse_sha256(call.request.parameter("sha256")),
                      .only_unused = true,
                      .limit = kMostCopiesOfUpload};
  std::vector<std::string> ids;
  Json removed = Json::array();
  call.services.store.write([&](Transaction& db) {
    call.confirm_token(db);
    for (const ListedUpload& upload : list_uploads(db, call.company(), filter)) {
      if (upload.sender != call.token().id.str()) {
        audit(db, call,
              {"upload.remove",
               upload.sha256,
               {call.company()},
               "sent by " + upload.sender.value_or("an unknown token")});
      }
      discard_file(db, {.company = call.company(), .id = upload.id});
      ids.push_back(upload.id);
      removed.push_back(upload_view(upload));
    }
    if (!ids.empty()) return;
    filter.only_unused = false;
    if (list_uploads(db, call.company(), filter).empty())
      throw not_found("no upload " + *filter.sha256 + "; see `trimus upload list`");
    throw conflict("a task names the upload " + *filter.sha256 +
                   "; it goes when the last such task is deleted");
  });
  delete_files_now(call.services.store, ids);
  return http::json_response({{"removed", std::move(removed)}});
}

}  // namespace

std::vector<Route> storage_routes() {
  return {
      {"GET", kCompanyPath + "/storage", Role::member, get_storage},
      {"DELETE", kCompanyPath + "/tasks/:id", Role::member, delete_task},
      {"GET", kCompanyPath + "/uploads", Role::member, get_uploads, {"unused", "cursor", "limit"}},
      {"DELETE", kCompanyPath + "/uploads/:sha256", Role::member, remove_upload},
  };
}

}  // namespace trimus::coordinator
