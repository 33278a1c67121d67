#include "shared/model/secret_spellings.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <nlohmann/json.hpp>
#include <set>

#include "shared/invalid_input.h"
#include "shared/model/secret_patterns.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

using Spellings = std::vector<Spelling>;

// A shorter value turns up in large files by chance.
constexpr std::size_t kShortestDistinctive = 6;
// A part of this length is unlikely to be a mere setting.
constexpr std::size_t kLongPart = 16;

// Settings, which people often store among their secrets.
constexpr std::array kCommonValues{"127.0.0.1",  "default",   "development", "disabled", "enabled",
                                   "example",    "localhost", "master",      "password", "postgres",
                                   "production", "staging",   "testing"};
constexpr std::array kCredentialWords{"auth", "credential", "key", "pass", "pin", "pw", "secret", "token"};
// Endings of the names of JSON fields that say what a credential is for.
constexpr std::array kDescriptiveEndings{"domain", "email", "host", "id", "name",
                                         "region", "type",  "uri",  "url"};

bool is_common_value(std::string_view value) {
  return value.size() < kShortestDistinctive || std::ranges::count(kCommonValues, to_lower(value)) > 0;
}

// Whether so many letters and digits in a row mix the two, as generated tokens do and words do not.
bool has_random_word(std::string_view text, std::size_t shortest) {
  std::size_t letters = 0;
  std::size_t digits = 0;
  for (const char c : text) {
    if (std::isalpha(static_cast<unsigned char>(c)) != 0) {
      ++letters;
    } else if (std::isdigit(static_cast<unsigned char>(c)) != 0) {
      ++digits;
    } else {
      letters = digits = 0;
    }
    if (letters > 0 && digits > 0 && letters + digits >= shortest) return true;
  }
  return false;
}

// For a line of a value, or a string of a JSON value with the name of its field.
bool is_routine_part(std::string_view part, std::string_view field = {}) {
  if (is_common_value(part) || (part.starts_with("-----") && part.ends_with("-----"))) return true;
  const bool is_private_url = part.find("://") != part.npos && part.find_first_of("@?") != part.npos;
  if (is_private_url || has_random_word(part, kLongPart)) return false;
  const std::string label = to_lower(field.empty() ? part : field);
  const auto ends_label = [&](const char* ending) { return label.ends_with(ending); };
  if (!field.empty() && std::ranges::any_of(kDescriptiveEndings, ends_label)) return true;
  const auto is_in_label = [&](const char* word) { return label.find(word) != label.npos; };
  return part.size() < kLongPart && !has_random_word(part, kLongPart / 2) &&
         std::ranges::none_of(kCredentialWords, is_in_label);
}

std::string replaced(std::string_view text, char character, std::string_view with) {
  return join(split(text, character), with);
}

// Puts each run of the bytes that `is_special` picks between `open` and `close`.
std::string with_runs_enclosed(std::string_view text, bool (*is_special)(char), std::string_view open,
                               std::string_view close) {
  std::string result;
  bool is_open = false;
  for (const char c : text) {
    if (is_special(c) != is_open) result += is_open ? close : open;
    is_open = is_special(c);
    result += c;
  }
  return result;
}

// Single quotes know no escapes, so a shell closes them around what they cannot hold.
void add_quoted(Spellings& spellings, std::string_view text, bool is_ordinary) {
  const auto is_quote = [](char c) { return c == '\''; };
  const auto is_control = [](char c) { return std::iscntrl(static_cast<unsigned char>(c)) != 0; };
  const auto is_unprintable = [](char c) { return c < ' ' || c > '~'; };
  std::set<std::string> forms{std::string(text)};
  // What tools do with a quote at either end varies still more, and the rest is what matters.
  text.remove_prefix(std::min(text.find_first_not_of('\''), text.size()));
  text.remove_suffix(text.size() - (text.find_last_not_of('\'') + 1));
  const std::string for_bash = replaced(text, '\'', R"('\'')");
  if (text.size() >= kShortestDistinctive || text.find('\'') != text.npos) {
    forms.insert({for_bash, replaced(text, '\'', R"('"'"')"),            // Python's shlex.
                  with_runs_enclosed(text, is_quote, R"('")", R"("')"),  // dash and BusyBox.
                  with_runs_enclosed(text, is_quote, "'", "'"),          // zsh, which escapes each.
                  replaced(text, '\'', "''"),                            // SQL, YAML and PowerShell.
                  replaced(text, '"', R"("")")});                        // CSV.
    // GNU coreutils, in the C locale and in UTF-8. Lines are looked for one by one anyway.
    if (text.find('\n') == text.npos) {
      forms.insert({with_runs_enclosed(for_bash, is_unprintable, "'$'", "''"),
                    with_runs_enclosed(for_bash, is_control, "'$'", "''")});
    }
  }
  for (const std::string& form : forms) spellings.push_back({.text = form, .is_ordinary = is_ordinary});
}

void add_base64(Spellings& spellings, std::string_view value, bool is_ordinary) {
  // By itself, from `printf` or `echo`.
  std::set<std::string> forms{to_base64(value), to_base64(std::string(value) + "\n")};
  // Within a longer text, as in `user:value`, it falls on one of three alignments. The characters at each
  // end also depend on its neighbours.
  const std::string_view bare = trim(value);
  for (std::size_t before = 0; before < 3; ++before) {
    const std::size_t first = (before * 8 + 5) / 6;
    const std::size_t end = (before + bare.size()) * 8 / 6;
    const std::string own = to_base64(std::string(before, '\0').append(bare)).substr(first, end - first);
    forms.insert({own, replaced(replaced(own, '+', "-"), '/', "_")});
  }
  for (const std::string& form : forms) spellings.push_back({form, true, is_ordinary});
}

// Each with the name of the field that came last. The parser does not recurse, however deep the value.
std::set<std::pair<std::string, std::string>> strings_of_json(std::string_view text) {
  using Event = nlohmann::json::parse_event_t;
  std::set<std::pair<std::string, std::string>> strings;
  std::string field;
  const auto note = [&](int /*depth*/, Event event, nlohmann::json& item) {
    if (event == Event::key) field = item.get<std::string>();
    if (event == Event::value && item.is_string()) strings.emplace(field, item.get<std::string>());
    return true;
  };
  if (nlohmann::json::parse(text, note, /*allow_exceptions=*/false).is_discarded()) strings.clear();
  return strings;
}

// People store a key file in base64 to keep it on one line, and the run decodes it. Empty if it is no such
// text.
std::string text_in_base64(std::string_view value) {
  std::string digits(value);
  std::erase_if(digits, [](char c) { return c == '\r' || c == '\n'; });
  if (digits.size() < kLongPart || digits.size() % 4 != 0) return {};
  try {
    const std::string text = from_base64(digits);
    return is_utf8(text) ? text : "";
  } catch (const InvalidInput&) {
    return {};
  }
}

void add_value(Spellings& spellings, std::string_view value, bool is_ordinary) {
  const std::string_view bare = trim(value);
  if (bare.size() < SecretPatterns::kShortest) return;
  add_quoted(spellings, bare, is_ordinary);
  add_base64(spellings, value, is_ordinary);
  add_value(spellings, text_in_base64(bare), is_ordinary);
  const auto strings = strings_of_json(bare);
  for (const auto& [field, text] : strings) add_value(spellings, text, is_routine_part(trim(text), field));
  if (bare.find('\n') == bare.npos) return;
  for (const std::string& line : split(bare, '\n')) {
    // Of JSON, the strings have been judged with more to go by.
    add_quoted(spellings, trim(line), !strings.empty() || is_routine_part(trim(line)));
  }
}

}  // namespace

Spellings spellings_of(std::string_view value) {
  Spellings spellings;
  add_value(spellings, value, is_common_value(trim(value)));
  return spellings;
}

}  // namespace trimus
