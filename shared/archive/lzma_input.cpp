#include "shared/archive/lzma_input.h"

#include <utility>

namespace trimus::archive {

LzmaInput::LzmaInput(Source source, std::uint64_t most_memory)
    : source_(std::move(source)),
      result_(library().lzma_auto_decoder(&stream_, most_memory, LZMA_CONCATENATED)) {}

LzmaInput::~LzmaInput() { library().lzma_end(&stream_); }

Source LzmaInput::content() { return in_pieces(std::bind_front(&LzmaInput::read, this)); }

std::size_t LzmaInput::read(std::span<char> buffer) {
  stream_.next_out = reinterpret_cast<std::uint8_t*>(buffer.data());
  stream_.avail_out = buffer.size();
  while (result_ == LZMA_OK && stream_.avail_out > 0) {
    if (stream_.avail_in == 0 && action_ == LZMA_RUN) {
      piece_ = source_();
      stream_.next_in = reinterpret_cast<const std::uint8_t*>(piece_.data());
      stream_.avail_in = piece_.size();
      if (piece_.empty()) action_ = LZMA_FINISH;
    }
    result_ = library().lzma_code(&stream_, action_);
  }
  return buffer.size() - stream_.avail_out;
}

}  // namespace trimus::archive
