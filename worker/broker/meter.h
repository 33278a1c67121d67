#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shared/text/sse_reader.h"
#include "worker/broker/provider_api.h"
#include "worker/broker/reading.h"

namespace trimus::worker {

// Reads one successful reply as it passes, whether server-sent events or one JSON document. What it cannot
// understand, it skips, but a reading is final only by totals that it has read.
class Meter {
 public:
  explicit Meter(const ProviderApi& api) : api_(api) {}

  void feed(std::string_view bytes);
  // Call if the body arrived whole.
  void finish();
  const Reading& reading() const { return reading_; }

 private:
  void read_events(std::string_view bytes);

  const ProviderApi& api_;
  std::optional<bool> is_document_;
  std::string document_;
  SseReader events_{SIZE_MAX};  // The caller bounds the whole reply.
  std::uint64_t bytes_ = 0;     // Of the events' data so far.
  Reading reading_;
};

}  // namespace trimus::worker
