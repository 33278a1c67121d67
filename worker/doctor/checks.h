#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "shared/model/finding.h"
#include "worker/doctor/probe_run.h"
#include "worker/doctor/subject.h"

namespace trimus::worker {

// What a check concludes of its clause. One that cannot tell throws std::runtime_error instead.
struct Verdict {
  Finding::Status status;
  std::string detail;
};

inline Verdict held(std::string detail) { return {Finding::Status::held, std::move(detail)}; }
inline Verdict broken(std::string detail) { return {Finding::Status::broken, std::move(detail)}; }
inline Verdict not_applicable(std::string detail) {
  return {Finding::Status::not_applicable, std::move(detail)};
}

// A word that nothing on this host has, and nobody can guess.
inline std::string new_mark() { return "doctor-" + RunId::generate().str(); }

// confinement_checks.cpp has the clauses about what a run can see and become.
Verdict check_root_read_only(ProbeRun& run, const Subject& subject);
// `own_paths` are the worker's, and must exist.
Verdict check_host_files(ProbeRun& run, const Subject& subject,
                         const std::vector<std::filesystem::path>& own_paths);
// The run must have been given `given`.
Verdict check_host_environment(ProbeRun& run, const Subject& subject, const Environment& worker,
                               const Environment& given);
Verdict check_capabilities(ProbeRun& run, const Subject& subject);
Verdict check_new_privileges(ProbeRun& run);
Verdict check_system_calls(ProbeRun& run, const Subject& subject);

// Whether the run finds the very file at `path` that this process does. Nothing if this process finds none.
std::optional<bool> shares_file(ProbeRun& run, const std::filesystem::path& path);

// limit_checks.cpp has these. Each takes the limit that the run was started with, and stops trying at half as
// much again.
Verdict check_size(ProbeRun& run, const std::string& directory, std::uint64_t limit);
Verdict check_pids_limit(ProbeRun& run, std::uint64_t limit);
// It may end the run.
Verdict check_memory(ProbeRun& run, std::uint64_t limit);
// Reads the kernel's quota, since load would spoil a measurement. `mark` is among the probe's arguments.
Verdict check_cpus(ProbeRun& run, const std::string& mark, double limit);

}  // namespace trimus::worker
