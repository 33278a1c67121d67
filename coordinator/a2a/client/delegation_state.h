#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trimus::coordinator {

// Stands for some text without holding it. It is FNV-1a, which can be extended; a peer that forges a
// collision only hides its own words.
struct TextMark {
  std::uint64_t size = 0;
  std::uint64_t hash = 0xcbf29ce484222325;

  TextMark& add(std::string_view text);
  static TextMark of(std::string_view text) { return TextMark().add(text); }
  bool operator==(const TextMark&) const = default;
};

// What the log already has of another agent's task. Keys are hashes of the peer's ids.
struct LoggedProgress {
  std::vector<std::uint64_t> messages;          // The latest few, oldest first.
  std::map<std::uint64_t, TextMark> artifacts;  // How much of each one's text.
  std::uint64_t open_line = 0;                  // The artifact whose last line is unfinished, if any.
};

// What a run saves, so that a later process or a reply can go on from it.
struct DelegationState {
  bool sent = false;      // Saved before the message leaves: the peer may have it.
  bool accepted = false;  // The peer has it.
  std::string task_id;
  std::string context_id;
  bool asks = false;  // The task waits for an answer.

  // A write to the log is saved before it is made, along with the size of the log that it starts from. So the
  // log's size tells a later process how far this one got.
  std::uint64_t log_size = 0;

  // With a Trimus peer: the turn whose log is being copied, and the offset in it that matches `log_size`.
  std::string turn;
  std::uint64_t turn_offset = 0;

  // With another agent.
  LoggedProgress logged;
  std::optional<LoggedProgress> being_logged;  // It replaces `logged` once the log is past `log_size`.
  std::string question_time;                   // These two know the last question again.
  std::uint64_t question_mark = 0;

  // Empty text gives the state before anything was done. Throws InvalidInput.
  static DelegationState parse(const std::string& text);
  std::string str() const;
};

}  // namespace trimus::coordinator
