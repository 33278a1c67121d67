#include "worker/host/join_line.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>
#include <vector>

#include "certs/trust.h"
#include "shared/json/document.h"
#include "shared/json/field.h"
#include "shared/json/json.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

using Words = std::vector<std::string>;

[[noreturn]] void refuse(const std::string& fault) {
  throw InvalidInput("the join line " + fault +
                     "; give the whole line that `trimus worker invite` prints: trimus-worker join URL "
                     "--fingerprint sha256:HEX --secret SECRET");
}

// No value can hold a space, a quote or a backslash, so a shell's rules come down to dropping those.
Words words_of(const std::string& text) {
  std::string kept;
  for (const std::string& line : split(text, '\n')) {
    // The second is the advice that `invite` prints on stderr.
    if (!trim(line).starts_with('#') && !trim(line).starts_with("trimus: ")) kept += line + ' ';
  }
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  for (auto at = kept.find(kNoBreakSpace); at != kept.npos; at = kept.find(kNoBreakSpace, at))
    kept.replace(at, kNoBreakSpace.size(), " ");
  std::erase_if(kept, [](char c) { return c == '\'' || c == '"' || c == '`' || c == '\\'; });
  Words words;
  std::istringstream stream(kept);
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

// The parsers would quote a wrong value, and that may be the secret, out of its place.
JoinLine from_values(const std::map<std::string, std::string>& values) {
  const auto take = [&](const std::string& key, auto parse) {
    if (!values.contains(key)) refuse("has no " + key);
    try {
      return parse(values.at(key));
    } catch (const InvalidInput&) {
      refuse("has a malformed " + key);
    }
  };
  return {.urls = take("URL", http::Urls::parse),
          .fingerprint = take("--fingerprint", certs::parse_fingerprint),
          .secret = take("--secret", [](const std::string& text) { return text; }),
          .name = values.contains("--name") ? values.at("--name") : "",
          .replace_enrolment = values.contains("--force")};
}

JoinLine from_words(Words words) {
  // What comes before the verb is the program's name, and perhaps a prompt or sudo.
  const auto flags =
      std::ranges::find_if(words, [](const std::string& word) { return word.starts_with("--"); });
  if (const auto verb = std::find(words.begin(), flags, "join"); verb != flags)
    words.erase(words.begin(), verb + 1);

  std::map<std::string, std::string> values;
  for (auto next = words.begin(); next != words.end(); ++next) {
    const bool is_flag = next->starts_with("--");
    const std::string key = is_flag ? next->substr(0, next->find('=')) : "URL";
    if (is_flag && key != "--fingerprint" && key != "--secret" && key != "--name" && key != "--force")
      refuse("has an unknown flag");
    std::string value = is_flag ? next->substr(std::min(key.size() + 1, next->size())) : *next;
    if (value.empty() && key != "--force") {
      ++next;
      if (next == words.end() || next->starts_with("--")) refuse("has no value after " + key);
      value = *next;
    }
    if (!values.emplace(key, value).second) refuse(is_flag ? "has " + key + " twice" : "has a stray word");
  }
  return from_values(values);
}

}  // namespace

JoinLine JoinLine::parse(std::string_view text) {
  const std::string plain = normalise_text(text);
  if (trim(plain).empty()) refuse("is empty");
  if (!trim(plain).starts_with('{')) return from_words(words_of(plain));

  const Json document = parse_leniently(plain);
  if (document.is_discarded()) refuse("is malformed JSON");
  const Field root(document);
  return from_values({{"URL", join(root.at("urls").words(), ",")},
                      {"--fingerprint", root.at("fingerprint").text()},
                      {"--secret", root.at("secret").text()}});
}

}  // namespace trimus::worker
