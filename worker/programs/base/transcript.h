#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "worker/run/run_log.h"

namespace trimus::worker {

// Cuts a stream into lines, in bounded memory.
class LineBuffer {
 public:
  // A line that is too long comes in several pieces, of which none is `whole`. The last ends in a newline.
  using Take = std::function<void(std::string_view line, bool whole)>;

  explicit LineBuffer(std::size_t longest) : longest_(longest) {}

  void feed(std::string_view bytes, const Take& take);
  // Gives a last line the newline that it lacks.
  void finish(const Take& take);

 private:
  std::size_t longest_;
  std::string line_;
  bool overflowed_ = false;
};

// An agent's work as a person reads it. Text is redacted before it is shortened or escaped, since either
// could leave a secret unrecognisable.
class Transcript {
 public:
  explicit Transcript(RunLog& log) : log_(log) {}

  void say(std::string_view text);
  void tool_call(std::string_view tool, std::string_view detail);
  void tool_result(std::string_view text);
  void warn(std::string_view text);
  // For a list or a message.
  std::string one_line(std::string_view text) const;

 private:
  std::string excerpt(std::string_view text, std::string_view indent) const;

  RunLog& log_;
};

}  // namespace trimus::worker
