#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// All that Trimus knows of UTF-8. It reads no other encoding.
namespace trimus {

struct Character {
  char32_t code = 0;
  std::size_t length = 0;  // In bytes. 0 if the text does not start with well-formed UTF-8.
};

Character first_character(std::string_view text);
std::string to_utf8(char32_t code);

// The start of `bytes`, up to the first one that is not UTF-8.
std::string_view utf8_prefix(std::string_view bytes);
std::string_view without_bom(std::string_view text);

constexpr bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }
std::size_t count_characters(std::string_view text);
// The first `max_bytes` of the text, less a character that they would cut.
std::string_view whole_characters(std::string_view text, std::size_t max_bytes);
// The text itself if it fits. Otherwise those characters, and "...".
std::string shortened(std::string_view text, std::size_t max_bytes);
// How many bytes at the end of the text are only the start of a character.
std::size_t unfinished_tail(std::string_view text);

// The columns that the text takes on a terminal: two for a CJK character, none for a combining accent.
std::size_t display_width(std::string_view text);

}  // namespace trimus
