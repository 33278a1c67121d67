#include "coordinator/client/working_tree.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "coordinator/client/terminal.h"
#include "shared/os/child_process.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;

class Git {
 public:
  explicit Git(Environment environment) : environment_(std::move(environment)) {
    const auto program = find_program("git", environment_);
    if (!program) throw InvalidInput("git is needed to read .gitignore, and is not on PATH. Install it");
    program_ = program->string();
    // Set within a hook, these would name some other repository than the directory's.
    for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"})
      environment_.erase(name);
    environment_["LC_ALL"] = "C";
  }

  CommandResult attempt(const fs::path& directory, const Words& arguments) const {
    Words argv{program_, "-c", "core.fsmonitor=false"};
    argv.insert(argv.end(), arguments.begin(), arguments.end());
    return run_command({.argv = std::move(argv), .environment = environment_, .directory = directory},
                       Clock::now() + 10min);
  }

  std::string run(const fs::path& directory, const Words& arguments) const {
    return output_of(attempt(directory, arguments), directory);
  }

  static std::string output_of(CommandResult result, const fs::path& directory) {
    if (result.status == 0) return std::move(result.out);
    throw InvalidInput("git cannot list " + printable(directory.native()) + ": " +
                       printable(trim(result.err)));
  }

 private:
  Environment environment_;
  std::string program_;
};

// Nothing if no repository holds the directory. Any other failure is thrown, since going on without the
// repository's rules would send what they ignore.
std::optional<std::string> prefix_in_repository(const Git& git, const fs::path& directory) {
  CommandResult result = git.attempt(directory, {"rev-parse", "--show-prefix"});
  if (result.status != 0 && result.err.find("not a git repository") != std::string::npos) return std::nullopt;
  std::string prefix = Git::output_of(std::move(result), directory);
  if (prefix.ends_with('\n')) prefix.pop_back();
  return prefix;
}

// Each has git's tag in front: `? ` if it is untracked, and else a letter and a space.
Words list_paths(const Git& git, const fs::path& directory, bool in_repository) {
  if (in_repository)
    return split(git.run(directory, {"ls-files", "-zt", "--cached", "--others", "--exclude-standard"}), '\0');
  // An empty repository elsewhere lets git read the .gitignore files without touching the directory.
  const TemporaryDirectory scratch(fs::absolute(fs::temp_directory_path()));
  git.run(scratch.path(), {"init", "--quiet", "--bare", "--template=", ".git"});
  return split(git.run(directory, {"--git-dir=" + (scratch.path() / ".git").string(), "--work-tree=.",
                                   "ls-files", "-zt", "--others", "--exclude-standard"}),
               '\0');
}

std::uint64_t content_size(const struct stat& status) {
  return S_ISREG(status.st_mode) ? static_cast<std::uint64_t>(status.st_size) : 0;
}

// Returns the submodules and nested repositories, which git names without looking inside.
Words add_files(WorkingTree& tree, const std::string& base, Words paths) {
  Words nested;
  // A file with a merge conflict is listed once for each side.
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  for (const std::string& listed : paths) {
    if (listed.empty() || listed.substr(2) == "./") continue;
    std::string path = base + listed.substr(2);
    if (path.ends_with('/')) path.pop_back();
    struct stat status{};
    const bool examined = ::lstat((tree.directory / path).c_str(), &status) == 0;
    if (!examined && (errno == ENOENT || errno == ENOTDIR)) continue;  // Tracked, but deleted.
    if (S_ISDIR(status.st_mode) && fs::exists(tree.directory / path / ".git")) nested.push_back(path + "/");
    tree.files.push_back(
        {.path = std::move(path), .size = content_size(status), .is_chosen = listed[0] != '?'});
  }
  return nested;
}

}  // namespace

WorkingTree WorkingTree::scan(const fs::path& directory, Environment environment) {
  if (!fs::is_directory(directory)) throw InvalidInput(quote(directory.native()) + " is not a directory");
  const Git git(std::move(environment));
  WorkingTree tree{.directory = fs::canonical(directory)};
  const auto prefix = prefix_in_repository(git, tree.directory);
  tree.prefix = prefix.value_or("");
  // A directory that its repository ignores as a whole was still asked for by name.
  const bool ignored =
      !tree.prefix.empty() && git.attempt(tree.directory, {"check-ignore", "-q", "."}).status == 0;

  Words nested = add_files(tree, "", list_paths(git, tree.directory, prefix && !ignored));
  while (!nested.empty()) {
    const std::string base = std::move(nested.back());
    nested.pop_back();
    const fs::path inner = tree.directory / base;
    const Words more = add_files(tree, base, list_paths(git, inner, prefix_in_repository(git, inner) == ""));
    nested.insert(nested.end(), more.begin(), more.end());
  }
  return tree;
}

void WorkingTree::include(const std::string& path) {
  fs::path whole = (directory / path).lexically_normal();
  if (!whole.has_filename()) whole = whole.parent_path();
  struct stat status{};
  if (path.empty() || ::lstat(whole.c_str(), &status) != 0) {
    throw InvalidInput(quote(path) + " is not in the workspace; give a path that starts at " +
                       printable(directory.native()));
  }
  // The last name is not resolved, since a link is sent as a link.
  whole = fs::canonical(whole.parent_path()) / whole.filename();
  if (!contains(directory, whole)) throw InvalidInput(quote(path) + " lies outside the workspace");

  const std::string relative = whole.lexically_relative(directory);
  const std::string inside = relative == "." ? "" : relative + "/";
  bool is_listed = false;
  for (File& file : files) {
    if (file.path != relative && !file.path.starts_with(inside)) continue;
    file.is_chosen = is_listed = true;
  }
  if (is_listed) return;
  if (S_ISDIR(status.st_mode))
    throw InvalidInput(quote(path) + " is empty, or git ignores all of it; name each file to include");
  files.push_back({.path = relative, .size = content_size(status), .is_chosen = true});
}

std::uint64_t WorkingTree::size() const {
  std::uint64_t total = 0;
  for (const File& file : files) total += file.size;
  return total;
}

std::string WorkingTree::largest_entries() const {
  constexpr std::size_t kShown = 5;
  std::map<std::string, std::uint64_t> sizes;
  for (const File& file : files) {
    const std::size_t slash = file.path.find('/');
    if (file.size > 0)
      sizes[slash == std::string::npos ? file.path : file.path.substr(0, slash + 1)] += file.size;
  }
  std::multimap<std::uint64_t, std::string, std::greater<>> by_size;
  for (const auto& [name, bytes] : sizes) by_size.emplace(bytes, name);
  Words shown;
  for (const auto& [bytes, name] : by_size) {
    if (shown.size() == kShown) break;
    shown.push_back(printable(name) + " (" + format_size(bytes) + ")");
  }
  return join(shown, ", ");
}

std::string WorkingTree::apply_command() const {
  std::string command = "git";
  const fs::path from_here = directory.lexically_proximate(fs::current_path());
  if (from_here != ".")
    command += " -C " + shell_word((*from_here.begin() == ".." ? directory : from_here).native());
  // Without this, git takes the paths from the repository's root, and skips them in silence.
  return command + " apply" + (prefix.empty() ? "" : " --directory=" + shell_word(prefix));
}

}  // namespace trimus::cli
