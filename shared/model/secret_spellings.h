#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trimus {

struct Spelling {
  std::string text;
  bool is_base64 = false;
  // Innocent text may well hold it: it is a common word, or a routine part of the value such as a PEM header.
  bool is_ordinary = false;
};

// Whether so many letters and digits in a row mix the two, as generated tokens do and words do not.
bool has_random_word(std::string_view text, std::size_t shortest);

// The texts that give a value away: itself, each of its lines, its strings if it is JSON, its content if it
// is base64, and a password or signature within it; as they are, within a shell's quotes, and in base64. Any
// character of these may be escaped as well, which secret_escapes.h reads.
std::vector<Spelling> spellings_of(std::string_view value);

}  // namespace trimus
