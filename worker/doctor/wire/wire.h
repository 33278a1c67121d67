#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Doctor and its probe take turns on the run's stdin and stdout. A request is the name of an action and its
// arguments. A reply is an errno, 0 on success, and what the action found.
namespace trimus::worker::probe {

using Words = std::vector<std::string>;

// Each word is its length, a colon and its bytes. A newline ends the message.
inline std::string encode(const Words& words) {
  std::string bytes;
  for (const std::string& word : words) bytes.append(std::to_string(word.size())).append(":").append(word);
  return bytes + "\n";
}

// Removes the first message from `stream`, if all of it is there.
inline std::optional<Words> take_message(std::string& stream) {
  Words words;
  for (std::size_t at = 0; at < stream.size();) {
    if (stream[at] == '\n') {
      stream.erase(0, at + 1);
      return words;
    }
    std::uint32_t size = 0;
    for (; at < stream.size() && stream[at] != ':'; ++at)
      size = size * 10 + static_cast<std::uint32_t>(stream[at] - '0');
    if (stream.size() - at <= size) break;
    words.push_back(stream.substr(at + 1, size));
    at += std::size_t{size} + 1;
  }
  return std::nullopt;
}

}  // namespace trimus::worker::probe
