#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "worker/programs/base/descriptor.h"

namespace trimus::worker {

// What the worker notes of a conversation between its turns, where no run can reach it.
struct Conversation {
  std::string session;  // The CLI's id for it.
  Usage totals;         // The CLI's latest count, which includes every turn.

  // Throws RunRefused, with conversation_unavailable, if there are no usable notes.
  static Conversation load(const std::filesystem::path& private_directory, const CliDescriptor& cli);
  void save(const std::filesystem::path& private_directory) const;
};

// What `totals` holds beyond `earlier`.
Usage usage_since(const Usage& earlier, Usage totals);

// Makes the CLI's state directory for a new turn, beneath `parent` and with its owner, and returns it. Only
// `sessions` is carried over, because a CLI may obey files there that no flag turns off.
std::filesystem::path renew_cli_state(const std::filesystem::path& parent, std::string_view sessions);

}  // namespace trimus::worker
