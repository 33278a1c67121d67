#pragma once

#include <lzma.h>

#include <cstdint>

#include "shared/archive/input.h"

namespace trimus::archive {

// Decodes xz, lzma and lzip. libarchive would do so with a dictionary of whatever size the stream asks for.
class LzmaInput {
 public:
  LzmaInput(Source source, std::uint64_t most_memory);
  LzmaInput(const LzmaInput&) = delete;
  LzmaInput& operator=(const LzmaInput&) = delete;
  ~LzmaInput();

  // In pieces like those of source_of(). Damage ends it, and so does a block that needs more memory.
  Source content();
  bool is_at_end() const { return result_ == LZMA_STREAM_END; }

 private:
  std::size_t read(std::span<char> buffer);

  Source source_;
  std::string piece_;
  lzma_stream stream_{};
  lzma_action action_ = LZMA_RUN;
  lzma_ret result_;
};

}  // namespace trimus::archive
