// `backup`, `restore` and `migrate`. They print data on stdout, and advice on stderr.
#include "coordinator/backup/commands.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/backup/backup.h"
#include "coordinator/backup/migration.h"
#include "coordinator/backup/restore.h"
#include "coordinator/instance/settings.h"
#include "shared/os/io.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

void print(const std::string& line) { write_all(STDOUT_FILENO, line + "\n"); }
void say(const std::string& advice) {
  write_all(STDERR_FILENO, "trimus-coordinator: " + printable(advice) + "\n");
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
  const OtherStores& stores = restored.other_stores;
  const Recovery& done = restored.recovery;
  Json view = restored.manifest.to_json();
  view.update(inventory_view(done.inventory));
  view.update({{"cancelled_tasks", done.tasks.cancelled},
               {"held_back_tasks", done.tasks.held_back},
               {"set_aside", restored.set_aside ? Json(restored.set_aside->string()) : Json()},
               {"stores_read", stores.read},
               {"stores_unreadable", stores.unreadable},
               {"revocations", done.revocations},
               {"carried_over", nullptr}});
  if (!stores.read.empty() || !done.revocations.empty() || done.tasks.overtaken > 0) {
    view["carried_over"] = {{"revocations", done.revocations.size()},
                            {"tasks", done.tasks.overtaken},
                            {"audit_records", done.audit_records}};
  }
  return view;
}

void advise_on_revocations(const Restored& restored) {
  constexpr std::size_t kMostLines = 50;
  const OtherStores& stores = restored.other_stores;
  const std::vector<std::string>& lines = restored.recovery.revocations;
  if (!stores.read.empty()) {
    say(fmt::format("every revocation that the other stores know still holds (stores read: {})",
                    stores.read.size()));
  }
  for (std::size_t i = 0; i < std::min(lines.size(), kMostLines); ++i) say("  " + lines[i]);
  if (lines.size() > kMostLines) say(fmt::format("  and {} more", lines.size() - kMostLines));
  if (!stores.knows_the_present || !stores.unreadable.empty()) {
    say(
        fmt::format("{}, so tokens and workers that were revoked since the backup {} valid again, with "
                    "removed rules, agents and secrets; check `trimus token list` and `trimus worker list`",
                    stores.unreadable.empty() ? "the store that was in use last is not here"
                                              : "a store cannot be read whole",
                    stores.read.empty() && stores.unreadable.empty() ? "are" : "may be"));
  }
  if (restored.recovery.audit_records > 0) {
    say("other changes since the backup are undone; to list them: trimus audit --all --since " +
        format_timestamp(restored.manifest.created_at));
  }
}

void advise_on_tasks(const SettledTasks& tasks) {
  if (tasks.overtaken > 0)
    say(fmt::format("tasks that went on or were cancelled since the backup will not start again ({})",
                    tasks.overtaken));
  if (tasks.cancelled > 0) say(fmt::format("unfinished tasks were cancelled ({})", tasks.cancelled));
  if (tasks.held_back > 0) {
    say(fmt::format(
        "tasks that may have run since the backup will not start ({}); retry those that you need, or restore "
        "again with --replace --resume-unfinished before you start the coordinator",
        tasks.held_back));
  }
  if (tasks.in_doubt > 0)
    say(fmt::format("tasks that may have run since the backup can start again ({})", tasks.in_doubt));
}

// What the flags and the environment say of where the instance is.
InstanceLocation locate(const BackupFlags& flags) {
  const Environment environment = current_environment();
  return {state_directory_path(flags.directory, environment), variable(environment, kKeyVariable),
          variable(environment, kDatabaseVariable)};
}

}  // namespace

void run_backup(const BackupFlags& flags) {
  const MadeBackup backup = back_up(locate(flags), flags.file, flags.scratch_parent);
  Json view = backup.manifest.to_json();
  view["file"] = backup.file.string();
  print(flags.json ? to_text(view) : backup.file.string());
  say(fmt::format("backed up {}. Only the key in {} opens it, so keep a copy of that, apart from the backups",
                  format_size(backup.manifest.size()), backup.key_source));
}

void run_restore(const BackupFlags& flags) {
  RestoreRequest request{flags.file, locate(flags), flags.key_file, flags.replace};
  if (flags.resume_unfinished) request.unfinished = Unfinished::resume;
  if (flags.cancel_unfinished) request.unfinished = Unfinished::cancel;
  if (flags.check) {
    const BackupManifest manifest = check_backup(request);
    if (flags.json) return print(to_text(manifest.to_json()));
    return print(fmt::format("intact: {}, made at {} by Trimus {}", format_size(manifest.size()),
                             format_timestamp(manifest.created_at), printable(manifest.version)));
  }
  const Restored restored = restore(request);
  print(flags.json ? to_text(restored_view(restored))
                   : fmt::format("restored to {}: {}", format_timestamp(restored.manifest.created_at),
                                 describe(restored.recovery.inventory)));
  if (restored.set_aside) say("what was replaced is in " + restored.set_aside->string());
  advise_on_revocations(restored);
  advise_on_tasks(restored.recovery.tasks);
  say("workers in the backup come back by themselves, unless they are revoked; one that joined since needs a "
      "new invitation");
  if (request.instance.database_url) {
    say("the restored store is on SQLite, and the database is unchanged; stop every coordinator, point "
        "DATABASE_URL at an empty database, and run `trimus-coordinator migrate`");
  }
}

void run_migrate(const BackupFlags& flags) {
  const Migrated migrated = migrate_to_postgres(locate(flags));
  Json view = inventory_view(migrated.inventory);
  view.update({{"rows", migrated.rows}, {"old_store", migrated.old_store.string()}});
  print(flags.json ? to_text(view)
                   : fmt::format("moved {} rows: {}", migrated.rows, describe(migrated.inventory)));
  say(
      fmt::format("start `serve` with the same DATABASE_URL. Each further coordinator needs that, and the "
                  "key in {} as {}",
                  migrated.key_source, kKeyVariable));
  say("the old store is " + migrated.old_store.string() +
      "; once all is well, delete it and whatever else begins with that name");
}

}  // namespace trimus::coordinator
