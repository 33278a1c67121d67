// Server-sent events: a peer's to the coordinator, and a model provider's to the broker's meter.
#include <algorithm>

#include "shared/text/sse_reader.h"
#include "tests/fuzz/targets/checks.h"
#include "tests/fuzz/targets/targets.h"
#include "worker/broker/meter.h"

namespace trimus::fuzz {
namespace {

using Events = std::vector<std::string>;

// The HTML standard's steps for a stream that is all there, less the events that have no data.
Events events_by_the_standard(std::string_view stream) {
  if (stream.starts_with("\xEF\xBB\xBF")) stream.remove_prefix(3);
  Events events;
  std::string data;
  for (std::size_t end = 0; (end = stream.find_first_of("\r\n")) != stream.npos;) {
    const std::string_view line = stream.substr(0, end);
    stream.remove_prefix(end + (stream.substr(end).starts_with("\r\n") ? 2 : 1));
    if (line.empty()) {
      if (data.size() > 1) events.push_back(data.substr(0, data.size() - 1));
      data.clear();
    } else if (line.substr(0, line.find(':')) == "data") {
      const std::string_view value = line.substr(std::min<std::size_t>(5, line.size()));
      data.append(value.substr(value.starts_with(' ') ? 1 : 0)).append("\n");
    }
  }
  return events;
}

std::optional<Events> read_events(const Pieces& pieces, std::size_t limit) {
  return accepted([&] {
    SseReader reader(limit);
    Events events;
    for (const std::string_view piece : pieces) {
      for (std::string& event : reader.feed(piece)) events.push_back(std::move(event));
    }
    return events;
  });
}

auto metered(const Pieces& pieces, AgentCli cli) {
  worker::Meter meter(worker::api_of(provider_of(cli)));
  for (const std::string_view piece : pieces) meter.feed(piece);
  meter.finish();
  const worker::TokenCounts tokens = meter.reading().tokens.value_or(worker::TokenCounts());
  require(std::max({tokens.input, tokens.output, tokens.cache_read, tokens.cache_write}) <= 1'000'000'000,
          "no count can overflow a sum");
  return meter.reading();
}

}  // namespace

void sse(std::string_view input) {
  const Pieces pieces = cut_up(input);
  require(read_events(pieces, input.size()) == events_by_the_standard(input),
          "the events are the standard's");

  constexpr std::size_t kLimit = 48;
  const auto bounded = read_events({input}, kLimit);
  require(bounded == read_events(pieces, kLimit), "the limit is the same however the bytes are split");
  for (const std::string& event : bounded.value_or(Events()))
    require(event.size() <= kLimit, "no event is over the limit");

  for (const AgentCli cli : agent_clis())
    require(metered({input}, cli) == metered(pieces, cli),
            "the meter reads the same however the bytes are split");
}

}  // namespace trimus::fuzz
