#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/client/subcommand.h"

// The client's subcommands, a file for each family.
namespace trimus::cli {

struct TaskFlags;

// What main() shares with the commands that take words after `--`, or exit as a task does.
struct CommandLine {
  std::vector<std::string> command;  // The words after `--`, which the flag parser never sees.
  std::optional<int> task_status;    // Set once the task has ended.
};

void add_dev_command(const Subcommand& root);
void add_login_command(const Subcommand& root);
// run, submit, reply and wait. `invocation` must outlive the parse.
void add_run_commands(const Subcommand& root, CommandLine& invocation);
// list, show, logs, cancel and retry.
void add_task_commands(const Subcommand& root);
void add_explain_command(const Subcommand& root);
// list, show, tag, drain, resume and remove, in the group `worker`.
void add_fleet_commands(const Subcommand& group);
// agent and secret.
void add_preset_commands(const Subcommand& root, const CommandLine& invocation);
// The flags that mean the same for a task and for an agent.
void add_preset_flags(const Subcommand& command, TaskFlags& flags);
void add_usage_command(const Subcommand& root);
void add_price_commands(const Subcommand& root);
void add_audit_command(const Subcommand& root);
void add_egress_commands(const Subcommand& root);
// worker invite, invitations, withdraw and revoke.
void add_enrolment_commands(const Subcommand& group);
void add_peer_commands(const Subcommand& root);
// company, token and worker.
void add_access_commands(const Subcommand& root);

struct CommonFlags {
  std::optional<std::string> company;
  bool json = false;

  void add_company(const Subcommand& command) {
    command.option("--company", "NAME", company, "Act for this company, not the profile's");
  }
  void add_json(const Subcommand& command) { command.flag("--json", json, "Print JSON"); }
  void add_common(const Subcommand& command) {
    add_company(command);
    add_json(command);
  }
};

}  // namespace trimus::cli
