#include "shared/text/sse_reader.h"

#include <algorithm>
#include <utility>

#include "shared/base/invalid_input.h"
#include "shared/text/units.h"
#include "shared/text/utf8.h"

namespace trimus {

std::vector<std::string> SseReader::feed(std::string_view bytes) {
  std::vector<std::string> events;
  while (!bytes.empty()) {
    // A CR ends its line at once, since no LF need ever follow.
    if (std::exchange(after_cr_, false) && bytes.front() == '\n') {
      bytes.remove_prefix(1);
      continue;
    }
    const auto end = std::ranges::find_if(bytes, [](char byte) { return byte == '\n' || byte == '\r'; });
    const auto length = static_cast<std::size_t>(end - bytes.begin());
    if (line_.size() + length + (data_ ? data_->size() : 0) > max_event_bytes_)
      throw InvalidInput("an event is larger than " + format_size(max_event_bytes_));
    line_.append(bytes.substr(0, length));
    if (end == bytes.end()) break;
    after_cr_ = *end == '\r';
    bytes.remove_prefix(length + 1);
    end_line(events);
  }
  return events;
}

void SseReader::end_line(std::vector<std::string>& events) {
  std::string line = std::exchange(line_, {});
  if (std::exchange(first_line_, false)) line = std::string(without_bom(line));
  if (line.empty()) {
    if (data_ && !data_->empty()) events.push_back(std::move(*data_));
    data_.reset();
    return;
  }
  if (line != "data" && !line.starts_with("data:")) return;
  line.erase(0, std::string_view(line.starts_with("data: ") ? "data: " : "data:").size());
  if (data_) {
    data_->append("\n").append(line);
  } else {
    data_ = std::move(line);
  }
}

}  // namespace trimus
