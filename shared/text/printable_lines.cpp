#include "shared/text/printable_lines.h"

#include <utility>

#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus {

std::string printable_lines(std::string_view text) {
  std::string result;
  for (std::size_t end = 0; (end = text.find_first_of("\t\n")) != text.npos; text.remove_prefix(end + 1)) {
    std::string_view piece = text.substr(0, end);
    if (text[end] == '\n' && piece.ends_with('\r')) piece.remove_suffix(1);
    result += printable(piece);
    result += text[end];
  }
  return result + printable(text);
}

std::string PrintableLines::feed(std::string_view bytes) {
  held_ += bytes;
  // A CR may be half of a CRLF.
  const std::size_t ready = held_.size() - (held_.ends_with('\r') ? 1 : unfinished_tail(held_));
  std::string shown = printable_lines(std::string_view(held_).substr(0, ready));
  held_.erase(0, ready);
  return shown;
}

std::string PrintableLines::finish() { return printable_lines(std::exchange(held_, {})); }

}  // namespace trimus
