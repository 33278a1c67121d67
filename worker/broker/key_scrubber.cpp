#include "worker/broker/key_scrubber.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace trimus::worker {
namespace {

constexpr std::size_t kShortestKey = 8;

}  // namespace

KeyScrubber::KeyScrubber(std::vector<std::string> keys) {
  // The longest first, since one key may be a part of another.
  std::ranges::sort(keys, std::greater(), &std::string::size);
  for (std::string& key : keys) {
    if (key.size() >= kShortestKey) filters_.push_back({.key = std::move(key)});
  }
}

std::string KeyScrubber::feed(std::string_view bytes) {
  std::string clean(bytes);
  for (Filter& filter : filters_) clean = filter.feed(clean);
  return clean;
}

std::string KeyScrubber::finish() {
  std::string clean;
  for (Filter& filter : filters_) {
    clean = filter.feed(clean);
    clean += std::exchange(filter.held, {});
  }
  return clean;
}

std::string KeyScrubber::Filter::feed(std::string_view bytes) {
  const std::string text = held.append(bytes);
  std::string_view rest = text;
  std::string clean;
  for (std::size_t at = rest.find(key); at != rest.npos; at = rest.find(key)) {
    clean.append(rest.substr(0, at)).append("[redacted]");
    rest.remove_prefix(at + key.size());
  }
  std::size_t doubtful = std::min(rest.size(), key.size() - 1);
  while (!key.starts_with(rest.substr(rest.size() - doubtful))) --doubtful;
  held = rest.substr(rest.size() - doubtful);
  return clean.append(rest.substr(0, rest.size() - doubtful));
}

std::string without_keys(std::string_view text, const std::vector<std::string>& keys) {
  KeyScrubber scrubber(keys);
  const std::string clean = scrubber.feed(text);
  return clean + scrubber.finish();
}

}  // namespace trimus::worker
