#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// The escapes of shells, JSON, C and its kin, URLs, HTML and XML. Tools differ in which characters they
// escape and how, and one's output is often quoted by another, so escapes are read where they stand and not
// foreseen.
namespace trimus {

inline constexpr std::string_view kEscapeStarts = "\\%&+";

// No ordinary tool escapes an ASCII letter or digit.
constexpr bool may_be_escaped(char c) {
  return (c < '0' || c > '9') && (c < 'A' || c > 'Z') && (c < 'a' || c > 'z');
}

struct Escapes {
  struct Reading {
    std::size_t length = 0;  // Of the escape.
    std::string bytes;       // One byte, or one character in UTF-8.
  };

  std::vector<Reading> readings;
  bool is_cut_short = false;  // More text could give more readings.
};

// Each way to take the start of `text` as an escape.
Escapes escapes_at_start_of(std::string_view text);

}  // namespace trimus
