#include "shared/tree/ignore_pattern.h"

#include <optional>

#include "shared/text/strings.h"
#include "shared/tree/ignore_rules.h"

namespace trimus {
namespace {

std::string_view without_line_end(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  std::size_t end = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '\\')
      ++at;
    else if (line[at] == ' ')
      continue;
    end = at + 1;
  }
  return line.substr(0, end);
}

// Where the `[` at `start` is closed, if it is.
std::size_t end_of_set(std::string_view pattern, std::size_t start) {
  const std::size_t first = start + (pattern.find_first_of("!^", start) == start + 1 ? 2 : 1);
  for (std::size_t at = first; at < pattern.size(); ++at) {
    if (pattern[at] == ']' && at > first) return at;
    if (pattern[at] == '\\') {
      ++at;
    } else if (pattern.substr(at).starts_with("[:")) {
      const std::size_t end = pattern.find(']', at);
      if (end != pattern.npos && end > at + 2 && pattern[end - 1] == ':') at = end;
    }
  }
  return pattern.npos;
}

// Cuts a pattern at its slashes. Nothing if a `[` is not closed, as git matches no file then.
std::optional<std::vector<std::string>> names_in(std::string_view pattern) {
  std::vector<std::string> names(1);
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const std::size_t start = at;
    if (pattern[at] == '[') at = end_of_set(pattern, at);
    if (at == pattern.npos) return std::nullopt;
    if (pattern[at] == '\\' && at + 1 < pattern.size()) ++at;
    if (pattern[at] == '/') {
      names.emplace_back();
    } else {
      names.back() += pattern.substr(start, at + 1 - start);
    }
  }
  for (std::string& name : names) {
    if (name.starts_with(kAnyNames) && name.find_first_not_of('*') == name.npos) name = kAnyNames;
  }
  return names;
}

std::optional<IgnorePattern> parse_line(std::string_view line) {
  if (line.starts_with('#')) return std::nullopt;
  IgnorePattern rule{.is_exception = line.starts_with('!')};
  if (rule.is_exception) line.remove_prefix(1);
  rule.is_for_directories = line.ends_with('/');
  if (rule.is_for_directories) line.remove_suffix(1);
  rule.is_anchored = line.find('/') != std::string_view::npos;
  if (line.starts_with('/')) line.remove_prefix(1);
  auto names = names_in(line);
  if (line.empty() || !names) return std::nullopt;
  rule.names = std::move(*names);
  // At the end it stands for all that is within a directory, and not for the directory.
  if (rule.is_anchored && rule.names.back() == kAnyNames) rule.names.emplace_back("*");
  return rule;
}

// The pattern that matches this name alone, but for a line end, which no line can hold.
std::string pattern_for(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    if (std::string_view("*?[\\ ").find(c) != std::string_view::npos) pattern += '\\';
    pattern += c == '\n' ? '?' : c;
  }
  return pattern;
}

}  // namespace

std::vector<IgnorePattern> IgnorePattern::parse_all(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<IgnorePattern> patterns;
  for (const std::string& line : split(text, '\n')) {
    if (auto pattern = parse_line(without_line_end(line))) patterns.push_back(std::move(*pattern));
  }
  return patterns;
}

std::string IgnorePattern::line() const {
  std::string text = std::string(is_exception ? "!" : "") + (is_anchored ? "/" : "") + join(names, "/");
  if (is_for_directories) text += '/';
  // One is taken for part of the line's end.
  return text + (text.ends_with('\r') ? "\r\n" : "\n");
}

std::string rules_as_written(std::string_view text) {
  std::string lines;
  for (const IgnorePattern& pattern : IgnorePattern::parse_all(text)) lines += pattern.line();
  return lines;
}

std::string rules_within(std::string_view name, std::string_view text) {
  std::string lines;
  std::string latest;
  // Each level would otherwise repeat what `**` leaves.
  const auto add = [&](const IgnorePattern& pattern) {
    if (std::string line = pattern.line(); line != latest) lines += latest = std::move(line);
  };
  for (IgnorePattern& pattern : IgnorePattern::parse_all(text)) {
    std::vector<std::string>& names = pattern.names;
    // `**` may take the name and stay, or take nothing.
    if (!pattern.is_anchored || names.front() == kAnyNames) add(pattern);
    if (!pattern.is_anchored) continue;
    while (names.front() == kAnyNames) names.erase(names.begin());
    if (names.size() == 1 || !matches_names({names.front()}, name)) continue;
    names.erase(names.begin());
    add(pattern);
  }
  return lines;
}

std::string rules_above(std::string_view directory, std::string_view text) {
  std::string lines;
  for (IgnorePattern& pattern : IgnorePattern::parse_all(text)) {
    if (!pattern.is_anchored) pattern.names.emplace(pattern.names.begin(), kAnyNames);
    pattern.names.front().insert(0, pattern_for(directory));
    pattern.is_anchored = true;
    lines += pattern.line();
  }
  return lines;
}

}  // namespace trimus
