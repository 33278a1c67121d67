#include "worker/broker/key_scrubber.h"

#include <algorithm>

namespace trimus::worker {
namespace {

constexpr std::size_t kShortestKey = 8;

}  // namespace

std::string KeyScrubber::feed(std::string_view bytes) {
  if (key_.size() < kShortestKey) return std::string(bytes);
  const std::string text = held_.append(bytes);
  std::string_view rest = text;
  std::string clean;
  for (std::size_t at = rest.find(key_); at != rest.npos; at = rest.find(key_)) {
    clean.append(rest.substr(0, at)).append("[redacted]");
    rest.remove_prefix(at + key_.size());
  }
  std::size_t doubtful = std::min(rest.size(), key_.size() - 1);
  while (!key_.starts_with(rest.substr(rest.size() - doubtful))) --doubtful;
  held_ = rest.substr(rest.size() - doubtful);
  return clean.append(rest.substr(0, rest.size() - doubtful));
}

std::string without_key(std::string_view text, const std::string& key) {
  KeyScrubber scrubber(key);
  const std::string clean = scrubber.feed(text);
  return clean + scrubber.finish();
}

}  // namespace trimus::worker
