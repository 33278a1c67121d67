#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "worker/egress/stream_check.h"

// Whether a server, even a lenient one, could take a line of text for an HTTP request. Nothing here does I/O,
// and nothing keeps more than the start of a word or line.
namespace trimus::worker {

// Some servers split a request line at any of these, which are the spaces of Latin-1.
inline constexpr std::string_view kLenientBlanks = " \t\r\n\v\f\x1c\x1d\x1e\x1f\x85\xa0";

// A line that starts with a word that could be a method.
class FirstLine {
 public:
  enum class Verdict {
    request,   // It has to pass as HTTP, or not at all.
    doubtful,  // It is no request, yet a server might read headers after it.
    other,
  };

  void feed(std::string_view bytes);
  Verdict verdict() const;
  // Whether a word after the first starts as HTTP's version does.
  bool has_version() const { return has_version_; }

 private:
  std::size_t words_ = 0;
  std::array<std::string, 2> first_words_;
  std::string last_word_;
  bool in_word_ = false;
  bool has_version_ = false;
  bool version_is_third_ = false;
  bool saw_odd_blank_ = false;
  bool odd_blank_parts_words_ = false;
};

// The lines after a doubtful one, up to an empty line. They pass as they are, unless one names another host
// or announces a body, which could hide a request.
class DoubtfulHead {
 public:
  explicit DoubtfulHead(HostCheck check) : check_(std::move(check)) {}

  // Consumes `bytes` until they run out or `is_done`, and appends to `passed` what may go to the server.
  void feed(std::string_view& bytes, std::string& passed);
  bool is_done() const { return is_done_; }

 private:
  void check_field(std::string_view field) const;

  HostCheck check_;
  std::string field_;  // Without blanks.
  bool line_is_empty_ = true;
  bool is_done_ = false;
};

}  // namespace trimus::worker
