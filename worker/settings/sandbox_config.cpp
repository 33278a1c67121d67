#include "worker/settings/sandbox_config.h"

#include <fmt/core.h>

#include "shared/model/container_spec.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"

namespace trimus::worker {

std::optional<std::string> path_objection(const fs::path& path) {
  if (path == "/") return "is the host's whole file system; name the directories that tasks need";
  for (const char* kernel : {"/proc", "/sys", "/dev"}) {
    if (contains(kernel, path)) return fmt::format("would expose the host's {}", kernel);
  }
  for (const char* broad : {"/etc", "/tmp", "/run", "/var", "/var/run"}) {
    if (path == broad) return "holds the host's settings or sockets; name what tasks need inside it";
  }
  return std::nullopt;
}

fs::path absolute_path(const std::string& text) {
  const fs::path path = fs::path(trim(text)).lexically_normal();
  if (!path.is_absolute() || text.find('\0') != std::string::npos) {
    throw InvalidInput(quote(text) + " must be an absolute path");
  }
  return path.has_filename() ? path : path.parent_path();
}

std::vector<fs::path> read_search_path(const Field& field) {
  std::vector<fs::path> paths;
  for (const std::string& word : field.words()) {
    if (word.find(':') != std::string::npos) field.fail(quote(word) + " holds a colon; list each directory");
    paths.push_back(field.blamed([&] { return absolute_path(word); }));
  }
  return paths;
}

SettingsTable<SandboxConfig> SandboxConfig::table() {
  return {
      {"runtime", "native", "What [makes a sandbox](adapter-isolation.md): `native` or `docker`",
       [](auto& f, auto& c) {
         const std::string word = to_lower(trim(f.text()));
         if (word != "native" && word != "docker") f.fail(R"(must be "native" or "docker")");
         c.runtime = word == "native" ? SandboxRuntime::native : SandboxRuntime::docker;
       }},
      {"image", "trimus-sandbox", "The image for the `docker` runtime",
       [](auto& f, auto& c) { c.image = f.parsed(parse_image); }},
      {"read_only_paths", "", "Paths of the host that every sandbox may read",
       [](auto& f, auto& c) {
         for (const std::string& word : f.words()) {
           c.read_only_paths.push_back(f.blamed([&] { return absolute_path(word); }));
           if (const auto why = path_objection(c.read_only_paths.back())) f.fail(quote(word) + " " + *why);
         }
       }},
      {"path", "", "Directories to put in front of a sandbox's `PATH`",
       [](auto& f, auto& c) { c.path = read_search_path(f); }},
      {"user", "ids that no account has", "The account of a root worker's runs",
       [](auto& f, auto& c) { c.user = trim(f.scalar_text()); }},
  };
}

}  // namespace trimus::worker
