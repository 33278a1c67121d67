#include "coordinator/client/missing_parts.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/client/follow.h"
#include "coordinator/client/terminal.h"
#include "shared/program/command_line.h"

namespace trimus::cli {
namespace {

void say_missing(const Omission& omission) {
  say(fmt::format("incomplete {}: {}", to_string(omission.part), omission.message));
}

}  // namespace

MissingParts::MissingParts(const Json& task, std::optional<std::int64_t> attempt) {
  const Json* run = attempt ? find_run(task, *attempt) : &task;
  if (run == nullptr) return;
  const std::optional<Field> list = Field(*run).section("result").find("incomplete");
  if (!list) return;
  for (const Field& item : list->items()) omissions_.push_back(Omission::read(item));
}

std::vector<Omission> MissingParts::in(const Parts& parts) const {
  std::vector<Omission> found = omissions_;
  std::erase_if(found, [&](const Omission& omission) { return !parts.contains(omission.part); });
  return found;
}

bool MissingParts::any_of(const Parts& parts) const { return !in(parts).empty(); }

bool MissingParts::say_those_in(const Parts& parts) const {
  std::ranges::for_each(in(parts), say_missing);
  return any_of(parts);
}

void MissingParts::say_all() const { std::ranges::for_each(omissions_, say_missing); }

void MissingParts::fail_if_in(Omission::Part part) const {
  if (say_those_in({part})) throw ExitWith{1};
}

}  // namespace trimus::cli
