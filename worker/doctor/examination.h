#pragma once

#include <filesystem>
#include <vector>

#include "worker/doctor/checks.h"

namespace trimus::worker {

class Egress;

// What a confined run must not get at, and the gateway that it must not get past.
struct Surroundings {
  Egress& egress;
  Environment environment;
  std::filesystem::path home;         // TRIMUS_HOME.
  std::filesystem::path marker_file;  // Any file of the worker's.
  int stop_fd = -1;                   // As in Launch.
};

// Starts two probes side by side, and gives a row for each clause; if they do not start, one row with the
// cause. A clause that cannot be judged is broken. Several threads may examine at once.
std::vector<Finding> examine(const Subject& subject, const Surroundings& surroundings);

// The only row of a subject that was not started.
Finding start_finding(const Subject& subject, const Verdict& verdict);

}  // namespace trimus::worker
