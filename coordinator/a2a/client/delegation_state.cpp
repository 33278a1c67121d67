#include "coordinator/a2a/client/delegation_state.h"

#include <nlohmann/json.hpp>

#include "shared/base/invalid_input.h"
#include "shared/json/json.h"

namespace trimus::coordinator {

// The names of the members are the stored format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TextMark, size, hash)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoggedProgress, messages, artifacts, open_line)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DelegationState, sent, accepted, task_id, context_id, asks, log_size, turn,
                                   turn_offset, logged, question_time, question_mark)

namespace {

constexpr int kFormat = 1;

}  // namespace

TextMark& TextMark::add(std::string_view text) {
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  size += text.size();
  return *this;
}

DelegationState DelegationState::parse(const std::string& text) {
  if (text.empty()) return {};
  const Json json = parse_json(text);
  if (json.value("format", 0) != kFormat)
    throw InvalidInput("a newer Trimus began this delegation; upgrade the coordinator");
  auto state = json.get<DelegationState>();
  if (json.contains("being_logged")) state.being_logged = json.at("being_logged").get<LoggedProgress>();
  return state;
}

std::string DelegationState::str() const {
  Json json = *this;
  json["format"] = kFormat;
  if (being_logged) json["being_logged"] = *being_logged;
  return to_text(json);
}

}  // namespace trimus::coordinator
