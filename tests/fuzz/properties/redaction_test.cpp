// Secrets of any bytes, printed in the ways that programs print them, among other output.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/model/redactor.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/fuzz/properties/dice.h"

namespace trimus {
namespace {

using test::Dice;

// No line is too short to be looked for.
std::string any_secret(Dice& dice) {
  std::vector<std::string> lines(dice.one_in(4) ? 3 : 1);
  for (std::string& line : lines) {
    line = "k";
    for (std::size_t count = 6 + dice.below(dice.one_in(4) ? 150 : 20); count > 0; --count)
      line += dice.pick({"a", "Z", "7", "-", "_", "/", "+", "=", "\"", "\\", "<", "&", "%", "?", "\t", "'",
                         "$", "é", "😀"});
    line += "y";
  }
  return join(lines, "\n");
}

std::string in_json(const std::string& text, bool ascii_only) {
  const std::string quoted = Json(text).dump(-1, ' ', ascii_only);
  return quoted.substr(1, quoted.size() - 2);
}

std::string in_url(const std::string& text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    encoded +=
        std::isalnum(byte) != 0 || c == '-' || c == '_' ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

// No two tools agree on what to escape, or how.
std::string escaped_at_random(Dice& dice, const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    const unsigned byte = static_cast<unsigned char>(c);
    if (std::isalnum(static_cast<int>(byte)) != 0 || (byte < 0x80 && dice.one_in(3))) {
      escaped += c;
    } else if (byte >= 0x80 || dice.one_in(2)) {
      escaped += dice.pick(
          {fmt::format("\\{:03o}", byte), fmt::format("\\x{:02x}", byte), fmt::format("%{:02X}", byte)});
    } else {
      escaped += dice.pick({fmt::format("\\{}", c), fmt::format("&#{};", byte), fmt::format("&#x{:x};", byte),
                            fmt::format("\\u{:04x}", byte)});
    }
  }
  return escaped;
}

std::string any_spelling(Dice& dice, const std::string& secret) {
  const std::vector<std::string> lines = split(secret, '\n');
  return dice.pick({secret, dice.among(lines), in_json(secret, false), in_json(secret, true),
                    in_json(in_json(secret, false), false), in_url(secret), to_base64(secret),
                    to_base64(secret + "\n"), escaped_at_random(dice, secret),
                    in_json(join(split(secret, '\''), R"('\'')"), true)});
}

// It shares no byte with any spelling.
std::string any_other_output(Dice& dice) {
  std::string text;
  for (std::size_t count = 1 + dice.below(8); count > 0; --count)
    text += dice.pick({' ', ';', '\0', '\xFF', '|'});
  return text;
}

std::string streamed(Dice& dice, const Redactor& redactor, std::string_view text) {
  RedactingStream stream(redactor);
  const std::size_t longest = dice.pick({1U, 5U, 100U});
  std::string shown;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, 1 + dice.below(longest));
    shown += stream.feed(piece);
    text.remove_prefix(piece.size());
  }
  return shown + stream.finish();
}

TEST(Redaction, TurnsEachSpellingIntoItsMarkAndLeavesTheRest) {
  for (int trial = 0; trial < 500; ++trial) {
    Dice dice(trial);
    const RunSecrets secrets{.for_run = {{"RUN", any_secret(dice)}},
                             .for_worker = {{"HOST", any_secret(dice)}}};
    std::string printed;
    std::string expected;
    for (int count = 0; count < 6; ++count) {
      const auto& [name, value] = *(dice.one_in(2) ? secrets.for_run : secrets.for_worker).begin();
      const std::string between = any_other_output(dice);
      printed.append(between).append(any_spelling(dice, value));
      expected.append(between).append("[redacted ").append(name).append("]");
    }
    const Redactor redactor(secrets);
    ASSERT_EQ(redactor.redact(printed), expected) << printable(printed);
    ASSERT_EQ(streamed(dice, redactor, printed), expected) << printable(printed);
  }
}

// As in the header of HTTP's basic authentication.
TEST(Redaction, LeavesOnlyTheEdgesOfASecretWithinLongerBase64) {
  for (int trial = 0; trial < 500; ++trial) {
    Dice dice(trial);
    const std::string secret = any_secret(dice);
    const std::string before = any_other_output(dice);
    const std::string after = any_other_output(dice);
    const Redactor redactor({.for_run = {{"KEY", secret}}});
    const std::string shown =
        streamed(dice, redactor, to_base64(fmt::format("{}{}{}", before, secret, after)));

    const std::string_view mark = "[redacted KEY]";
    const std::size_t at = shown.find(mark);
    ASSERT_NE(at, shown.npos) << printable(secret);
    // Six bits to a character, one that is shared with the secret, and the padding.
    ASSERT_LE(at, before.size() * 8 / 6 + 1);
    ASSERT_LE(shown.size() - at - mark.size(), after.size() * 8 / 6 + 2 + 2);
  }
}

TEST(Redaction, FindsBase64InLinesOfAnyWidth) {
  for (int trial = 0; trial < 500; ++trial) {
    Dice dice(trial);
    const std::string secret = any_secret(dice);
    const std::string before = any_other_output(dice);
    std::string encoded = to_base64(before + secret + ";");
    if (dice.one_in(2)) encoded = join(split(join(split(encoded, '+'), "-"), '/'), "_");
    const std::size_t width = 1 + dice.below(dice.one_in(2) ? 8 : 80);
    const char* ending = dice.pick({"\n", "\r\n", "\n    ", " ", "\\n", "\\r\\n", "&#13;\n"});
    std::string printed;
    for (std::size_t at = 0; at < encoded.size(); at += width) printed += encoded.substr(at, width) + ending;

    const Redactor redactor({.for_run = {{"KEY", secret}}});
    std::string shown = redactor.redact(printed);
    ASSERT_EQ(streamed(dice, redactor, printed), shown) << printable(printed);
    for (const std::string_view filler : {"[redacted KEY]", ending}) {
      for (std::size_t at = 0; (at = shown.find(filler)) != shown.npos;) shown.erase(at, filler.size());
    }
    std::erase_if(shown, [](char c) { return c == '\r' || c == '\n' || c == ' ' || c == '='; });
    // What lies around it, a shared character at each end, and the last two of a line.
    ASSERT_LE(shown.size(), before.size() * 8 / 6 + 2 + 2 + 2) << printable(printed);
  }
}

TEST(Redaction, IsTheSameHoweverBrokenEscapesAreSplit) {
  const auto any_text = [](Dice& dice, std::size_t count) {
    std::string text;
    for (; count > 0; --count)
      text +=
          dice.pick({"a", "a", "&", "\\", "\\", "%", "26", "amp;", "n", "\n", "'", "YWF", "hYQ", "u00", " "});
    return text;
  };
  for (int trial = 0; trial < 300; ++trial) {
    Dice dice(trial);
    const Redactor redactor({.for_run = {{"A", any_text(dice, 4)}, {"B", any_text(dice, 4)}, {"C", "aaaa"}}});
    const std::string text = any_text(dice, 600);
    ASSERT_EQ(streamed(dice, redactor, text), redactor.redact(text)) << printable(text);
  }
}

TEST(Redaction, LeavesNoSecretInAnOutcomeAndItsDataStillJson) {
  for (int trial = 0; trial < 200; ++trial) {
    Dice dice(trial);
    const std::string secret = any_secret(dice);
    const auto outcome_saying = [](const std::string& text) {
      return Outcome{.state = State::failed,
                     .failure = Failure{reason::kAgentError, text},
                     .result = RunResult{.text = text,
                                         .usage = Usage{.model = text},
                                         .denied_tools = {text},
                                         .question = text,
                                         .data = to_text({{text, {1, text, {{"deep", text}}}}})}};
    };
    const Redactor redactor({.for_worker = {{"KEY", secret}}});
    ASSERT_EQ(to_text(redactor.redact(outcome_saying("; " + any_spelling(dice, secret))).to_json()),
              to_text(outcome_saying("; [redacted KEY]").to_json()));
  }
}

}  // namespace
}  // namespace trimus
