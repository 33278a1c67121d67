#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shared/json/json.h"
#include "shared/os/environment.h"

namespace trimus::cli {

// The flags of `run` and `submit`, as typed.
struct TaskFlags {
  std::optional<std::string> file;
  std::optional<std::string> adapter;
  std::optional<std::string> image;
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_file;
  std::optional<std::string> timeout;
  std::optional<std::string> queue_timeout;
  std::optional<std::string> gpus;
  std::optional<std::string> priority;
  std::optional<std::string> max_attempts;
  std::optional<std::string> idempotency_key;
  std::optional<std::string> workspace;
  std::optional<std::string> git;
  std::optional<std::string> ref;
  std::optional<std::string> git_secret;
  std::vector<std::string> included;
  std::vector<std::string> artifacts;
  std::vector<std::string> tags;
  std::vector<std::string> volumes;
  std::vector<std::string> env;
  std::vector<std::string> settings;  // DOTTED.FIELD=VALUE
  std::vector<std::string> command;
  std::optional<std::string> agent;
  std::optional<std::string> model;
  std::vector<std::string> secrets;
  std::optional<std::string> peer;  // With it, `agent` names the peer's skill.
};

// The task to submit: the file, the flags over it, and `--set` over those. `--env NAME` takes its value from
// `environment`. Which fields exist is left to the coordinator, which may be newer than this client. Throws
// InvalidInput. A directory to upload is left as `workspace.path`.
Json build_task(const TaskFlags& flags, const Environment& environment);
// The same for an agent or a reply, which need no command. `base` stands in for a file that is not given.
Json apply_flags(const TaskFlags& flags, const Environment& environment, Json base);

}  // namespace trimus::cli
