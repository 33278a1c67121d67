#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "shared/log/log.h"
#include "shared/os/child_process.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "worker/settings/sandbox_config.h"

namespace trimus::worker {
namespace {

constexpr int kMostInterpreters = 4;
constexpr std::chrono::seconds kTimeToAsk{30};

bool is_among(const fs::path& path, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return path == name; });
}

// Every sandbox has these already.
bool is_system(const fs::path& path) {
  return std::ranges::any_of(std::array{"/usr", "/bin", "/sbin", "/lib", "/etc/alternatives"},
                             [&](const char* directory) { return contains(directory, path); });
}

bool is_on_system_path(const fs::path& program) {
  return is_among(program.parent_path(),
                  {"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"});
}

// The version manager that stands behind `program`, if it is a shim.
std::optional<std::string> manager_of(const fs::path& program) {
  const fs::path directory = program.parent_path();
  std::error_code absent;
  if (program.filename() != "rustup" && fs::equivalent(program, directory / "rustup", absent))
    return "rustup";
  if (fs::canonical(program).filename() == "volta-shim") return "volta";
  if (directory.filename() != "shims") return std::nullopt;
  const std::string root = directory.parent_path().filename();
  return root.starts_with('.') ? root.substr(1) : root;
}

// A shim would need its manager's settings, so the sandbox gets the version that it stands for here and now.
fs::path behind_shim(const fs::path& program, const Environment& environment) {
  const std::optional<std::string> manager = manager_of(program);
  if (!manager) return program;
  const fs::path root = program.parent_path().parent_path();
  const fs::path own = root / "bin" / *manager;
  const std::string name = program.filename();
  if (const auto asked = fs::exists(own) ? own : find_program(*manager, environment)) {
    const CommandResult answer =
        run_command({.argv = {*asked, "which", name}, .environment = environment}, Clock::now() + kTimeToAsk);
    const fs::path real = trim(answer.out);
    if (answer.status == 0 && real.is_absolute() && fs::exists(real)) return real.lexically_normal();
  }
  throw InvalidInput(
      fmt::format("{} is a shim, and `{} which {}` does not say for what; give the program's path",
                  quote(program.native()), printable(*manager), printable(name)));
}

// The program's path, then each that its links lead to.
std::vector<fs::path> names_of(const fs::path& program) {
  std::vector<fs::path> names{program};
  while (fs::is_symlink(names.back())) {
    const fs::path directory = names.back().parent_path();
    const fs::path target = fs::read_symlink(names.back());
    const fs::path plain = (directory / target).lexically_normal();
    std::error_code absent;
    names.push_back(fs::equivalent(plain, program, absent)
                        ? plain
                        : fs::canonical((directory / target).parent_path()) / target.filename());
  }
  return names;
}

// What runs it: the program after `#!`, or the Python that its virtual environment was made from.
std::optional<std::string> interpreter_of(const fs::path& program) {
  std::array<char, 256> start{};
  const std::string_view text(start.data(), read_some(open_file(program, O_RDONLY).get(), start).value_or(0));
  if (text.starts_with("#!")) {
    for (const std::string& word : split(trim(text.substr(2, text.find('\n') - 2)), ' ')) {
      if (!word.empty() && !word.starts_with('-') && fs::path(word).filename() != "env") return word;
    }
  }
  const fs::path settings = program.parent_path().parent_path() / "pyvenv.cfg";
  if (!program.filename().native().starts_with("python") || !fs::exists(settings)) return std::nullopt;
  for (const std::string& line : split(read_file(settings), '\n')) {
    const std::vector<std::string> sides = split(line, '=');
    if (sides.size() == 2 && trim(sides[0]) == "home") return fs::path(trim(sides[1])) / "python3";
  }
  return std::nullopt;
}

class Installer {
 public:
  Installer(SandboxConfig& sandbox, const Environment& environment)
      : sandbox_(sandbox), environment_(environment) {}

  void install(const std::string& name, int depth = 0) {
    const std::optional<fs::path> found = find_program(name, environment_);
    if (!found || !fs::is_regular_file(*found)) {
      if (depth > 0) return;  // Then the script does not run on the host either.
      throw InvalidInput("there is no such program on PATH; install it, or give its path");
    }
    const fs::path program = behind_shim(fs::absolute(*found).lexically_normal(), environment_);
    const std::vector<fs::path> names = names_of(program);
    std::optional<fs::path>
        entrance;  // The first that is in the sandbox, and has the name that was asked for.
    for (const fs::path& path : names) {
      if (expose(path) && !entrance && path.filename() == program.filename()) entrance = path;
    }
    if (!entrance) mount(entrance.emplace(program));
    const fs::path directory = entrance->parent_path();
    const bool is_called_by_name = depth == 0 || name.find('/') == std::string::npos;
    if (is_called_by_name && !is_on_system_path(*entrance) &&
        std::ranges::count(sandbox_.path, directory) == 0) {
      if (directory.native().find(':') != std::string::npos) {
        throw InvalidInput(quote(directory.native()) + " holds a colon, so it cannot be on a PATH");
      }
      sandbox_.path.push_back(directory);
    }
    const std::optional<std::string> interpreter = interpreter_of(names.back());
    if (interpreter && depth < kMostInterpreters) install(*interpreter, depth + 1);
  }

 private:
  // False for a link that lies in no installation.
  bool expose(const fs::path& path) {
    if (is_system(path)) return true;
    const std::optional<fs::path> installation = installation_of(path);
    if (!installation && fs::is_symlink(path)) return false;
    mount(installation.value_or(path));
    return true;
  }

  std::optional<fs::path> installation_of(const fs::path& program) const {
    fs::path leading;
    for (const fs::path& name : program) {
      leading /= name;
      if (name == "node_modules") return leading;
    }
    const fs::path prefix = program.parent_path().parent_path();
    const auto has = [&](const char* part) { return fs::exists(prefix / part); };
    if (!is_among(program.parent_path().filename(), {"bin", "sbin"}) || is_shared(prefix))
      return std::nullopt;
    return std::ranges::any_of(std::array{"lib", "lib64", "libexec", "VERSION"}, has) ? std::optional(prefix)
                                                                                      : std::nullopt;
  }

  bool is_shared(const fs::path& prefix) const {
    const fs::path real = fs::canonical(prefix);
    const auto home = variable(environment_, "HOME");
    return (home && contains(real, fs::weakly_canonical(*home))) || real.parent_path() == "/home" ||
           is_among(real, {"/", "/opt", "/root", "/home", "/tmp", "/var"}) ||
           is_among(prefix.filename(), {".local"}) || fs::exists(real / ".ssh") ||
           fs::exists(real / ".profile");
  }

  void mount(const fs::path& path) {
    std::vector<fs::path>& paths = sandbox_.read_only_paths;
    if (std::ranges::any_of(paths, [&](const fs::path& other) { return contains(other, path); })) return;
    std::erase_if(paths, [&](const fs::path& other) { return contains(path, other); });
    paths.push_back(path);
    log::info("--tool: every sandbox can read {}", path.native());
  }

  SandboxConfig& sandbox_;
  const Environment& environment_;
};

}  // namespace

void add_tool(SandboxConfig& sandbox, const std::string& program, const Environment& environment) {
  try {
    Installer(sandbox, environment).install(std::string(trim(program)));
  } catch (const std::exception& error) {
    throw InvalidInput(fmt::format("--tool {}: {}", quote(program), error.what()));
  }
}

}  // namespace trimus::worker
