#pragma once

#include <string>
#include <vector>

#include "shared/json/field.h"

namespace trimus::a2a {

inline constexpr const char* kCardPath = "/.well-known/agent-card.json";
inline constexpr const char* kServicePath = "/a2a";
inline constexpr const char* kVersionHeader = "A2A-Version";
inline constexpr const char* kVersion = "1.0";
inline constexpr const char* kOldVersion = "0.3";
inline constexpr const char* kJsonRpc = "JSONRPC";
inline constexpr const char* kHttpJson = "HTTP+JSON";

struct Interface {
  std::string url;
  std::string binding;
  std::string version;  // Major and minor only.
  std::string tenant;
};

// What Trimus uses of another agent's card. Its own is written in server/skills.cpp.
struct AgentCard {
  std::vector<Interface> interfaces;  // The preferred one first.
  bool streaming = false;
  bool has_extended_card = false;
  std::vector<std::string> extension_uris;
  std::vector<std::string> skill_ids;
};

// Also takes a 0.3 card, whose one interface then has that version. Throws InvalidInput.
AgentCard read_agent_card(const Field& field);

// "1.0.1" gives "1.0".
std::string major_and_minor(std::string_view version);

}  // namespace trimus::a2a
