#include "coordinator/backup/reports.h"

#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "shared/json/json.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

void print(const std::string& line) { write_all(STDOUT_FILENO, line + "\n"); }
void say(const std::string& advice) {
  write_all(STDERR_FILENO, "trimus-coordinator: " + printable(advice) + "\n");
}

Json manifest_view(const BackupManifest& manifest) {
  return {{"created_at", format_timestamp(manifest.created_at)},
          {"version", manifest.version},
          {"schema", manifest.schema},
          {"store_bytes", manifest.store_bytes}};
}

Json inventory_view(const Inventory& inventory) {
  return {{"tasks", inventory.tasks},
          {"queued_tasks", inventory.queued_tasks},
          {"running_tasks", inventory.running_tasks},
          {"valid_tokens", inventory.valid_tokens},
          {"valid_workers", inventory.valid_workers}};
}

std::string describe(const Inventory& inventory) {
  return fmt::format("tasks {} (queued {}, running {}), workers {}, tokens {}", inventory.tasks,
                     inventory.queued_tasks, inventory.running_tasks, inventory.valid_workers,
                     inventory.valid_tokens);
}

Json restored_view(const Restored& restored) {
  Json view = manifest_view(restored.manifest);
  view.update(inventory_view(restored.inventory));
  view.update({{"cancelled_tasks", restored.cancelled_tasks},
               {"set_aside", restored.set_aside ? Json(restored.set_aside->string()) : Json()},
               {"carried_over", nullptr}});
  if (const auto& carried = restored.carried_over) {
    view["carried_over"] = {{"revocations", carried->revocations},
                            {"tasks", carried->tasks},
                            {"audit_records", carried->audit_records}};
  }
  return view;
}

void advise(const Restored& restored) {
  const std::string made_at = format_timestamp(restored.manifest.created_at);
  const std::int64_t unfinished = restored.inventory.queued_tasks + restored.inventory.running_tasks;
  if (restored.set_aside) say("what was replaced is in " + restored.set_aside->string());
  if (const auto& carried = restored.carried_over) {
    say(
        fmt::format("as far as the replaced store knew, revocations still hold ({}), and tasks that went on "
                    "will not run again ({})",
                    carried->revocations, carried->tasks));
    say("other changes since the backup are undone; to list them: trimus audit --all --since " + made_at);
  } else {
    say("tokens and workers that were revoked since the backup are valid again; check `trimus token list` "
        "and `trimus worker list`. Removed rules, agents and secrets are back too");
    if (unfinished > 0 && restored.cancelled_tasks == 0) {
      say("its unfinished tasks may have run since, and can run again; to prevent that, restore again "
          "with --replace --cancel-unfinished before you start the coordinator");
    }
  }
  say("workers in the backup come back by themselves; one that joined since needs a new invitation");
  if (restored.awaits_migration) {
    say("the restored store is on SQLite, and the database is unchanged; stop every coordinator, point "
        "DATABASE_URL at an empty database, and run `trimus-coordinator migrate`");
  }
}

}  // namespace

void report_backup(const MadeBackup& backup, bool json) {
  Json view = manifest_view(backup.manifest);
  view["file"] = backup.file.string();
  print(json ? to_text(view) : backup.file.string());
  say(fmt::format("backed up {}. Only the key in {} opens it, so keep a copy of that, apart from the backups",
                  format_size(backup.manifest.store_bytes), backup.key_source));
}

void report_check(const BackupManifest& manifest, bool json) {
  if (json) return print(to_text(manifest_view(manifest)));
  print(fmt::format("intact: {}, made at {} by Trimus {}", format_size(manifest.store_bytes),
                    format_timestamp(manifest.created_at), printable(manifest.version)));
}

void report_restore(const Restored& restored, bool json) {
  print(json ? to_text(restored_view(restored))
             : fmt::format("restored to {}: {}", format_timestamp(restored.manifest.created_at),
                           describe(restored.inventory)));
  advise(restored);
}

void report_migration(const Migrated& migrated, bool json) {
  const Inventory& inventory = migrated.inventory;
  Json view = inventory_view(inventory);
  view.update({{"rows", migrated.rows}, {"old_store", migrated.old_store.string()}});
  print(json ? to_text(view) : fmt::format("moved {} rows: {}", migrated.rows, describe(inventory)));
  say(
      fmt::format("start `serve` with the same DATABASE_URL. Each further coordinator needs that, and the "
                  "key in {} as {}",
                  migrated.key_source, kKeyVariable));
  say("the old store is " + migrated.old_store.string() + "; delete it once all is well");
}

}  // namespace trimus::coordinator
