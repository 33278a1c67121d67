#pragma once

#include <string>
#include <string_view>

#include "shared/protocol/messages.h"

// What a worker says is shown to people and kept for weeks, so it is bounded, and made printable but for a
// result's text, question and data. It is not refused: the worker could then never deliver that run's
// outcome.
namespace trimus::coordinator {

// Printable, and made from at most `max_bytes` of the text.
std::string sanitized(std::string_view text, std::size_t max_bytes);

void sanitize(protocol::Hello& hello);
void sanitize(protocol::Report& report, Timestamp now);

}  // namespace trimus::coordinator
