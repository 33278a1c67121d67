#include "shared/os/environment.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "shared/base/invalid_input.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

namespace fs = std::filesystem;

fs::path home_directory(const Environment& environment) {
  if (const auto home = variable(environment, "HOME")) return *home;
  std::array<char, 4096> buffer{};
  passwd entry{};
  passwd* found = nullptr;
  ::getpwuid_r(::geteuid(), &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) throw InvalidInput("this account has no home directory; set TRIMUS_HOME");
  return entry.pw_dir;
}

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (equals != text.npos) environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::optional<std::string> variable(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  if (found == environment.end() || trim(found->second).empty()) return std::nullopt;
  return std::string(trim(found->second));
}

fs::path trimus_home(const Environment& environment) {
  if (const auto home = variable(environment, "TRIMUS_HOME")) return fs::absolute(*home);
  if (const auto state = variable(environment, "XDG_STATE_HOME")) return fs::absolute(*state) / "trimus";
  return fs::absolute(home_directory(environment)) / ".local/state/trimus";
}

std::optional<fs::path> find_program(std::string_view name, const Environment& environment) {
  if (name.find('/') != name.npos) return is_program(name) ? std::optional(fs::absolute(name)) : std::nullopt;
  const std::string path =
      variable(environment, "PATH").value_or("/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  for (const std::string& directory : split(path, ':')) {
    // A relative entry would run whatever lies in the current directory.
    if (directory.starts_with('/') && is_program(fs::path(directory) / name))
      return fs::path(directory) / name;
  }
  return std::nullopt;
}

fs::path own_executable() { return fs::read_symlink("/proc/self/exe"); }

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  checked(::gethostname(name.data(), HOST_NAME_MAX), "read the host's name");
  return name.data();
}

}  // namespace trimus
