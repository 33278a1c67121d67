#include "shared/text/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <bit>

namespace trimus {

Character first_character(std::string_view text) {
  // Most text is ASCII, and whole logs pass through here.
  if (!text.empty() && static_cast<unsigned char>(text.front()) < 0x80)
    return {static_cast<char32_t>(text.front()), 1};
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t length =
      ::utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return length > 0 ? Character{static_cast<char32_t>(code), static_cast<std::size_t>(length)} : Character{};
}

std::string to_utf8(char32_t code) {
  std::string bytes(4, '\0');
  bytes.resize(static_cast<std::size_t>(::utf8proc_encode_char(
      static_cast<utf8proc_int32_t>(code), reinterpret_cast<utf8proc_uint8_t*>(bytes.data()))));
  return bytes;
}

std::string_view utf8_prefix(std::string_view bytes) {
  std::string_view rest = bytes;
  while (const std::size_t length = first_character(rest).length) rest.remove_prefix(length);
  return bytes.substr(0, bytes.size() - rest.size());
}

std::string_view without_bom(std::string_view text) {
  constexpr std::string_view kBom = "\xEF\xBB\xBF";
  return text.starts_with(kBom) ? text.substr(kBom.size()) : text;
}

std::size_t count_characters(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, continues_character));
}

std::string_view whole_characters(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  return text.substr(0, max_bytes - unfinished_tail(text.substr(0, max_bytes)));
}

std::string shortened(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  return std::string(whole_characters(text, max_bytes)) + "...";
}

std::size_t unfinished_tail(std::string_view text) {
  for (std::size_t length = 1; length <= std::min<std::size_t>(3, text.size()); ++length) {
    const char byte = text[text.size() - length];
    if (continues_character(byte)) continue;
    const auto needed = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(byte)));
    return needed > length && needed <= 4 ? length : 0;
  }
  return 0;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const Character character = first_character(text);
    width += static_cast<std::size_t>(::utf8proc_charwidth(static_cast<utf8proc_int32_t>(character.code)));
    text.remove_prefix(std::max<std::size_t>(character.length, 1));
  }
  return width;
}

}  // namespace trimus
