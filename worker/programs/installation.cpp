#include "worker/programs/installation.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "shared/model/guardrails.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/programs/catalog.h"

namespace trimus::worker {
namespace {

constexpr const char* kMountPoint = "/agent/cli";

#ifdef __aarch64__
constexpr const char* kNpmPlatform = "linux-arm64";
#else
constexpr const char* kNpmPlatform = "linux-x64";
#endif

// The file itself, with no link left in its path.
std::optional<fs::path> executable(const std::optional<fs::path>& path) {
  if (!path) return std::nullopt;
  std::error_code error;
  fs::path file = fs::canonical(*path, error);
  if (error || !fs::is_regular_file(file, error) || ::access(file.c_str(), X_OK) != 0) return std::nullopt;
  return file;
}

void check_allowlist(AgentCli cli, const fs::path& program, const std::vector<std::string>& allowed,
                     const Environment& worker) {
  const auto names_it = [&](const std::string& entry) {
    return executable(find_program(entry, worker)) == program;
  };
  if (std::ranges::any_of(allowed, names_it)) return;
  throw RunRefused(
      {reason::kRefusedByHost,
       fmt::format("{} is not in {}; add it there, or set {}.command in worker.toml to a program that is",
                   quote(program.native()), Guardrails::kClaudeAllowlist, to_string(cli))});
}

// The maker's npm package that holds this file, if one does.
std::optional<fs::path> npm_package_of(const CliLayout& layout, const fs::path& file) {
  const std::string name = fmt::format("/node_modules/{}/", layout.npm_package);
  const std::size_t at = file.native().rfind(name);
  if (at == std::string::npos) return std::nullopt;
  return file.native().substr(0, at + name.size() - 1);
}

// npm's entry point is a script that starts the binary of a package for the platform. Going straight to that
// spares a sandbox the need for Node.
std::optional<fs::path> binary_behind(const CliLayout& layout, const fs::path& package) {
  const std::string platform = package.filename().native() + "-" + kNpmPlatform;
  const fs::path scope = package.parent_path();
  for (const fs::path& root :
       {package / "node_modules" / scope.filename() / platform, scope / platform, package}) {
    for (const fs::path& name : layout.npm_binaries) {
      if (auto binary = executable(root / name)) return binary;
    }
  }
  return std::nullopt;
}

Installation lay_out(const fs::path& program, const CliFiles& files) {
  Installation installation{.program = program,
                            .mounted_program = kMountPoint / program.lexically_relative(files.root)};
  installation.mounts.push_back({installation.program, installation.mounted_program});
  for (const fs::path& helper : files.helpers) {
    std::error_code absent;
    const fs::path source = fs::canonical(files.root / helper, absent);
    if (!absent) installation.mounts.push_back({source, kMountPoint / helper});
  }
  return installation;
}

}  // namespace

Installation find_installation(AgentCli cli, const CliConfig& config, const Environment& worker) {
  const std::string name(to_string(cli));
  const auto entry = executable(find_program(config.command.value_or(name), worker));
  if (!entry) {
    throw RunRefused(
        {reason::kCliMissing,
         config.command
             ? fmt::format("{}.command in worker.toml names {}, which is not an executable file", name,
                           quote(*config.command))
             : fmt::format("{0} is not on the worker's PATH; install it, or set {0}.command in worker.toml",
                           name)});
  }
  if (config.binary_allowlist) check_allowlist(cli, *entry, *config.binary_allowlist, worker);

  const CliLayout& layout = descriptor_of(cli).layout;
  const auto package = npm_package_of(layout, *entry);
  const fs::path program = package ? binary_behind(layout, *package).value_or(*entry) : *entry;
  if (package && program.extension() == ".js") {
    return {program, {{*package, kMountPoint}}, kMountPoint / program.lexically_relative(*package)};
  }
  return lay_out(program, layout.files(program));
}

}  // namespace trimus::worker
