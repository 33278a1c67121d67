#include "coordinator/backup/commands.h"

#include <CLI/CLI.hpp>

#include "coordinator/backup/reports.h"
#include "coordinator/instance/settings.h"
#include "coordinator/instance/state_directory.h"

namespace trimus::coordinator {
namespace {

void run_backup(const BackupFlags& flags) {
  const Environment environment = current_environment();
  report_backup(
      back_up(state_directory_path(flags.directory, environment), variable(environment, kKeyVariable),
              flags.file, flags.scratch_parent, variable(environment, kDatabaseVariable)),
      flags.json);
}

Unfinished fate_of_unfinished(const BackupFlags& flags) {
  if (flags.cancel_unfinished) return Unfinished::cancel;
  return flags.resume_unfinished ? Unfinished::resume : Unfinished::hold_back;
}

void run_restore(const BackupFlags& flags) {
  const Environment environment = current_environment();
  const RestoreRequest request{.file = flags.file,
                               .directory = state_directory_path(flags.directory, environment),
                               .key_file = flags.key_file,
                               .given_key = variable(environment, kKeyVariable),
                               .replace = flags.replace,
                               .unfinished = fate_of_unfinished(flags),
                               .database_url = variable(environment, kDatabaseVariable)};
  if (flags.check) return report_check(check_backup(request), flags.json);
  report_restore(restore(request), flags.json);
}

void run_migrate(const BackupFlags& flags) {
  const Environment environment = current_environment();
  report_migration(
      migrate_to_postgres(state_directory_path(flags.directory, environment),
                          variable(environment, kKeyVariable), variable(environment, kDatabaseVariable)),
      flags.json);
}

void add_common_flags(CLI::App& command, BackupFlags& flags, const char* file_help = nullptr) {
  if (file_help != nullptr)
    command.add_option("BACKUP", flags.file, file_help)->type_name("FILE")->required();
  command
      .add_option_function<std::string>(
          "--dir", [&flags](const std::string& text) { flags.directory = text; },
          "The state directory (default: TRIMUS_HOME/coordinator)")
      ->type_name("DIR");
  command.add_flag("--json", flags.json, "Print JSON");
}

}  // namespace

void add_backup_commands(CLI::App& app, BackupFlags& flags) {
  CLI::App* command = app.add_subcommand("backup", "Write the store, running or not, to one encrypted file");
  add_common_flags(*command, flags, "The file to write, or a directory for one named for the time");
  command
      ->add_option_function<std::string>(
          "--scratch-dir", [&flags](const std::string& text) { flags.scratch_parent = text; },
          "Where the store is copied, in the clear, before it is sealed (default: the state directory)")
      ->type_name("DIR");
  command->footer(
      "The key is not in the backup: keep DIR/encryption.key, or TRIMUS_ENCRYPTION_KEY, apart from it.\n\n"
      "Example:\n  trimus-coordinator backup --dir /var/lib/trimus /var/backups/trimus/");
  command->callback([&flags] { run_backup(flags); });

  command = app.add_subcommand("restore", "Put a backup in the directory of a stopped or new coordinator");
  add_common_flags(*command, flags, "What `backup` wrote");
  command
      ->add_option_function<std::string>(
          "--key-file", [&flags](const std::string& text) { flags.key_file = text; },
          "The backup's key (default: TRIMUS_ENCRYPTION_KEY, else DIR/encryption.key)")
      ->type_name("FILE");
  command->add_flag("--replace", flags.replace, "Set an existing store aside, and keep its revocations");
  CLI::Option* resume =
      command->add_flag("--resume-unfinished", flags.resume_unfinished,
                        "Let the backup's unfinished tasks start, although they may have run since");
  command
      ->add_flag("--cancel-unfinished", flags.cancel_unfinished,
                 "Cancel all of the backup's queued and running tasks")
      ->excludes(resume);
  command->add_flag("--check", flags.check, "Only check the backup and the key");
  command->footer(
      "Example:\n  trimus-coordinator restore --dir /var/lib/trimus --key-file encryption.key trimus.backup");
  command->callback([&flags] { run_restore(flags); });

  command =
      app.add_subcommand("migrate", "Move a stopped coordinator's store into the database at DATABASE_URL");
  add_common_flags(*command, flags);
  command->footer(
      "Example:\n  DATABASE_URL=postgres://trimus@db.example.com/trimus trimus-coordinator migrate --dir "
      "/var/lib/trimus");
  command->callback([&flags] { run_migrate(flags); });
}

}  // namespace trimus::coordinator
