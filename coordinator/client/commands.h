#pragma once

#include "coordinator/client/subcommand.h"

// The client's subcommands, a file for each family.
namespace trimus::cli {

Subcommand dev_command();
Subcommand login_command();
Subcommand console_command();
Subcommands run_commands();   // run, submit, reply and wait.
Subcommands task_commands();  // list, show, logs, cancel, retry and explain.
Subcommand apply_command();
Subcommands file_commands();     // patch and artifacts.
Subcommands storage_commands();  // delete, storage and upload.
Subcommands preset_commands();   // agent and secret.
Subcommand usage_command();
Subcommand price_command();
Subcommand audit_command();
Subcommand egress_command();
Subcommand peer_command();
Subcommands access_commands();  // company and token.
Subcommand worker_command();

inline const Option kJson{"--json", "Print JSON"};
inline const Option kCompany{"--company NAME", "Act for this company, not the profile's"};
inline const Option kOnlyCompany{"--company NAME", "Only this company's"};
inline const Option kTaskId{"ID", "The task's id, or its start"};
inline const Option kAttempt{"--attempt N", "That of this attempt (default: the latest)"};
inline const Option kRaw{"--raw", "Print an agent's events, not its readable output"};
inline const Option kExpires{"--expires DURATION", "How long it lasts (default: 1h; at most 7d)"};
inline const Option kAddedTags{"TAG...", "NAME, or KEY=VALUE in place of the key's earlier values"};
inline const Option kRemovedTags{"--remove TAG...", "Take back this tag, or every value of this key"};

// The flags that mean the same for a task and for an agent.
Options preset_options();
// For a token or an invitation: a request that holds --name and --expires.
Json credential_request(const Context& context);
// The argument ID. The complaint does not repeat what may be a secret, pasted by mistake.
std::string credential_id(const Context& context, const char* complaint);
// One of the quotas in a company's `storage`, as in "20 GiB (default)".
std::string describe_quota(const Json& storage, const char* key = "quota");
// A one-time link that signs in with the profile's token, as the API describes it.
Json request_console_link(Api& api);
// Makes the directory that `--out` names, if it names one, so that a mistake shows before the task has run.
std::optional<std::string> prepare_output(const Arguments& arguments);
// The directory that a task's `workspace.path` names, if it has one. Ask before the upload takes its place.
std::optional<fs::path> directory_to_send(const Json& request);
// So that `trimus apply` finds it from anywhere.
void remember_directory(const Json& task, const std::optional<fs::path>& sent);
// For an ended task: fetches its patch and artifacts into `out`, or, with none, says how to. Says how to
// apply its changes, to `sent` if that is known.
void bring_files_home(Api& api, const std::string& id, const std::optional<std::string>& out,
                      const std::optional<fs::path>& sent = {});

}  // namespace trimus::cli
