#pragma once

#include "tests/fuzz/targets/checks.h"
#include "worker/egress/inspector.h"

// A connection through the gateway to example.com, for the targets that play its client.
namespace trimus::fuzz {

inline bool is_dialled_host(std::string_view name) {
  const std::string lower = to_lower(name);
  return lower == "example.com" || lower == "example.com.";
}

struct Inspection {
  std::string passed;  // What reached the server.
  std::optional<Denial> denial;
};

inline Inspection inspect(const Pieces& pieces, std::uint16_t port) {
  worker::Inspector inspector("example.com", port);
  Inspection result;
  for (const std::string_view piece : pieces) {
    const std::size_t before = result.passed.size();
    const auto objection = inspector.feed(piece, result.passed);
    require(!result.denial || result.passed.size() == before, "nothing passes after an objection");
    if (objection) result.denial = objection->denial;
  }
  if (result.denial) require(printable(result.denial->name) == result.denial->name, "a denial is printable");
  return result;
}

// The most that reaches the server, whether the bytes come at once or in pieces.
inline std::string passed_to_server(std::string_view input, std::uint16_t port) {
  const Inspection whole = inspect({input}, port);
  Inspection cut = inspect(cut_up(input), port);
  require(whole.denial == cut.denial, "the verdict is the same however the bytes are split");
  require(cut.passed.starts_with(whole.passed) && cut.passed.find('\n', whole.passed.size()) == input.npos,
          "splitting lets no more through than an unfinished first line");
  return std::move(cut.passed);
}

}  // namespace trimus::fuzz
