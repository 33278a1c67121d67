#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trimus::worker {

// Takes credentials out of a stream, wherever the pieces were cut. One shorter than 8 bytes is left alone:
// it is the dummy that a local model server wants, and would match ordinary words.
class KeyScrubber {
 public:
  explicit KeyScrubber(std::vector<std::string> keys);

  // What can be passed on now. Only an ending that may be the start of a key is held back.
  std::string feed(std::string_view bytes);
  std::string finish();

 private:
  struct Filter {
    std::string key;
    std::string held;

    std::string feed(std::string_view bytes);
  };

  std::vector<Filter> filters_;  // Each reads what the one before it passes on.
};

std::string without_keys(std::string_view text, const std::vector<std::string>& keys);

}  // namespace trimus::worker
