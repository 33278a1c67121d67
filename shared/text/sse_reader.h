#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trimus {

// Reads server-sent events from bytes that may be cut anywhere. Only an event's data is kept: A2A and the
// model providers say everything there. An event that the stream leaves unfinished is never returned.
class SseReader {
 public:
  explicit SseReader(std::size_t max_event_bytes) : max_event_bytes_(max_event_bytes) {}

  // The data of each event that these bytes finish. Throws InvalidInput for one that is over the limit.
  std::vector<std::string> feed(std::string_view bytes);

 private:
  void end_line(std::vector<std::string>& events);

  std::size_t max_event_bytes_;
  std::string line_;
  std::optional<std::string> data_;
  bool after_cr_ = false;
  bool first_line_ = true;
};

}  // namespace trimus
