#include "shared/text/sse_reader.h"

#include "shared/text/units.h"
#include "tests/support/expectations.h"

namespace trimus {
namespace {

using Events = std::vector<std::string>;

Events read_in_pieces(std::string_view stream, std::size_t piece, std::size_t limit = 2 * kMiB) {
  SseReader reader(limit);
  Events events;
  for (std::size_t at = 0; at < stream.size(); at += piece) {
    for (std::string& event : reader.feed(stream.substr(at, piece))) events.push_back(std::move(event));
  }
  return events;
}

TEST(SseReader, GivesTheSameEventsWhereverTheReadsEnd) {
  const struct {
    const char* why;
    std::string stream;
    Events events;
  } cases[] = {
      {"LF", "data: a\n\ndata: b\n\n", {"a", "b"}},
      {"CRLF", "data: a\r\ndata: b\r\n\r\ndata: c\r\n\r\n", {"a\nb", "c"}},
      {"CR alone, up to the last byte", "data: a\rdata: b\r\rdata: c\r\r", {"a\nb", "c"}},
      {"mixed", "data: a\r\n\ndata: b\n\r", {"a", "b"}},
      {"characters of several bytes", "data: é€😀\n\n", {"é€😀"}},
      {"one space is dropped", "data:a\n\ndata:  b\n\n", {"a", " b"}},
      {"an empty line of data", "data: a\ndata\ndata: b\n\n", {"a\n\nb"}},
      {"comments and other fields", ": ping\n\nevent: error\nid: 7\ndatum: x\ndata: a\n\n", {"a"}},
      {"no data", "\n\nretry: 5\n\ndata:\n\n", {}},
      {"a byte order mark", std::string("\xEF\xBB\xBF") + "data: a\n\n", {"a"}},
      {"an unfinished event", "data: a\n\ndata: b\n", {"a"}},
  };
  for (const auto& c : cases) {
    for (std::size_t piece = 1; piece <= c.stream.size(); ++piece)
      EXPECT_EQ(read_in_pieces(c.stream, piece), c.events) << c.why << ", in pieces of " << piece;
  }
}

TEST(SseReader, TakesAMegabyteOnOneLine) {
  const std::string data(kMiB, 'x');
  EXPECT_TRUE(read_in_pieces("data: " + data + "\n\n", 1000) == Events{data});
}

TEST(SseReader, BoundsAnEventButNotTheStream) {
  std::string lines;
  std::string events;
  for (int i = 0; i < 100; ++i) {
    lines += "data: x\n";
    events += ": a comment\ndata: x\n\n";
  }
  EXPECT_EQ(read_in_pieces(events, 7, 64).size(), 100U);
  for (const std::string& endless : {lines, std::string(100, ':')})
    EXPECT_THAT(test::complaint_of([&] { read_in_pieces(endless, 7, 64); }), testing::HasSubstr("larger"));
}

}  // namespace
}  // namespace trimus
