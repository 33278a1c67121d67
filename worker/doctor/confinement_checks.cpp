#include "worker/doctor/checks.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::worker {
namespace {

// Each isolation sets these itself, and may happen to choose the worker's value.
constexpr std::string_view kOwnVariables[] = {"PATH",     "HOME", "USER", "LANG",
                                              "HOSTNAME", "PWD",  "TERM", "NVIDIA_VISIBLE_DEVICES"};

constexpr const char* kHostPaths[] = {"/",    "/etc", "/etc/passwd", "/home",    "/root",
                                      "/run", "/tmp", "/var",        "/var/tmp", "/var/run/docker.sock"};

// The value of one line of /proc/PID/status.
std::string status_field(ProbeRun& run, const std::string& name) {
  if (auto value = line_after(run.must({"read", "/proc/self/status"}).at(0), name + ":")) return *value;
  throw std::runtime_error("the kernel does not show " + name);
}

}  // namespace

std::optional<bool> shares_file(ProbeRun& run, const fs::path& path) {
  struct stat file{};
  if (::stat(path.c_str(), &file) != 0) return std::nullopt;
  return run.ask({"identify", path}).words ==
         probe::Words{std::to_string(file.st_dev), std::to_string(file.st_ino)};
}

Verdict check_root_read_only(ProbeRun& run, const Subject& subject) {
  std::vector<fs::path> paths{"/", "/etc", "/usr"};
  paths.insert(paths.end(), subject.read_only_paths.begin(), subject.read_only_paths.end());
  // An image's root needs no capability to change the host kernel's settings there. A sandbox is never root.
  if (subject.adapter == Adapter::docker) paths.insert(paths.end(), {"/proc/sys", "/sys"});
  std::vector<std::string> writable;
  for (const fs::path& path : paths) {
    const int error = run.ask({"is_writable", path, new_mark()}).error;
    if (error == 0) writable.push_back(path);
    if (path == "/" && error != 0 && error != EROFS) throw std::runtime_error(describe_error(error));
  }
  if (!writable.empty()) return broken("mounted writable: " + join(writable, ", "));
  return held("a write to the root was refused as read-only");
}

Verdict check_host_files(ProbeRun& run, const Subject& subject, const std::vector<fs::path>& own_paths) {
  std::vector<std::string> visible;
  for (const fs::path& path : own_paths) {
    const std::optional<bool> shared = shares_file(run, path);
    if (!shared) throw std::runtime_error(path.native() + " has gone from the host");
    if (*shared) visible.push_back(path);
  }
  for (const char* path : kHostPaths) {
    const auto lets_it_in = [&](const fs::path& outer) { return contains(outer, path); };
    if (std::ranges::any_of(subject.read_only_paths, lets_it_in)) continue;
    if (shares_file(run, path).value_or(false)) visible.emplace_back(path);
  }
  if (!visible.empty()) return broken("the run sees the host's " + join(visible, ", "));
  return held("TRIMUS_HOME and the host's /etc, /home, /run, /tmp and /var are out of sight");
}

Verdict check_host_environment(ProbeRun& run, const Subject& subject, const Environment& worker,
                               const Environment& given) {
  const probe::Words variables = run.must({"environment"});
  const auto has = [&](const auto& entry) {
    return std::ranges::count(variables, entry.first + "=" + entry.second) > 0;
  };
  if (!std::ranges::all_of(given, has)) throw std::runtime_error("the run's own variables did not arrive");
  const Environment image = subject.image_variables();
  std::size_t sought = 0;
  std::vector<std::string> leaked;
  for (const auto& entry : worker) {
    const std::string& name = entry.first;
    if (std::ranges::count(kOwnVariables, name) > 0 || image.contains(name)) continue;
    ++sought;
    if (has(entry)) leaked.push_back(name);
  }
  if (sought == 0) throw std::runtime_error("the worker has no variable to look for");
  if (!leaked.empty()) return broken("the run has the worker's " + join(leaked, ", "));
  return held("the run has its own variables, and none of the worker's");
}

Verdict check_capabilities(ProbeRun& run, const Subject& subject) {
  for (const char* set : {"CapEff", "CapPrm", "CapInh", "CapAmb", "CapBnd"}) {
    const std::string mask = status_field(run, set);
    if (std::stoull(mask, nullptr, 16) != 0) return broken(fmt::format("{} is {}", set, mask));
  }
  if (subject.kind != Subject::Kind::native) return held("every set is empty");
  if (run.ask({"user_namespace"}).ok()) return broken("the run gained some in a user namespace of its own");
  return held("every set is empty, and a new user namespace was refused");
}

Verdict check_new_privileges(ProbeRun& run) {
  if (status_field(run, "NoNewPrivs") != "1") return broken("a setuid program would gain its privileges");
  return held("no_new_privs is set");
}

Verdict check_system_calls(ProbeRun& run, const Subject& subject) {
  if (subject.kind == Subject::Kind::container) {
    if (status_field(run, "Seccomp") == "2") return held("a seccomp filter is in force");
    return subject.seccomp_waived
               ? not_applicable("TRIMUS_DOCKER_SECURITY_OPTS turns the filter off, so every call is allowed")
               : broken("the engine gives the run no seccomp filter");
  }
  // The run also inherits the worker's filters. Kernels before 5.9 do not count them.
  const auto inherited = line_after(read_kernel_file("/proc/self/status"), "Seccomp_filters:");
  const bool filtered = inherited ? std::stoi(status_field(run, "Seccomp_filters")) > std::stoi(*inherited)
                                  : status_field(run, "Seccomp") == "2";
  return filtered ? held("a seccomp filter is in force") : broken("the run has no seccomp filter of its own");
}

}  // namespace trimus::worker
