#include "shared/model/secret_escapes.h"

#include <charconv>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus {
namespace {

// Each layer of quoting doubles them, and this allows three: a shell's, a tool's JSON and an agent's.
constexpr std::size_t kMostBackslashes = 8;
constexpr std::size_t kLongestEntity = 10;
// As in `&amp;quot;` and `%2522`.
constexpr int kMostLayers = 3;

constexpr std::string_view kAsciiEntityNames =
    "amp lt gt quot apos Tab NewLine excl num dollar percnt lpar rpar ast plus comma period sol colon "
    "semi equals quest commat lbrack bsol rsqb rbrack lsqb Hat lowbar grave lbrace lcub vert verbar rcub "
    "rbrace";
constexpr std::string_view kAsciiEntities = "&<>\"'\t\n!#$%()*+,./:;=?@[\\]][^_`{{||}}";
// From U+00A0 on.
constexpr std::string_view kLatinEntityNames =
    "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg plusmn sup2 "
    "sup3 acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave Aacute Acirc "
    "Atilde Auml Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml ETH Ntilde Ograve "
    "Oacute Ocirc Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml Yacute THORN szlig agrave aacute "
    "acirc atilde auml aring aelig ccedil egrave eacute ecirc euml igrave iacute icirc iuml eth ntilde "
    "ograve oacute ocirc otilde ouml divide oslash ugrave uacute ucirc uuml yacute thorn yuml";

std::optional<std::uint32_t> named_entity(std::string_view name) {
  static const auto entities = [] {
    std::map<std::string, std::uint32_t, std::less<>> table;
    for (std::size_t index = 0; const std::string& each : split(kAsciiEntityNames, ' '))
      table[each] = static_cast<unsigned char>(kAsciiEntities[index++]);
    for (std::uint32_t code = 0xA0; const std::string& each : split(kLatinEntityNames, ' '))
      table[each] = code++;
    return table;
  }();
  const auto found = entities.find(name);
  return found == entities.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::uint32_t> number_in(std::string_view digits, int base) {
  std::uint32_t number = 0;
  const auto [end, error] =
      std::from_chars(std::to_address(digits.begin()), std::to_address(digits.end()), number, base);
  return error == std::errc() && end == std::to_address(digits.end()) ? std::optional(number) : std::nullopt;
}

// Each `at` is an offset in the text, just past what has been recognised so far.
class EscapeReader {
 public:
  explicit EscapeReader(std::string_view text) : text_(text) {}

  Escapes read() && {
    if (peek(0) == '\\') read_backslashes();
    if (peek(0) == '+') add_byte(1, ' ');
    read_within(1, peek(0));
    return std::move(found_);
  }

 private:
  // NUL past the end, which is part of no escape.
  char peek(std::size_t at) {
    if (at < text_.size()) return text_[at];
    found_.is_cut_short = true;
    return '\0';
  }

  std::optional<std::uint32_t> read_digits(std::size_t at, std::size_t count, int base) {
    for (std::size_t i = 0; i < count; ++i) {
      if (may_be_escaped(peek(at + i))) return std::nullopt;
    }
    return number_in(text_.substr(at, count), base);
  }

  // The letters and digits that lead up to `close`, if they do.
  std::string_view read_word(std::size_t at, char close) {
    std::size_t end = at;
    while (end - at < kLongestEntity && !may_be_escaped(peek(end))) ++end;
    return peek(end) == close ? text_.substr(at, end - at) : std::string_view();
  }

  void add_byte(std::size_t end, std::uint32_t byte) {
    const auto c = static_cast<char>(byte);
    if (!may_be_escaped(c)) return;
    found_.readings.push_back({end, {c}});
    read_within(end, c);
  }

  void add_character(std::size_t end, std::optional<std::uint32_t> code) {
    if (!code || *code > 0x10FFFF) return;
    if (*code < 0x80) return add_byte(end, *code);
    found_.readings.push_back({end, to_utf8(*code)});
  }

  // The character `start`, perhaps escaped itself, may begin an escape.
  void read_within(std::size_t at, char start) {
    if ((start != '%' && start != '&') || layers_ == kMostLayers) return;
    ++layers_;
    if (start == '&') {
      read_entity(at);
    } else if (const auto byte = read_digits(at, 2, 16)) {
      add_byte(at + 2, *byte);
    }
    --layers_;
  }

  void read_entity(std::size_t at) {
    const bool is_number = peek(at) == '#';
    if (is_number) ++at;
    const std::string_view word = read_word(at, ';');
    if (word.empty()) return;
    const std::size_t end = at + word.size() + 1;
    if (!is_number) return add_character(end, named_entity(word));
    const bool is_hex = word.front() == 'x' || word.front() == 'X';
    add_character(end, is_hex ? number_in(word.substr(1), 16) : number_in(word, 10));
  }

  void read_backslashes() {
    std::size_t count = 1;
    while (count < kMostBackslashes && peek(count) == '\\') ++count;
    for (std::size_t length = 2; length <= count; length *= 2) add_byte(length, '\\');

    constexpr std::string_view kLetters = "abeEfnrtv";
    constexpr std::string_view kControls = "\a\b\033\033\f\n\r\t\v";
    const char c = peek(count);
    if (const std::size_t letter = kLetters.find(c); letter != kLetters.npos) {
      add_byte(count + 1, static_cast<unsigned char>(kControls[letter]));
    } else if (c == 'x' || c == 'u' || c == 'U') {
      read_hex(count, c);
    } else if (c != '\0' && c != '\\' && may_be_escaped(c)) {
      add_byte(count + 1, static_cast<unsigned char>(c));
    } else if (const auto byte = read_digits(count, 3, 8); byte && *byte <= 0xFF) {
      add_byte(count + 3, *byte);
    }
  }

  void read_hex(std::size_t backslashes, char letter) {
    const std::size_t at = backslashes + 1;
    if (peek(at) == '{') {
      const std::string_view digits = read_word(at + 1, '}');
      return add_character(at + digits.size() + 2, number_in(digits, 16));
    }
    const std::size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
    const auto code = read_digits(at, digits, 16);
    if (!code) return;
    const std::size_t end = at + digits;
    // It is a byte to a shell, and a character to Python.
    if (letter == 'x' && *code >= 0x80) add_byte(end, *code);
    if (*code < 0xD800 || *code >= 0xDC00) return add_character(end, code);
    // The other half of the surrogate pair is escaped alike.
    for (std::size_t i = 0; i < at; ++i) {
      if (peek(end + i) != text_[i]) return;
    }
    if (const auto low = read_digits(end + at, 4, 16); low && *low >= 0xDC00)
      add_character(end + at + 4, 0x10000 + ((*code - 0xD800) << 10U) + (*low - 0xDC00));
  }

  std::string_view text_;
  Escapes found_;
  int layers_ = 0;
};

}  // namespace

Escapes escapes_at_start_of(std::string_view text) { return EscapeReader(text).read(); }

}  // namespace trimus
