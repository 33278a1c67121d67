#include "coordinator/client/terminal_filter.h"

#include <utility>

#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus::cli {
namespace {

constexpr char kEscape = '\x1b';
// Room for two 24-bit colours and every attribute.
constexpr std::size_t kLongestParameters = 96;

bool is_one_of(char c, std::string_view characters) { return characters.find(c) != characters.npos; }

// A C1 control, in UTF-8 or as a bare byte, is short for ESC and a letter. Gives that letter, or 0.
char c1_letter(std::string_view character) {
  if (character.starts_with('\xC2')) character.remove_prefix(1);
  if (character.size() != 1) return 0;
  const auto code = static_cast<unsigned char>(character.front());
  return code <= 0x9F ? static_cast<char>(code - 0x40) : '\0';
}

// The allowlist. A private mark such as `?` or `>` makes another function of any of these, and is refused.
bool is_harmless(std::string_view parameters, char function) {
  if (parameters.size() > kLongestParameters ||
      parameters.find_first_not_of("0123456789;:") != parameters.npos)
    return false;
  // Colours, moving the cursor from where it is, and erasing within its line.
  if (is_one_of(function, "mABCDEFGK")) return true;
  // Erasing below the cursor, but not the screen or what has scrolled off it.
  if (function == 'J') return parameters.empty() || parameters == "0";
  // Saving and restoring the cursor.
  return is_one_of(function, "su") && parameters.empty();
}

}  // namespace

std::string TerminalFilter::feed(std::string_view bytes) {
  std::string shown;
  shown.reserve(bytes.size());
  for (const char byte : bytes) {
    if (!character_.empty() && !continues_character(byte)) take_character(shown);
    if (static_cast<unsigned char>(byte) < 0x80) {
      take_ascii(byte, shown);
      continue;
    }
    character_ += byte;
    if (unfinished_tail(character_) == 0) take_character(shown);
  }
  return shown;
}

std::string TerminalFilter::restore() { return std::exchange(is_coloured_, false) ? "\x1b[0m" : ""; }

std::string TerminalFilter::finish() {
  std::string shown;
  if (!character_.empty()) take_character(shown);
  state_ = State::text;
  return shown + restore();
}

void TerminalFilter::take_character(std::string& shown) {
  const std::string character = std::exchange(character_, {});
  if (const char letter = c1_letter(character); is_one_of(letter, "[]PX^_\\")) {
    take_after_escape(letter, shown);
  } else if (state_ != State::control_string) {
    state_ = State::text;
    shown += printable(character);
  }
}

void TerminalFilter::take_ascii(char c, std::string& shown) {
  if (c < ' ' || c == '\x7f') {
    // A line's end closes a string too, so that one which was left open cannot swallow the rest of a log.
    if (state_ == State::control_string && !is_one_of(c, "\x1b\a\n\x18\x1a")) return;
    const bool ends_string = state_ == State::control_string && c == '\a';
    if (is_one_of(c, "\a\b\t\n\r") && !ends_string) shown += c;
    state_ = c == kEscape ? State::escape : State::text;
    return;
  }
  switch (state_) {
    case State::text:
      shown += c;
      break;
    case State::escape:
      take_after_escape(c, shown);
      break;
    case State::intermediate:
      if (c >= '0') state_ = State::text;
      break;
    case State::control_sequence:
      take_in_control_sequence(c, shown);
      break;
    case State::control_string:
      break;
  }
}

void TerminalFilter::take_after_escape(char c, std::string& shown) {
  state_ = State::text;
  if (c == '[') {
    state_ = State::control_sequence;
    parameters_.clear();
  } else if (is_one_of(c, "]PX^_k")) {  // With `k`, screen and tmux take a title.
    state_ = State::control_string;
  } else if (c < '0') {
    state_ = State::intermediate;
  } else if (c == '7' || c == '8') {  // Saving and restoring the cursor, with its colours.
    shown += {kEscape, c};
    is_coloured_ = is_coloured_ || c == '8';
  }
}

void TerminalFilter::take_in_control_sequence(char c, std::string& shown) {
  if (c < '@') {
    if (parameters_.size() <= kLongestParameters) parameters_ += c;
    return;
  }
  state_ = State::text;
  if (!is_harmless(parameters_, c)) return;
  shown += "\x1b[" + parameters_ + c;
  if (c == 'm') is_coloured_ = parameters_.find_first_not_of('0') != parameters_.npos;
  if (c == 'u') is_coloured_ = true;
}

}  // namespace trimus::cli
