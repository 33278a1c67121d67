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

SandboxConfig SandboxConfig::read(const Field& table) {
  table.allow_only({"runtime", "read_only_paths", "path", "user", "image"});
  SandboxConfig config;
  if (const auto runtime = table.find("runtime")) {
    const std::string word = to_lower(trim(runtime->text()));
    if (word != "native" && word != "docker") runtime->fail(R"(must be "native" or "docker")");
    config.runtime = word == "native" ? SandboxRuntime::native : SandboxRuntime::docker;
  }
  if (const auto image = table.find("image")) config.image = image->parsed(parse_image);
  if (const auto paths = table.find("read_only_paths")) {
    for (const std::string& word : paths->words()) {
      const fs::path path = paths->blamed([&] { return absolute_path(word); });
      if (const auto why = path_objection(path)) paths->fail(quote(word) + " " + *why);
      config.read_only_paths.push_back(path);
    }
  }
  if (const auto paths = table.find("path")) {
    for (const std::string& word : paths->words()) {
      if (word.find(':') != std::string::npos)
        paths->fail(quote(word) + " holds a colon; list each directory");
      config.path.push_back(paths->blamed([&] { return absolute_path(word); }));
    }
  }
  if (const auto user = table.find("user")) config.user = trim(user->scalar_text());
  return config;
}

}  // namespace trimus::worker
