#include "worker/programs/conversation.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "worker/workspace/cache/trees.h"

namespace trimus::worker {
namespace {

constexpr int kVersion = 1;
constexpr const char* kNotesFile = "agent.json";

}  // namespace

Conversation Conversation::load(const fs::path& private_directory, const CliDescriptor& cli) {
  try {
    const Json document = parse_json(read_file(private_directory / kNotesFile));
    const Field notes(document);
    notes.at("version").integer(kVersion, kVersion);
    Conversation conversation{notes.at("session").text(),
                              RunResult::read(notes.at("totals")).usage.value_or(Usage())};
    if (!cli.is_session_id(conversation.session)) notes.at("session").fail("not a session's id");
    return conversation;
  } catch (const std::exception& error) {
    throw RunRefused(
        {reason::kConversationUnavailable,
         std::string("the worker cannot read its notes of this conversation, so start a new task: ") +
             error.what()});
  }
}

void Conversation::save(const fs::path& private_directory) const {
  replace_file(private_directory / kNotesFile, to_text({{"version", kVersion},
                                                        {"session", session},
                                                        {"totals", RunResult{.usage = totals}.to_json()}}));
}

Usage usage_since(const Usage& earlier, Usage totals) {
  for (const auto count :
       {&Usage::input_tokens, &Usage::output_tokens, &Usage::cache_read_tokens, &Usage::cache_write_tokens}) {
    totals.*count -= std::min(totals.*count, earlier.*count);
  }
  if (totals.cost_usd) totals.cost_usd = std::max(0.0, *totals.cost_usd - earlier.cost_usd.value_or(0));
  return totals;
}

fs::path renew_cli_state(const fs::path& parent, std::string_view sessions) {
  // A confined run is given `state` and never `parent`, so neither can have become a link.
  fs::path state = parent / "state";
  const fs::path spent = parent / ("spent-" + to_hex(random_bytes(8)));
  std::error_code ignored;
  fs::permissions(state, fs::perms::owner_all, ignored);
  fs::rename(state, spent, ignored);

  struct stat owner{};
  checked(::stat(parent.c_str(), &owner), "examine", parent.native());
  checked(::mkdir(state.c_str(), 0700), "make", state.native());
  checked(::lchown(state.c_str(), owner.st_uid, owner.st_gid), "hand over", state.native());
  // If this fails the CLI finds no session, and says so.
  fs::rename(spent / sessions, state / sessions, ignored);
  if (fs::exists(spent)) remove_tree(spent);
  return state;
}

}  // namespace trimus::worker
