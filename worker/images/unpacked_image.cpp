#include "worker/images/unpacked_image.h"

#include <nlohmann/json.hpp>

#include "shared/base/invalid_input.h"
#include "shared/json/json.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/images/image_tree.h"
#include "worker/isolation/sandbox_policy.h"

namespace trimus::worker {
namespace {

constexpr const char* kEnvironmentFile = "environment.json";

// What the agent CLIs find in these overrides their command lines, and so all that the worker tells them.
constexpr const char* kManagedSettings[] = {"claude-code", "codex"};

std::string small_file_or_empty(const fs::path& path) {
  return fs::is_regular_file(fs::symlink_status(path)) && fs::file_size(path) <= kMiB ? read_file(path) : "";
}

void put_file(const fs::path& path, const std::string& content) {
  if (small_file_or_empty(path) == content) return;
  if (fs::is_directory(fs::symlink_status(path))) remove_entry(path);
  replace_file(path, content);
  fs::permissions(path, fs::perms{0644});
}

std::string find_shell(const fs::path& root) {
  for (const fs::path name : {"/bin", "/usr/bin", "/usr/local/bin"}) {
    const auto directory = resolve_directory(root, name);
    if (directory && fs::exists(fs::symlink_status(on_host(root, *directory / "bash")))) return name / "bash";
  }
  return kPlainShell;
}

void link_var_tmp(const fs::path& root) {
  const auto var = resolve_directory(root, "/var", [] {});
  if (!var) return;
  const fs::path link = on_host(root, *var / "tmp");
  remove_entry(link);
  fs::create_directory_symlink("/tmp", link);
}

// Written into the image, since /etc then takes one mount at each start.
void settle_etc(const UnpackedImage& image) {
  // A link could lead elsewhere in the sandbox than it does here, as by way of /proc.
  if (resolve_directory(image.root(), "/etc", [] {}) != "/etc")
    throw InvalidInput("its /etc is a link or a file, and must be a directory");
  const fs::path etc = on_host(image.root(), "/etc");
  for (const char* name : kManagedSettings) remove_entry(etc / name);
  for (const auto& [path, content] : identity_files(kSandboxHome, image.shell.c_str())) {
    const fs::path file = etc / path.filename();
    put_file(file, path == "/etc/passwd" || path == "/etc/group"
                       ? merge_accounts(content, small_file_or_empty(file))
                       : content);
  }
  put_file(image.workspace_passwd(),
           merge_accounts(sandbox_user_line(kSandboxId, kSandboxId, kWorkspaceHome, image.shell),
                          small_file_or_empty(etc / "passwd")));
}

}  // namespace

UnpackedImage UnpackedImage::create(std::string digest, fs::path directory, const Environment& environment) {
  replace_file(directory / kEnvironmentFile, to_text(environment));
  link_var_tmp(root_in(directory));
  return load(std::move(digest), std::move(directory));
}

UnpackedImage UnpackedImage::load(std::string digest, fs::path directory) {
  auto environment = parse_json(read_file(directory / kEnvironmentFile)).get<Environment>();
  std::string shell = find_shell(root_in(directory));
  UnpackedImage image{std::move(digest), std::move(directory), std::move(environment), std::move(shell)};
  settle_etc(image);
  return image;
}

}  // namespace trimus::worker
