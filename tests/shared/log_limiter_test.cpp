#include "shared/model/log_limiter.h"

#include <gmock/gmock.h>

#include <random>

#include "shared/model/omission_list.h"

namespace trimus {
namespace {

struct LimitedLog {
  explicit LimitedLog(std::uint64_t max_bytes, std::uint64_t already_logged = 0)
      : limiter(
            max_bytes,
            [this](Stream stream, std::string_view bytes) {
              streams[stream] += bytes;
              if (stream != Stream::notice) output += bytes;
              ++pieces;
            },
            already_logged) {}

  std::map<Stream, std::string> streams;
  std::string output;
  std::size_t pieces = 0;
  LogLimiter limiter;
};

TEST(LogLimiter, ALogThatFitsComesOutWholeAndInOrder) {
  LimitedLog log(1000);
  std::string sent;
  for (int i = 0; i < 500; ++i) {
    const std::string piece = std::to_string(10 + i % 90);
    log.limiter.add(i % 3 == 0 ? Stream::err : Stream::out, piece);
    sent += piece;
  }
  EXPECT_EQ(log.output, sent.substr(0, 750));
  EXPECT_THAT(log.limiter.finish(), testing::IsEmpty());
  EXPECT_EQ(log.output, sent);
}

TEST(LogLimiter, EachStreamKeepsItsStartAndItsEndAndTheGapIsCounted) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    LimitedLog log(4096);
    std::map<Stream, std::string> sent;
    for (auto count = random() % 100; count > 0; --count) {
      const Stream stream = std::array{Stream::out, Stream::out, Stream::err, Stream::event}.at(random() % 4);
      std::string piece(random() % 400, ' ');
      for (char& byte : piece) byte = static_cast<char>('0' + random() % 64);
      log.limiter.add(stream, piece);
      sent[stream] += piece;
    }
    const auto starts = log.streams;
    std::string gaps;
    for (const Omission& gap : log.limiter.finish()) gaps += "|" + gap.message;
    ASSERT_LE(log.output.size(), 4096U) << seed;
    for (const auto& [stream, whole] : sent) {
      const std::string& kept = log.streams[stream];
      const std::size_t start = starts.contains(stream) ? starts.at(stream).size() : 0;
      ASSERT_TRUE(whole.starts_with(kept.substr(0, start)) && whole.ends_with(kept.substr(start))) << seed;
      const std::string named = " bytes are missing from the middle of " + std::string(to_string(stream));
      if (kept == whole) {
        ASSERT_THAT(gaps, testing::Not(testing::HasSubstr(named))) << seed;
      } else {
        ASSERT_GE(kept.size() - start, 256U) << seed;
        ASSERT_THAT(gaps, testing::HasSubstr("|" + std::to_string(whole.size() - kept.size()) + named))
            << seed;
      }
    }
  }
}

TEST(LogLimiter, AFloodOfNoticesStaysWithinTheirRoom) {
  LimitedLog log(4096);
  for (int i = 0; i < 3000; ++i) log.limiter.add(Stream::notice, std::string(999, 'n') + "\n");
  log.limiter.add(Stream::notice, std::string(500, 'z') + "\n");
  EXPECT_THAT(log.limiter.finish(), testing::SizeIs(1));
  EXPECT_LT(log.streams[Stream::notice].size(), 4096 + LogLimiter::kRoomForNotices);
  EXPECT_TRUE(log.streams[Stream::notice].ends_with("z\n"));
}

TEST(LogLimiter, AResumedLogHasOnlyTheRoomThatIsLeft) {
  LimitedLog log(1000, 700);
  log.limiter.add(Stream::out, std::string(2000, 'x'));
  log.limiter.finish();
  EXPECT_EQ(log.output.size(), 300U);
}

TEST(LogLimiter, MillionsOfTinyPiecesAreGathered) {
  LimitedLog log(kGiB);
  for (int i = 0; i < 4'200'000; ++i) log.limiter.add(i % 2 == 0 ? Stream::out : Stream::err, "x");
  EXPECT_THAT(log.limiter.finish(), testing::IsEmpty());
  EXPECT_EQ(log.output.size(), 4'200'000U);
  EXPECT_LT(log.pieces, 3'100'000U);
}

TEST(OmissionList, AFloodInOnePartIsCountedAndHidesNoOther) {
  OmissionList list(1024);
  for (int i = 0; i < 1000; ++i) list.add({Omission::Part::patch, Omission::kSecret, "withheld", "a"});
  list.add({Omission::Part::log, Omission::kSizeLimit, "cut"});
  const std::vector<Omission> entries = list.entries();
  ASSERT_THAT(entries.size(), testing::AllOf(testing::Gt(10U), testing::Lt(20U)));
  EXPECT_EQ(entries[entries.size() - 2].message, "cut");
  EXPECT_EQ(entries.back().reason, Omission::kSecret);
  EXPECT_THAT(entries.back().message, testing::HasSubstr(std::to_string(1002 - entries.size()) + " further"));
}

}  // namespace
}  // namespace trimus
