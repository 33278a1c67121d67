#include "coordinator/client/terminal_filter.h"

#include <random>
#include <regex>

#include "shared/text/strings.h"
#include "tests/support/expectations.h"

namespace trimus::cli {
namespace {

// The result, which must not depend on where the text is cut.
std::string filtered(std::string_view text) {
  TerminalFilter at_once;
  const std::string whole = at_once.feed(text);
  TerminalFilter by_byte;
  std::string pieces;
  for (const char byte : text) pieces += by_byte.feed({&byte, 1});
  EXPECT_EQ(pieces, whole);
  return whole;
}

TEST(TerminalFilter, PassesTextColoursAndProgress) {
  for (const char* text :
       {"caf\u00e9 \u201d \u2588 \U0001F600\t\a\r\n", "\033[1;31mred\033[m", "\033[38;2;1;2;3;48:5:200m",
        "10%\r\033[K20%\b\b\b", "\033[2A\033[2K\033[1G\033[J", "\0337x\0338\033[s\033[u"}) {
    EXPECT_EQ(filtered(text), text);
  }
  EXPECT_EQ(filtered("\302\23331m"), "\033[31m");
}

TEST(TerminalFilter, DropsEveryOtherSequenceWhole) {
  const std::pair<const char*, std::string> cases[] = {
      {"clipboard", "\033]52;c;ZGVjb3k=\a"},
      {"title", "\033]0;caf\u00e9\033\\"},
      {"title in screen", "\033ktitle\033\\"},
      {"title in C1", "\302\2350;title\302\234"},
      {"title in 8 bits", "\2350;title\234"},
      {"link", "\033]8;;https://a.example\033\\"},
      {"questions", "\033[6n\033[c\033[>c\033[21t\033[?u\033[?1$p\033[?4m\033Z\005"},
      {"questions in C1", "\302\2336n\2336n"},
      {"question in a string", "\033P$qm\033\\\302\220+q544e\302\234"},
      {"graphics", "\033_Ga=q;AAAA\033\\"},
      {"modes that send input", "\033[?1000h\033[?1004h\033[?2004l\033[>4;2m\033[=1u"},
      {"clearing", "\033[2J\033[3J\033[H\033c"},
      {"other alphabets", "\033(0\016\033%@"},
      {"one within another", "\033\033]0;a\033]0;b\a"},
      {"endless parameters", "\033[" + std::string(100'000, '1') + "m"},
  };
  for (const auto& [what, sequence] : cases) EXPECT_EQ(filtered("<" + sequence + ">"), "<>") << what;
}

TEST(TerminalFilter, ShowsWhatIsNotTextAndLosesNoLineToAnOpenString) {
  EXPECT_EQ(filtered("\351t\342\200\256\340\202\233"), R"(\xe9t\xe2\x80\xae\xe0\x82\x9b)");
  EXPECT_EQ(filtered("a\033]0;never closed\nb\n"), "a\nb\n");

  TerminalFilter filter;
  EXPECT_EQ(filter.feed("\033[8mx\303"), "\033[8mx");
  EXPECT_EQ(filter.finish(), "\\xc3\033[0m");
  filter.feed("\033[31mx\033[0m");
  EXPECT_EQ(filter.finish(), "");
}

TEST(TerminalFilter, TwoStreamsOfNoiseNeverAddUpToAnotherSequence) {
  constexpr std::string_view kAlphabet = "\033\033\033[[]P\\;?026mnc \a\n\302\233\235\234\342\200";
  const std::regex allowed("\033\\[[0-9;:]*m|[\a\n]");
  std::mt19937 dice(std::random_device{}());
  for (int round = 0; round < 500; ++round) {
    TerminalFilter streams[2];
    std::string screen;
    for (int i = 0; i < 100; ++i)
      screen += streams[dice() % 2].feed(kAlphabet.substr(dice() % kAlphabet.size(), 1));
    const std::string rest = std::regex_replace(screen, allowed, "");
    ASSERT_EQ(printable(rest), rest);
  }
}

}  // namespace
}  // namespace trimus::cli
