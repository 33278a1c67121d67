#pragma once

#include <optional>
#include <string>

#include "shared/program/settings_table.h"

namespace trimus::worker {

struct DoctorFlags {
  Flags settings;
  bool json = false;
  std::optional<std::string> image;
};

// `trimus-worker doctor`: prints the findings, and returns whether none is broken. Call it on the main
// thread, before any other has started.
bool run_doctor(const DoctorFlags& flags, const Environment& environment);

}  // namespace trimus::worker
