#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace trimus::worker {

// Takes a credential out of a stream, wherever the pieces were cut. One shorter than 8 bytes is left alone:
// it is the dummy that a local model server wants, and would match ordinary words.
class KeyScrubber {
 public:
  explicit KeyScrubber(std::string key) : key_(std::move(key)) {}

  // What can be passed on now. Only an ending that may be the start of the key is held back.
  std::string feed(std::string_view bytes);
  std::string finish() { return std::exchange(held_, {}); }

 private:
  std::string key_;
  std::string held_;
};

std::string without_key(std::string_view text, const std::string& key);

}  // namespace trimus::worker
