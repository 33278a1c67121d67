#pragma once

#include <cstddef>
#include <string_view>

namespace trimus::http {

// Holds a request's head to its limits as it is read. The library has limits too, but it names none of them,
// and would let each unauthenticated client make it keep 800 KiB.
class HeadMeter {
 public:
  // False once a limit has been passed.
  bool count(std::string_view bytes) {
    for (const char byte : bytes) {
      if (++bytes_ > kMaxBytes) {
        excess_ = "64 KiB";
      } else if (++line_bytes_ > kMaxLineBytes) {
        excess_ = "8 KiB for one line";
      } else if (byte == '\n') {
        // The request line counts here, and the empty line at the end does not.
        if (++lines_ > kMaxHeaders + 1 && line_bytes_ != 2) excess_ = "100 headers";
        line_bytes_ = 0;
      }
    }
    return excess_.empty();
  }

  bool has_begun() const { return bytes_ > 0; }
  // The limit that was passed, if one was.
  std::string_view excess() const { return excess_; }

 private:
  static constexpr std::size_t kMaxBytes = 65'536;
  static constexpr std::size_t kMaxLineBytes = 8192;
  static constexpr std::size_t kMaxHeaders = 100;

  std::size_t bytes_ = 0;
  std::size_t line_bytes_ = 0;
  std::size_t lines_ = 0;
  std::string_view excess_;
};

}  // namespace trimus::http
