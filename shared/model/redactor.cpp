#include "shared/model/redactor.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "shared/model/secret_patterns.h"
#include "shared/model/secret_spellings.h"
#include "shared/text/strings.h"

namespace trimus {

static_assert(Redactor::kShortestValue == SecretPatterns::kShortest);

struct Redactor::Tables {
  SecretPatterns patterns;
  std::vector<std::string> lowercase_values;
};

Redactor::Redactor(const RunSecrets& secrets) {
  std::vector<NamedValue> all;
  for (const Environment* values : {&secrets.for_run, &secrets.for_worker}) {
    for (const auto& [name, value] : *values) all.push_back({name, value});
  }
  *this = of(all);
}

Redactor Redactor::of(const std::vector<NamedValue>& values) {
  std::vector<SecretPatterns::Secret> secrets;
  std::vector<std::string> lowercase_values;
  for (const auto& [name, value] : values) {
    if (trim(value).size() < kShortestValue) continue;
    secrets.push_back({name, spellings_of(value)});
    lowercase_values.push_back(to_lower(trim(value)));
    for (const Spelling& spelling : secrets.back().spellings) {
      if (!spelling.is_ordinary) lowercase_values.push_back(to_lower(spelling.text));
    }
  }
  Redactor redactor;
  if (!secrets.empty())
    redactor.tables_ =
        std::make_shared<const Tables>(Tables{SecretPatterns(secrets), std::move(lowercase_values)});
  return redactor;
}

Redactor Redactor::without_names() const {
  Redactor redactor = *this;
  redactor.names_secrets_ = false;
  return redactor;
}

std::string Redactor::redact(std::string_view text) const {
  RedactingStream stream(*this);
  const std::string start = stream.feed(text);
  return start + stream.finish();
}

namespace {

// Value by value, since a mark in the text could break its syntax.
Json redacted_json(const Redactor& redactor, const Json& value) {
  if (value.is_string()) return redactor.redact(value.get_ref<const std::string&>());
  if (value.is_number() || value.is_binary()) {  // The second is a number as it was written.
    const std::string digits = to_text(value);
    const std::string cleaned = redactor.redact(digits);
    return cleaned == digits ? value : Json(cleaned);
  }
  if (!value.is_structured()) return value;
  Json cleaned(value.type());
  for (const auto& item : value.items()) {
    if (value.is_array()) {
      cleaned.push_back(redacted_json(redactor, item.value()));
    } else {
      std::string key = redactor.redact(item.key());
      // Two keys can become the same, and neither may replace the other.
      if (key != item.key() && (cleaned.contains(key) || value.contains(key)))
        key += " " + std::to_string(cleaned.size() + 1);
      cleaned[key] = redacted_json(redactor, item.value());
    }
  }
  return cleaned;
}

// Any line may end in a character or two with which some base64 begins, and must not wait for the next line
// to be shown. So such a lead is never hidden.
std::size_t lead_of(std::string_view match) {
  return match.substr(0, SecretPatterns::kShortest - 1).rfind('\n') + 1;
}

}  // namespace

Outcome Redactor::redact(Outcome outcome) const {
  const auto clean = [this](std::string& text) { text = redact(text); };
  if (outcome.failure) clean(outcome.failure->message);
  if (auto& result = outcome.result) {
    if (result->text) clean(*result->text);
    if (result->question) clean(*result->question);
    if (result->data) result->data = to_text(redacted_json(*this, parse_json(*result->data)));
    if (result->usage) clean(result->usage->model);
    std::ranges::for_each(result->denied_tools, clean);
  }
  return outcome;
}

bool Redactor::appears_in_name(std::string_view name) const {
  if (!tables_) return false;
  const std::string lowercase = to_lower(name);
  return std::ranges::any_of(tables_->lowercase_values, [&](const std::string& value) {
    return lowercase.find(value) != std::string::npos;
  });
}

std::string RedactingStream::feed(std::string_view bytes) {
  if (!redactor_.tables_) return std::string(bytes);
  held_ += bytes;
  return release(true);
}

std::string RedactingStream::finish() { return redactor_.tables_ ? release(false) : std::string(); }

std::string RedactingStream::release(bool more_may_come) {
  const SecretPatterns& patterns = redactor_.tables_->patterns;
  const std::string_view text = held_;
  std::string shown;
  const auto show_up_to = [&](std::size_t end) {
    if (end > done_) shown += text.substr(done_, end - done_);
    done_ = std::max(done_, end);
  };
  std::size_t at = patterns.next_candidate(text, 0);
  for (; at < text.size(); at = patterns.next_candidate(text, at + 1)) {
    const SecretPatterns::Matches matches = patterns.at_start_of(text.substr(at));
    if (more_may_come && matches.is_undecided) break;
    if (matches.found.empty()) continue;
    const auto longest = std::ranges::max(matches.found, {}, &SecretPatterns::Match::length);
    if (const std::size_t start = at + lead_of(text.substr(at)); start >= hidden_) {
      show_up_to(start);
      shown +=
          redactor_.names_secrets_ ? "[redacted " + patterns.name_of(*longest.pattern) + "]" : "[redacted]";
    }
    done_ = hidden_ = std::max(hidden_, at + longest.length);
  }
  show_up_to(at + lead_of(text.substr(at)));
  done_ -= at;
  hidden_ -= std::min(hidden_, at);
  held_.erase(0, at);
  return shown;
}

}  // namespace trimus
