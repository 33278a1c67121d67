#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shared/json/field.h"

namespace trimus {

// What `trimus-worker doctor` found of one clause of one isolation's contract. The names are text, so that a
// newer worker can report clauses that its coordinator does not know.
struct Finding {
  enum class Status { held, broken, not_applicable };

  std::string adapter;
  std::string isolation;  // host, native or container.
  std::string network;    // Only for the clauses that concern one network of the docker adapter.
  std::string clause;
  Status status = Status::broken;
  std::string detail;
  std::string remedy;  // Empty unless it is broken.

  // Makes the text printable, and cuts what is too long.
  static Finding read(const Field& object);
  Json to_json() const;

  bool operator==(const Finding&) const = default;
};

std::string_view to_string(Finding::Status status);

std::vector<Finding> read_findings(const Field& array);

// For people: a table for each isolation and network, with the remedy under each broken row.
std::string format_findings(const std::vector<Finding>& findings);

}  // namespace trimus
