#include "worker/egress/first_line.h"

#include <algorithm>
#include <utility>

#include "shared/text/strings.h"
#include "worker/egress/http_check.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kKeptWordBytes = 32;
// More than the longest header that can name the dialled host.
constexpr std::size_t kKeptFieldBytes = 512;
constexpr std::string_view kVersionStart = "http/";

bool is_lenient_blank(char c) {
  static constexpr auto kIsBlank = [] {
    std::array<bool, 256> table{};
    for (const char blank : kLenientBlanks) table.at(static_cast<unsigned char>(blank)) = true;
    return table;
  }();
  return kIsBlank.at(static_cast<unsigned char>(c));
}

bool is_usual_method(std::string_view word) {
  constexpr std::array<std::string_view, 7> kMethods{"GET",   "HEAD",   "POST",   "PUT",
                                                     "PATCH", "DELETE", "OPTIONS"};
  return std::ranges::count(kMethods, word) > 0;
}

}  // namespace

void FirstLine::feed(std::string_view bytes) {
  for (const char c : bytes) {
    if (is_lenient_blank(c)) {
      in_word_ = false;
      saw_odd_blank_ = saw_odd_blank_ || c != ' ';
      continue;
    }
    if (!std::exchange(in_word_, true)) {
      ++words_;
      last_word_.clear();
      odd_blank_parts_words_ = saw_odd_blank_;
    }
    if (last_word_.size() == kKeptWordBytes) continue;
    last_word_ += c;
    if (words_ <= first_words_.size()) first_words_.at(words_ - 1) += c;
    if (c == '/' && words_ > 1 && to_lower(last_word_) == kVersionStart) {
      has_version_ = true;
      version_is_third_ = version_is_third_ || words_ == 3;
    }
  }
}

FirstLine::Verdict FirstLine::verdict() const {
  const std::string& method = first_words_[0];
  const std::string target = to_lower(first_words_[1]);
  const std::size_t scheme_end = target.find("://");
  const bool is_url = scheme_end != std::string::npos && is_http_token(target.substr(0, scheme_end));
  const bool is_path = target.starts_with('/') || target == "*";

  if (version_is_third_ && words_ == 3) return Verdict::request;
  if (has_version_ && (is_path || is_url || to_lower(method) == "connect")) return Verdict::request;
  // HTTP/0.9 has no version. Its methods are in capitals, unlike memcached's.
  if (is_usual_method(method) && (target.starts_with("http://") || target.starts_with("https://")))
    return Verdict::request;

  const bool ends_in_version = to_lower(last_word_).starts_with(kVersionStart);
  if (has_version_ && (ends_in_version || version_is_third_ || odd_blank_parts_words_))
    return Verdict::doubtful;
  return is_path && is_usual_method(method) ? Verdict::doubtful : Verdict::other;
}

void DoubtfulHead::feed(std::string_view& bytes, std::string& passed) {
  while (!bytes.empty() && !is_done_) {
    const std::string_view piece = take_line(bytes);
    for (const char c : piece) {
      // Some servers end a header at a bare CR.
      if (c == '\r' || c == '\n') {
        check_field(to_lower(std::exchange(field_, {})));
        continue;
      }
      line_is_empty_ = false;
      if (!is_lenient_blank(c) && field_.size() < kKeptFieldBytes) field_ += c;
    }
    if (piece.back() == '\n') is_done_ = std::exchange(line_is_empty_, true);
    passed += piece;
  }
}

void DoubtfulHead::check_field(std::string_view field) const {
  constexpr std::string_view kHost = "host:";
  if (field.starts_with(kHost)) check_(without_port(field.substr(kHost.size())));
  if (field.starts_with("content-length:") || field.starts_with("transfer-encoding:"))
    throw UnreadableRequest("a body follows a line that is not METHOD TARGET HTTP/1.x");
}

}  // namespace trimus::worker
