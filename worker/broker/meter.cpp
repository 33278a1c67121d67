#include "worker/broker/meter.h"

#include <nlohmann/json.hpp>

#include "shared/text/strings.h"
#include "worker/broker/loose_json.h"

namespace trimus::worker {

void Meter::feed(std::string_view bytes) {
  const std::size_t first = is_document_ ? bytes.npos : bytes.find_first_not_of(" \t\r\n");
  if (first != bytes.npos) is_document_ = bytes[first] == '{';
  if (is_document_.value_or(false)) {
    document_.append(bytes);
  } else {
    read_events(bytes);
  }
}

void Meter::finish() {
  if (!is_document_.value_or(false)) return read_events("\n\n");  // The last event may lack its blank line.
  api_.read_document(parse_leniently(document_), reading_);
  reading_.complete = true;
  reading_.is_final = reading_.has_counts();
}

void Meter::read_events(std::string_view bytes) {
  for (const std::string& data : events_.feed(bytes)) {
    bytes_ += data.size();
    const Json event = parse_leniently(data);
    // An event that was cut short may have held output, or higher totals.
    if (event.is_discarded() && trim(data).starts_with('{') && !reading_.complete && !reading_.error) {
      reading_.has_output = true;
      reading_.has_totals = false;
    }
    api_.read_event(event, reading_);
    if (reading_.complete || reading_.error) reading_.is_final = reading_.has_totals && reading_.has_counts();
    if (reading_.error) reading_.bytes_until_error = bytes_;
    if (reading_.error && !reading_.has_output && reading_.tokens) reading_.is_final = true;
  }
}

}  // namespace trimus::worker
