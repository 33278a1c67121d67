#pragma once

#include <nlohmann/json.hpp>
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

struct Skill {
  std::string id;
  std::string name;
  std::string description;
  std::vector<std::string> tags;  // At least one.
  std::vector<std::string> examples;
};

struct Extension {
  std::string uri;
  std::string description;
  bool required = false;
  Json params;
};

struct AgentCard {
  std::string name;
  std::string description;
  std::string version;
  std::vector<Interface> interfaces;  // The preferred one first.
  bool streaming = false;
  bool has_extended_card = false;
  std::vector<Extension> extensions;
  std::vector<std::string> input_modes;
  std::vector<std::string> output_modes;
  std::vector<Skill> skills;
};

// What a coordinator serves at `origin`, which is like https://hub:8443.
std::vector<Interface> served_interfaces(const std::string& origin);

// As a coordinator publishes it: no push notifications, and either a certificate or a bearer token.
Json encode(const AgentCard& card);
// Also takes a 0.3 card, whose interfaces then have that version. Throws InvalidInput.
AgentCard read_agent_card(const Field& field);

// "1.0.1" gives "1.0".
std::string major_and_minor(std::string_view version);

}  // namespace trimus::a2a
