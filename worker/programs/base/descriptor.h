#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "shared/clis/rules.h"
#include "shared/model/task_spec.h"
#include "worker/broker/broker.h"
#include "worker/isolation/isolation.h"
#include "worker/programs/base/transcript.h"

namespace trimus::worker {

// How a CLI reaches its provider through the broker.
struct BrokerAccess {
  std::string url;
  std::string placeholder_key;
  Credential::Kind kind = Credential::Kind::api_key;
  std::chrono::milliseconds longest_silence{0};  // The CLI must wait as long before it gives a request up.
};

// All that a CLI is told about one turn of a conversation.
struct CliTurn {
  const AgentOptions& options;
  const Vetted& vetted;
  std::vector<Picture> pictures;
  std::optional<BrokerAccess> broker;  // Unset, it uses the host's login.
  std::optional<std::string> session;  // To resume.
  // A new directory for this turn, as the worker and as the run see it.
  std::filesystem::path state_on_host;
  std::filesystem::path state;
  // The same for the workspace, whose content is hostile. `project_on_host` is empty if there is none.
  std::filesystem::path project_on_host;
  std::filesystem::path project;

  // Puts a file in the state directory, and returns its path as the run sees it.
  std::filesystem::path add_file(const std::filesystem::path& name, std::string_view content) const;
};

// What a CLI's events have said so far. The agent can forge them, so nothing here is trusted with more than
// that run's own result.
struct CliSummary {
  std::optional<std::string> session;
  std::optional<std::string> text;
  std::optional<std::string>
      data;  // The answer to a schema, as JSON, if an event has it apart from the text.
  std::string model;
  std::optional<Usage> usage;                     // Of this run.
  std::optional<Usage> totals;                    // Of the conversation, earlier turns included.
  std::optional<std::vector<std::string>> tools;  // Those that the model is offered, if the CLI says.
  std::vector<std::string> denied_tools;
  bool has_unlisted_denials = false;  // `denied_tools` was full, or a name was too long for it.
  // The calls that could have changed a file, by their ids until they end, and by how they ended.
  std::map<std::string, std::string> open_edits;
  std::set<std::string> edit_tools_that_ran;
  std::set<std::string> denied_edit_tools;
  bool may_have_lost_a_reply = false;  // Then the CLI's own count of tokens is too low.
  bool succeeded = false;
  std::optional<Failure> failure;

  void deny(const std::string& tool);
};

// The files of one installation. A confined run gets them at the same places relative to `root`.
struct CliFiles {
  std::filesystem::path root;
  std::vector<std::filesystem::path> helpers;  // Relative to `root`. Those that are absent are left out.
};

struct CliLayout {
  std::string_view npm_package;
  // Where the binary may lie in that package, or in the package for this platform.
  std::vector<std::filesystem::path> npm_binaries;
  CliFiles (*files)(const std::filesystem::path& program) = [](const std::filesystem::path& program) {
    return CliFiles{.root = program.parent_path()};
  };
};

// A descriptor's defaults. The second allows `model` and `allowed_models`, by their full names.
bool is_uuid(std::string_view text);
void allow_named_models(const AgentOptions& options, const Vetted& vetted, const Environment& variables,
                        BrokerRequest& broker);

// All that a worker knows of one agent CLI: how it is started, and what its output means.
// That output is one event on each line, a JSON object with a `type`. Any thread may call the functions.
struct CliDescriptor {
  const CliRules& rules;
  CliLayout layout;
  // The directory, within the CLI's state, that holds what a reply needs.
  std::string_view sessions_directory;
  // How its first line starts. What comes before is the output of `setup`.
  std::string_view first_event;
  // The key with which its first event names the session.
  std::string_view session_key;

  // `launch.command` holds the program so far. The prompt goes to its stdin.
  void (&invoke)(const CliTurn& turn, Launch& launch, std::string& prompt, RunLog& log);
  // Throws InvalidInput for an event of an unexpected shape.
  void (&read_event)(const Field& event, Transcript& transcript, CliSummary& report);

  // A CLI may leave the rest out.

  // Given a word that is no id to resume, a CLI may start afresh in silence, or take it for a flag.
  bool (*is_session_id)(std::string_view text) = is_uuid;
  // What its stderr says if the session to resume is gone.
  const char* lost_session_error = nullptr;
  // Whether the worker's user has a login of its own. Without this, every run needs a key.
  bool (*has_login)(const Environment& worker) = nullptr;
  // Refuses an option that it can honour only through a broker.
  void (*check_for_host_login)(const AgentOptions& options) = nullptr;
  // Tells the broker which models the run may ask, and what a turn is. `variables` are the CLI's.
  decltype(&allow_named_models) set_limits = allow_named_models;
  // After a turn that ended well: the tools with which it tried to edit, if every such attempt was denied.
  // `is_unchanged` says that the workspace is known to be as it was.
  std::vector<std::string> (*denied_edits)(const CliTurn& turn, const CliSummary& report, bool is_unchanged,
                                           const Environment& worker) = nullptr;
  // After a turn that ended well: the text that it gave as the answer to a JSON schema, if it did.
  std::optional<std::string> (*structured_answer)(const CliTurn& turn, const CliSummary& report) = nullptr;
  // What a task can set so that the CLI may edit, or to say that it is meant not to.
  std::string_view how_to_allow_edits;
};

// Refuses the run for one key of its adapter_config.
[[noreturn]] void refuse_setting(std::string_view key, std::string_view why);

// Empty unless the key holds a string.
std::string text_at(const Field& object, const char* key);
// 0 if the key is absent.
std::uint64_t tokens_at(const Field& object, std::string_view key);
// The word for a provider's refusal, by its HTTP status.
const char* reason_for_status(int status);

}  // namespace trimus::worker
