#include "worker/broker/request_redactor.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <set>

#include "shared/http/error.h"
#include "shared/model/distinctive_patterns.h"
#include "worker/broker/loose_json.h"
#include "worker/broker/request_check.h"

namespace trimus::worker {
namespace {

// What is signed, encrypted or binary, and the words that the API acts on. No tool's output goes there, and a
// mark would have the request refused. A field that is not known here is redacted.
bool must_stay(std::string_view type, std::string_view key, const Json& value) {
  static const std::set<std::string_view> types{"thinking", "redacted_thinking", "base64",
                                                "image_generation_call"};
  static const std::set<std::string_view> keys{
      "file_data", "model", "type",   "role",      "id",           "name",    "namespace", "tool_name",
      "status",    "phase", "effort", "verbosity", "service_tier", "include", "required",  "enum"};
  return types.contains(type) || keys.contains(key) || key.starts_with("encrypted_") ||
         key.ends_with("_id") ||
         (key.ends_with("_url") && value.is_string() &&
          value.get_ref<const std::string&>().starts_with("data:"));
}

// Goes through the parsed request in the order of its text. So it searches strings without their escapes, and
// still knows where each one is written.
class Rewrite {
 public:
  Rewrite(const SecretPatterns& patterns, std::string_view body) : patterns_(patterns), body_(body) {}

  std::optional<std::string> run(const Json& request) && {
    visit(request, false);
    if (result_.empty()) return std::nullopt;
    result_ += body_.substr(copied_);
    return std::move(result_);
  }

 private:
  // The depth is bounded by parse_json.
  void visit(const Json& value, bool stays) {
    if (value.is_string()) {
      const std::size_t opening = pass_string();
      if (!stays) redact(value.get_ref<const std::string&>(), opening + 1);
    } else if (value.is_array()) {
      for (const Json& item : value) visit(item, stays);
    } else if (value.is_object()) {
      const std::string type = text_of(value, "type");
      for (std::size_t left = value.size(); left > 0; --left) {
        const std::size_t opening = pass_string();
        const auto key = parse_json(body_.substr(opening, passed_ - opening)).get<std::string>();
        const Json& item = value.at(key);
        visit(item, must_stay(type, key, item));
      }
    }
  }

  // Moves past the body's next string, and returns the place of its opening quote.
  std::size_t pass_string() {
    const std::size_t opening = body_.find('"', passed_);
    for (passed_ = opening + 1; body_[passed_] != '"';) passed_ += body_[passed_] == '\\' ? 2U : 1U;
    ++passed_;
    return opening;
  }

  // `written` is where `text` starts in the body.
  void redact(std::string_view text, std::size_t written) {
    std::size_t done = 0;  // The place in `text` that `written` stands for.
    const auto advance_to = [&](std::size_t end) {
      while (done < end) {
        if (body_[written] == '\\') {
          const int bytes = std::max(1, std::countl_one(static_cast<unsigned char>(text[done])));
          // A character of four bytes is written as a surrogate pair.
          const std::size_t unicode_escape = bytes == 4 ? 12 : 6;
          written += body_[written + 1] == 'u' ? unicode_escape : 2;
          done += static_cast<std::size_t>(bytes);
        } else {
          ++written;
          ++done;
        }
      }
    };
    for (std::size_t at = patterns_.next_candidate(text, 0); at < text.size();
         at = patterns_.next_candidate(text, at + 1)) {
      const SecretPatterns::Matches matches = patterns_.at_start_of(text.substr(at));
      if (matches.found.empty()) continue;
      const auto longest = std::ranges::max(matches.found, {}, &SecretPatterns::Match::length);
      if (at >= done) {  // Matches that overlap share a mark.
        advance_to(at);
        result_ += body_.substr(copied_, written - copied_);
        result_ += "[redacted " + patterns_.name_of(*longest.pattern) + "]";
        if (result_.size() > kMaxBodyBytes)
          throw http::Error(413, "too_large", "the request is too large once its secrets are redacted");
      }
      advance_to(at + longest.length);
      copied_ = written;
    }
  }

  const SecretPatterns& patterns_;
  std::string_view body_;
  std::size_t passed_ = 0;
  std::size_t copied_ = 0;  // `result_` stands for so much of the body.
  std::string result_;
};

}  // namespace

RequestRedactor::RequestRedactor(const std::vector<NamedValue>& secrets)
    : patterns_(distinctive_patterns(secrets)) {}

std::optional<std::string> RequestRedactor::redact(const Json& request, std::string_view body) const {
  return Rewrite(patterns_, body).run(request);
}

}  // namespace trimus::worker
