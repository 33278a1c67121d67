#pragma once

#include <nlohmann/json.hpp>

#include "coordinator/http/call.h"
#include "coordinator/model/refusals.h"

// What several routes take in their path, query or body. Refusals are InvalidInput or http::Error.
namespace trimus::coordinator {

// Before a route under this path is served, the token is checked against its company.
inline const std::string kCompanyPath = "/v1/companies/:company";

// The path's `:name`, which a complaint names.
template <class Parse>
auto in_path(const Call& call, const char* name, Parse parse) {
  const Json text = call.request.parameter(name);
  return Field(text, name).parsed(parse);
}

Task task_in_path(const Call& call);

// The one item that the start of an id has found. `command` lists them all.
template <class Item>
Item only_match(std::vector<Item> found, const std::string& prefix, const std::string& noun,
                const char* command) {
  if (found.empty()) throw not_found("no " + noun + " " + prefix + "; see `" + command + "`");
  if (found.size() > 1)
    throw InvalidInput("id: several " + noun + "s start with " + prefix + "; give more digits");
  return std::move(found.front());
}

std::string parse_sha256(std::string_view text);

// False if it is absent.
bool read_flag(const Field& holder, std::string_view key);
std::string read_one_line(const Field& field, std::size_t max_bytes);
std::chrono::seconds read_duration(const Field& field, int least_seconds, std::chrono::days most);

}  // namespace trimus::coordinator
