#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "shared/model/task_spec.h"
#include "worker/broker/broker.h"
#include "worker/programs/base/invocation.h"
#include "worker/programs/base/transcript.h"

namespace trimus::worker {

// What remains of a task's wishes once the host's guardrails have been applied.
struct Vetted {
  bool bypass = false;                 // The CLI asks for no permission, and confines nothing itself.
  std::optional<std::string> mode;     // Otherwise the permission or sandbox mode that the task chose.
  bool may_preapprove = true;          // Whether `allowed_tools` grants as well as restricts.
  bool grants_permissions = false;     // The mode or an argument may approve a tool in advance.
  std::vector<std::string> arguments;  // Each is `--flag` or `--flag=value`, so none can swallow the next.
  std::set<std::string> dropped_variables;
  std::vector<std::string> notices;  // What was dropped, for the submitter.
};

// How a CLI reaches its provider through the broker.
struct BrokerAccess {
  std::string url;
  std::string placeholder_key;
  Credential::Kind kind = Credential::Kind::api_key;
};

// All that a CLI is told about one turn of a conversation.
struct CliTurn {
  const AgentOptions& options;
  const Vetted& vetted;
  std::optional<BrokerAccess> broker;  // Unset, it uses the host's login.
  std::optional<std::string> session;  // To resume.
  // A new directory for this turn, as the worker and as the run see it.
  std::filesystem::path state_on_host;
  std::filesystem::path state;
  std::filesystem::path project_on_host;  // Empty without a workspace. Its content is hostile.

  // Puts a file in the state directory, and returns its path as the run sees it.
  std::filesystem::path add_file(const char* name, std::string_view content) const;
};

// What a CLI's events have said so far. The agent can forge them, so nothing here is trusted with more than
// that run's own result.
struct CliSummary {
  std::optional<std::string> session;
  std::optional<std::string> text;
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

// How one agent CLI is started, and what its output means. It has no state, so any thread may call it.
class Dialect {
 public:
  virtual ~Dialect() = default;

  // The directory, within the CLI's state, that holds what a reply needs.
  virtual std::string_view sessions_directory() const = 0;
  // How its first line starts. What comes before is the output of `setup`.
  virtual std::string_view first_event() const = 0;
  // The key with which its first event names the session.
  virtual std::string_view session_key() const = 0;
  // Whether the end of its stderr says that the session to resume is gone.
  virtual bool has_lost_session(std::string_view /*errors*/) const { return false; }
  virtual bool has_login(const Environment& worker) const = 0;

  // Refuses an option that it cannot honour.
  virtual void check(const AgentOptions& options, const Vetted& vetted, bool has_broker) const = 0;
  // Tells the broker which models the run may ask, and what a turn is. `variables` are the CLI's.
  virtual void set_limits(const AgentOptions& options, const Vetted& vetted, const Environment& variables,
                          BrokerRequest& broker) const = 0;
  // `invocation.command` holds the program so far.
  virtual void invoke(const CliTurn& turn, Invocation& invocation, RunLog& log) const = 0;
  // Throws InvalidInput for an event of an unexpected shape.
  virtual void read(const Field& event, Transcript& transcript, CliSummary& report) const = 0;
  // After a turn that ended well: the tools with which it tried to edit, if every such attempt was denied.
  // `is_unchanged` says that the workspace is known to be as it was.
  virtual std::vector<std::string> denied_edits(const CliTurn& turn, const CliSummary& report,
                                                bool is_unchanged, const Environment& worker) const = 0;
  // What a task can set so that the CLI may edit, or to say that it is meant not to.
  virtual std::string_view how_to_allow_edits() const = 0;
};

// Refuses the run for one key of its adapter_config.
[[noreturn]] void refuse_setting(std::string_view key, std::string_view why);

// Empty unless the key holds a string.
std::string text_at(const Field& object, std::string_view key);
// 0 if the key is absent.
std::uint64_t tokens_at(const Field& object, std::string_view key);
// The word for a provider's refusal, by its HTTP status.
const char* reason_for_status(int status);

}  // namespace trimus::worker
