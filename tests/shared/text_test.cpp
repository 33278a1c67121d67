#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/text/utf8.h"
#include "shared/time/backoff.h"
#include "shared/time/clock.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::HasSubstr;
using testing::Not;

TEST(Printable, KeepsTextAndEscapesWhatATerminalWouldActOn) {
  const std::pair<std::string, std::string> cases[] = {
      {"plain, naïve, 日本", "plain, naïve, 日本"},
      {"a\nb\r\0c"s, R"(a\x0ab\x0d\x00c)"},
      {"\x1b[2J", R"(\x1b[2J)"},
      {"\xc2\x9b", R"(\xc2\x9b)"},  // The one-character form of the escape above.
      {"\xff\xc3", R"(\xff\xc3)"},
      {from_hex("e280ae"), R"(\xe2\x80\xae)"},  // A direction override.
  };
  for (const auto& [text, shown] : cases) EXPECT_EQ(printable(text), shown);
  EXPECT_LT(quote(std::string(100'000, 'x')).size(), 400U);
}

TEST(UnfinishedTail, IsTheStartOfACharacterAndNothingElse) {
  const std::pair<std::string_view, std::size_t> cases[] = {{"", 0},
                                                            {"abc", 0},
                                                            {"é", 0},
                                                            {"a\xC3", 1},
                                                            {"\xE2\x82", 2},
                                                            {"€", 0},
                                                            {"\xF0\x9F\x98", 3},
                                                            {"\xF0\x9F\x98\x80", 0},
                                                            {"\x80\x80\x80", 0},
                                                            {"\xFF", 0}};
  for (const auto& [text, length] : cases) EXPECT_EQ(unfinished_tail(text), length) << printable(text);
}

TEST(Utf8, IsCutOnlyBetweenCharacters) {
  const std::pair<std::size_t, std::string_view> cases[] = {
      {0, ""}, {1, "a"}, {3, "a"}, {4, "a€"}, {9, "a€b"}};
  for (const auto& [bytes, start] : cases) EXPECT_EQ(whole_characters("a€b", bytes), start) << bytes;
  EXPECT_EQ(count_characters("a€b"), 3U);
}

TEST(Utf8, RefusesOverlongFormsSurrogatesAndCutCharacters) {
  for (const char* good : {"", "abc", "é", "\xf0\x9f\x99\x82"}) EXPECT_TRUE(is_utf8(good)) << good;
  for (const char* bad : {"\xc0\xaf", "\xed\xa0\x80", "\xe2\x82", "\xf4\x90\x80\x80", "\x80"}) {
    EXPECT_FALSE(is_utf8(bad)) << printable(bad);
  }
}

TEST(Glob, MatchesTheWholeText) {
  EXPECT_TRUE(matches_glob("registry.example/agents/*", "registry.example/agents/a:1"));
  EXPECT_TRUE(matches_glob("a*b*c", "aXbXbXc"));
  EXPECT_TRUE(matches_glob("*", ""));
  EXPECT_FALSE(matches_glob("registry.example/agents/*", "evil/registry.example/agents/a"));
  EXPECT_FALSE(matches_glob("debian", "debian:12"));
  EXPECT_FALSE(matches_glob("a.c", "abc"));
}

TEST(Suggestions, NameTheNearestWordOrElseAllOfThem) {
  const std::vector<std::string> known{"priority", "prompt", "tags"};
  EXPECT_EQ(nearest("priorty", known), "priority");
  EXPECT_EQ(nearest("volume", known), std::nullopt);
  EXPECT_THAT(suggest("volume", known), HasSubstr("priority, prompt, tags"));
}

TEST(Sizes, AreReadAsPeopleWriteThem) {
  const std::pair<const char*, std::uint64_t> cases[] = {{"512m", 512 * kMiB},
                                                         {" 1.5 GiB ", 1536 * kMiB},
                                                         {"64MB", 64 * kMiB},
                                                         {"2Gi", 2 * kGiB},
                                                         {"4096", 4096}};
  for (const auto& [text, bytes] : cases) EXPECT_EQ(parse_size(text), bytes) << text;
  for (const char* bad : {"", "m", "-1m", "1x", "1m2", "1,5g", "nan", "inf", "1e30", "99999999999t"}) {
    EXPECT_THAT(complaint_of([&] { parse_size(bad); }), HasSubstr("is not a size")) << bad;
  }
  EXPECT_EQ(format_size(1536 * kMiB), "1.5 GiB");
}

TEST(Durations, AreReadAsPeopleWriteThem) {
  const std::pair<const char*, std::chrono::seconds> cases[] = {
      {"90", 90s}, {"10m", 10min}, {"1h30m", 90min}, {" 2 Days ", 48h}, {"0.5", 1s}};
  for (const auto& [text, duration] : cases) EXPECT_EQ(parse_duration(text), duration) << text;
  for (const char* bad : {"", "soon", "-5", "10ms", "1:30", "99999999d"}) {
    EXPECT_THAT(complaint_of([&] { parse_duration(bad); }), HasSubstr("is not a duration")) << bad;
  }
  EXPECT_EQ(format_duration(90min), "1h30m");
}

TEST(Encoding, RoundTripsBytesAndNeverRepeatsWhatItRefuses) {
  const std::string bytes = random_bytes(1001);
  EXPECT_EQ(from_base64(to_base64(bytes)), bytes);
  EXPECT_EQ(from_hex(to_hex(bytes)), bytes);
  EXPECT_EQ(to_base64("hi\n"), "aGkK");
  EXPECT_EQ(sha256_hex("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  for (const auto decode : {from_hex, from_base64}) {
    const std::string complaint = complaint_of([&] { decode("secret!"); });
    EXPECT_NE(complaint, "(accepted)");
    EXPECT_THAT(complaint, Not(HasSubstr("secret!")));
  }
}

TEST(Timestamps, AreRfc3339) {
  const Timestamp time{1'769'860'800'123ms};
  EXPECT_EQ(format_timestamp(time), "2026-01-31T12:00:00.123Z");
  EXPECT_EQ(parse_timestamp("2026-01-31T12:00:00.123Z"), time);
  for (const char* bad : {"yesterday", "2026-02-30T12:00:00Z", "2026-01-31T25:00:00Z"}) {
    EXPECT_NE(complaint_of([&] { parse_timestamp(bad); }), "(accepted)") << bad;
  }
}

TEST(Backoff, DoublesUpToItsCeilingWithJitter) {
  Backoff backoff(100ms, 800ms);
  for (const auto ceiling : {100ms, 200ms, 400ms, 800ms, 800ms}) {
    const auto delay = backoff.next();
    EXPECT_TRUE(delay >= ceiling / 2 && delay <= ceiling) << delay.count();
  }
  std::set<std::chrono::milliseconds> delays;
  for (int i = 0; i < 50; ++i) delays.insert(backoff.next());
  EXPECT_GT(delays.size(), 10U);
  backoff.reset();
  EXPECT_LE(backoff.next(), 100ms);
}

}  // namespace
}  // namespace trimus::test
