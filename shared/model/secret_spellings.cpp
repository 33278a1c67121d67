#include "shared/model/secret_spellings.h"
#include "shared/json/json.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <nlohmann/json.hpp>
#include <set>

#include "shared/base/invalid_input.h"
#include "shared/model/secret_patterns.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

using Spellings = std::vector<Spelling>;

// A shorter value turns up in large files by chance.
constexpr std::size_t kShortestDistinctive = 6;
// A routine part that is shorter than this is left alone even in a log, where "test" and "admin" abound.
constexpr std::size_t kShortestRoutinePart = 8;
// A part of this length is unlikely to be a mere setting.
constexpr std::size_t kLongPart = 16;

// Settings, which people often store among their secrets.
constexpr std::array kCommonValues{"127.0.0.1",  "default",   "development", "disabled", "enabled",
                                   "example",    "localhost", "master",      "password", "postgres",
                                   "production", "staging",   "testing"};
constexpr std::array kCredentialWords{"auth", "credential", "key", "pass", "pin", "pw", "secret", "token"};
// In a field's name these outweigh the endings below, as in `secret_id` and `webhook_url`.
constexpr std::array kOverridingWords{"hook", "secret"};
// Endings of the names of JSON fields that say what a credential is for.
constexpr std::array kDescriptiveEndings{"domain", "email", "host", "id", "name",
                                         "region", "type",  "uri",  "url"};

bool is_common_value(std::string_view value) {
  return value.size() < kShortestDistinctive || std::ranges::count(kCommonValues, to_lower(value)) > 0;
}

template <class Words>
bool holds_any(std::string_view label, const Words& words) {
  const std::string lowercase = to_lower(label);
  return std::ranges::any_of(words, [&](const char* word) { return lowercase.find(word) != lowercase.npos; });
}

// For a line of a value, or a string of a JSON value with the name of its field.
bool is_routine_part(std::string_view part, std::string_view field = {}) {
  if (is_common_value(part) || (part.starts_with("-----") && part.ends_with("-----"))) return true;
  const bool is_private_url = part.find("://") != part.npos && part.find_first_of("@?") != part.npos;
  if (is_private_url || has_random_word(part, kLongPart)) return false;
  const std::string label = to_lower(field.empty() ? part : field);
  const auto ends_label = [&](const char* ending) { return label.ends_with(ending); };
  if (!field.empty() && std::ranges::any_of(kDescriptiveEndings, ends_label))
    return !holds_any(field, kOverridingWords);
  return part.size() < kLongPart && !has_random_word(part, kLongPart / 2) &&
         !holds_any(label, kCredentialWords);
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

// How bash, Python's shlex, and dash or BusyBox write a text's single quotes within single quotes.
std::array<std::string, 3> in_shell_quotes(std::string_view text) {
  const auto is_quote = [](char c) { return c == '\''; };
  return {replaced(text, '\'', R"('\'')"), replaced(text, '\'', R"('"'"')"),
          with_runs_enclosed(text, is_quote, R"('")", R"("')")};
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
    for (const std::string& once : in_shell_quotes(text)) {
      forms.insert(once);
      // As `set -x` prints a line for `sh -c` or `ssh`.
      for (const std::string& twice : in_shell_quotes(once)) forms.insert(twice);
    }
    forms.insert({with_runs_enclosed(text, is_quote, "'", "'"),  // zsh, which escapes each.
                  replaced(text, '\'', "''"),                    // SQL, YAML and PowerShell.
                  replaced(text, '"', R"("")")});                // CSV.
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
  using Step = nlohmann::json::parse_event_t;
  std::set<std::pair<std::string, std::string>> strings;
  std::string field;
  const auto note = [&](int /*depth*/, Step event, nlohmann::json& item) {
    if (event == Step::key) field = item.get<std::string>();
    if (event == Step::value && item.is_string()) strings.emplace(field, item.get<std::string>());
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

void add_forms(Spellings& spellings, std::string_view value, bool is_ordinary) {
  const std::string_view bare = trim(value);
  if (bare.size() < SecretPatterns::kShortest) return;
  add_quoted(spellings, bare, is_ordinary);
  add_base64(spellings, value, is_ordinary);
  // As in a JSON document that is then put in base64.
  const std::string in_json = to_text(bare);
  if (in_json.size() > bare.size() + 2)
    add_base64(spellings, std::string_view(in_json).substr(1, in_json.size() - 2), is_ordinary);
}

// Empty unless the text is a URL with a login.
std::string_view password_in_url(std::string_view text) {
  const std::size_t scheme = text.find("://");
  if (scheme == text.npos) return {};
  text.remove_prefix(scheme + 3);
  text = text.substr(0, text.find('/'));
  const std::size_t colon = text.find(':');
  const std::size_t at = text.rfind('@');
  return at != text.npos && colon < at ? text.substr(colon + 1, at - colon - 1) : std::string_view();
}

// The credentials that a program picks out of an .env file, a connection string or a URL.
void add_settings(Spellings& spellings, std::string_view text) {
  for (const std::string& line : split(replaced(text, ';', "\n"), '\n')) {
    if (const std::string_view password = password_in_url(line); !is_common_value(password))
      add_forms(spellings, password, false);
    const std::size_t equals = line.find('=');
    if (equals == line.npos) continue;
    std::string_view value = trim(std::string_view(line).substr(equals + 1));
    if (value.size() > 1 && value.back() == value.front() && (value.back() == '"' || value.back() == '\''))
      value = value.substr(1, value.size() - 2);
    if (!is_routine_part(value, trim(std::string_view(line).substr(0, equals))))
      add_forms(spellings, value, false);
  }
}

// Empty unless the text is a JSON Web Token. Its other parts are shared by every token of its issuer.
std::string_view signature_of_jwt(std::string_view text) {
  const bool is_jwt = text.starts_with("eyJ") && std::ranges::count(text, '.') == 2;
  return is_jwt ? text.substr(text.rfind('.') + 1) : std::string_view();
}

void add_value(Spellings& spellings, std::string_view value, bool is_ordinary) {
  const std::string_view bare = trim(value);
  if (bare.size() < SecretPatterns::kShortest) return;
  // Where a part tells the value apart, the rest may be boilerplate that innocent files share.
  const std::string_view signature = signature_of_jwt(bare);
  bool has_telling_part = signature.size() >= kLongPart;
  if (has_telling_part) add_forms(spellings, signature, false);
  const auto strings = strings_of_json(bare);
  for (const auto& [field, text] : strings) {
    const bool is_routine = is_routine_part(trim(text), field);
    has_telling_part |= !is_routine;
    if (!is_routine || trim(text).size() >= kShortestRoutinePart || holds_any(field, kCredentialWords))
      add_value(spellings, text, is_routine);
  }
  add_forms(spellings, value, is_ordinary || has_telling_part);
  add_value(spellings, text_in_base64(bare), is_ordinary);
  if (strings.empty()) add_settings(spellings, bare);
  if (bare.find('\n') == bare.npos) return;
  for (const std::string& line : split(bare, '\n')) {
    // Of JSON, the strings have been judged with more to go by.
    add_quoted(spellings, trim(line), !strings.empty() || is_routine_part(trim(line)));
  }
}

}  // namespace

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

Spellings spellings_of(std::string_view value) {
  Spellings spellings;
  add_value(spellings, value, is_common_value(trim(value)));
  return spellings;
}

}  // namespace trimus
