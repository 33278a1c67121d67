#include "worker/workspace/results/binary_literal.h"

#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <stdexcept>

#include "shared/text/units.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kBytesInALine = 52;
constexpr std::string_view kBase85 =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

// Deflate takes ten times as long over such bytes as all the rest does, and gains nothing.
bool looks_random(std::string_view bytes) {
  constexpr std::size_t kSamples = 4096;
  if (bytes.size() < kSamples) return false;
  std::array<std::size_t, 256> counts{};
  const std::size_t step = bytes.size() / kSamples;
  for (std::size_t sample = 0; sample < kSamples; ++sample)
    ++counts[static_cast<unsigned char>(bytes[sample * step + sample % step])];
  std::size_t equal_pairs = 0;
  for (const std::size_t count : counts) equal_pairs += count * count;
  return equal_pairs < kSamples * kSamples / 200;  // By chance, one pair in 256 is equal.
}

void append_base85_line(std::string_view bytes, std::string& text) {
  std::array<unsigned char, kBytesInALine> padded{};
  std::ranges::copy(bytes, padded.begin());
  std::array<char, kBytesInALine / 4 * 5 + 2> line{};
  line[0] = static_cast<char>(bytes.size() <= 26 ? 'A' + bytes.size() - 1 : 'a' + bytes.size() - 27);
  std::size_t end = 1;
  for (std::size_t at = 0; at < bytes.size(); at += 4, end += 5) {
    std::uint32_t word = 0;
    for (std::size_t byte = 0; byte < 4; ++byte) word = (word << 8U) | padded[at + byte];
    for (std::size_t digit = 5; digit-- > 0; word /= 85) line[end + digit] = kBase85[word % 85];
  }
  line[end] = '\n';
  text.append(line.data(), end + 1);
}

class LiteralEncoder {
 public:
  explicit LiteralEncoder(const layer::Sink& out) : out_(out) {
    if (::deflateInit(&stream_, level_) != Z_OK) throw std::bad_alloc();
  }
  LiteralEncoder(const LiteralEncoder&) = delete;
  LiteralEncoder& operator=(const LiteralEncoder&) = delete;
  ~LiteralEncoder() { ::deflateEnd(&stream_); }

  void add(std::string_view bytes) {
    const int level = looks_random(bytes) ? Z_NO_COMPRESSION : Z_BEST_SPEED;
    if (level != level_) {
      deflate({}, Z_BLOCK);
      give_room();
      // If it refuses, the stream goes on at the old level.
      if (::deflateParams(&stream_, level, Z_DEFAULT_STRATEGY) == Z_OK) level_ = level;
      take_output();
    }
    deflate(bytes, Z_NO_FLUSH);
  }

  void finish() {
    deflate({}, Z_FINISH);
    std::string end;
    if (!pending_.empty()) append_base85_line(pending_, end);
    out_(end + '\n');
  }

 private:
  void deflate(std::string_view bytes, int flush) {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      give_room();
      if (::deflate(&stream_, flush) == Z_STREAM_ERROR) throw std::runtime_error("cannot deflate a file");
      take_output();
    } while (stream_.avail_out == 0);
  }

  void give_room() {
    stream_.next_out = reinterpret_cast<Bytef*>(room_.data());
    stream_.avail_out = static_cast<uInt>(room_.size());
  }

  void take_output() {
    pending_.append(room_.data(), room_.size() - stream_.avail_out);
    lines_.clear();
    std::string_view rest = pending_;
    for (; rest.size() >= kBytesInALine; rest.remove_prefix(kBytesInALine))
      append_base85_line(rest.substr(0, kBytesInALine), lines_);
    pending_.erase(0, pending_.size() - rest.size());
    out_(lines_);
  }

  const layer::Sink& out_;
  z_stream stream_{};
  int level_ = Z_BEST_SPEED;
  std::string room_ = std::string(64 * kKiB, '\0');
  std::string pending_;
  std::string lines_;
};

}  // namespace

void write_binary_literal(ContentSource& content, const layer::Entry& file, const layer::Sink& out) {
  out(fmt::format("literal {}\n", file.version.size));
  LiteralEncoder encoder(out);
  if (file.version.has_content()) content.read(file, [&](std::string_view bytes) { encoder.add(bytes); });
  encoder.finish();
}

}  // namespace trimus::worker
