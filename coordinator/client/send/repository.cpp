#include "coordinator/client/send/repository.h"

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"
#include "shared/tree/ignore_pattern.h"
#include "shared/tree/ignore_rules.h"

namespace trimus::cli {
namespace {

bool has_git_entry(const fs::path& directory) {
  std::error_code unreadable;
  return fs::exists(fs::symlink_status(directory / ".git", unreadable));
}

// Git passes over a `.git` that it cannot use, and so over that repository's ignore rules. `top` is where it
// found a repository, if anywhere.
void require_no_damaged_repository(const LocalGit& git, const fs::path& top = {}) {
  fs::path nearest = git.directory();
  while (!has_git_entry(nearest) && nearest.has_relative_path()) nearest = nearest.parent_path();
  const fs::path entry = nearest / ".git";
  if (nearest == top || git.in("/").attempt({"rev-parse", "--resolve-git-dir", entry}).status == 0) return;
  throw InvalidInput(printable(entry.native()) +
                     " is damaged, or points to a repository that is gone, so what git ignores there is "
                     "unknown. Repair it (for a moved worktree, with `git worktree repair`), or remove it to "
                     "send a plain directory");
}

// As for git, what is missing or is no file says nothing.
std::string text_if_present(const fs::path& file) {
  std::error_code missing;
  return fs::is_regular_file(file, missing) ? read_file(file) : std::string();
}

fs::path global_ignore_file(const LocalGit& git) {
  const CommandResult set = git.attempt({"config", "--null", "--path", "--get", "core.excludesFile"});
  if (set.status > 1) git.fail(set.err);
  if (set.status == 0) return set.out.substr(0, set.out.find('\0'));
  if (const auto config = variable(git.environment(), "XDG_CONFIG_HOME"))
    return fs::path(*config) / "git/ignore";
  const auto home = variable(git.environment(), "HOME");
  return home ? fs::path(*home) / ".config/git/ignore" : fs::path();
}

// Carries the rules down from the top, a directory at a time.
void settle_outside_rules(LocalRepository& repository, std::string rules) {
  fs::path above = repository.top;
  for (const std::string_view name : records_of(repository.prefix, '/')) {
    if (!fs::is_symlink(above / ".gitignore"))
      rules += rules_as_written(text_if_present(above / ".gitignore"));
    if (IgnoreRules().with("", rules).ignores(name, true)) repository.ignores_directory = true;
    rules = rules_within(name, rules);
    above /= name;
  }
  repository.outside_rules = std::move(rules);
}

// Without the scheme and the login, which differ between a laptop and CI. Empty for a path on this host.
std::string place_of_remote(std::string_view url) {
  if (const std::size_t scheme = url.find("://"); scheme != url.npos) {
    url.remove_prefix(scheme + 3);
  } else if (url.find(':') >= url.find('/')) {
    return {};
  }
  url = url.substr(0, url.find('?'));
  url.remove_prefix(url.rfind('@', url.find('/')) + 1);
  if (url.ends_with('/')) url.remove_suffix(1);
  if (url.ends_with(".git")) url.remove_suffix(4);
  std::string place(url);
  std::ranges::replace(place, ':', '/');
  return place;
}

}  // namespace

bool may_be_in_repository(const fs::path& directory) {
  return has_git_entry(directory) ||
         (directory.has_relative_path() && may_be_in_repository(directory.parent_path()));
}

std::optional<LocalRepository> LocalRepository::find(const LocalGit& git) {
  if (!may_be_in_repository(git.directory())) return std::nullopt;
  std::future<fs::path> global_file = std::async(std::launch::async, global_ignore_file, std::cref(git));
  // It exits with 1, and leaves out the last line, if there is no commit.
  const CommandResult result =
      git.attempt({"rev-parse", "--is-inside-work-tree", "--show-object-format", "--show-cdup", "--git-path",
                   "info/exclude", "--quiet", "--verify", "HEAD"});
  if (result.status > 1) require_no_damaged_repository(git);
  if (LocalGit::found_no_repository(result)) return std::nullopt;
  if (result.out.starts_with("false")) {
    git.fail(
        "it is in a bare repository or a .git, and not in a work tree, so what is ignored there is unknown. "
        "Name the top of the work tree");
  }
  const std::vector<std::string_view> lines = records_of(result.out);
  const bool has_commit = result.status == 0;
  if (result.status > 1 || lines.size() < (has_commit ? 5U : 4U)) git.fail(result.err);

  LocalRepository repository{.top = git.directory(),
                             .hash = lines[1] == "sha256" ? layer::Hash::sha256 : layer::Hash::sha1};
  if (has_commit) repository.head = layer::ObjectId::from_hex(lines.back());
  for (auto steps = std::ranges::count(lines[2], '/'); steps > 0; --steps) {
    repository.prefix.insert(0, repository.top.filename().native() + '/');
    repository.top = repository.top.parent_path();
  }
  require_no_damaged_repository(git, repository.top);
  // The path may have line ends in it.
  const std::string exclude_file(lines[3].begin(), lines[lines.size() - (has_commit ? 2 : 1)].end());
  settle_outside_rules(repository, rules_as_written(text_if_present(repository.top / global_file.get())) +
                                       rules_as_written(text_if_present(git.directory() / exclude_file)));
  return repository;
}

std::string rules_of_nested_repository(const fs::path& directory, const std::string& nested) {
  fs::path git_directory = git_directory_of(directory / nested);
  git_directory /= trim(text_if_present(git_directory / "commondir"));
  return rules_above(nested, text_if_present(git_directory / "info/exclude"));
}

std::string name_of_project(const LocalGit& git, const LocalRepository& repository) {
  std::string name = place_of_remote(git.look_up({"config", "--get", "remote.origin.url"}));
  if (name.empty() && !repository.head.empty())
    name = git.look_up({"rev-list", "--first-parent", "--max-parents=0", repository.head.hex(), "--"});
  return name.empty() ? name : name + '\n' + repository.prefix;
}

TrackedFiles::TrackedFiles(LocalGit git) : git_(std::move(git)) {
  const bool has_index = may_be_in_repository(git_.directory());
  indexes_[""] = has_index ? std::async(std::launch::async, read_index, git_)
                           : std::async(std::launch::deferred, [] { return Index(); });
}

TrackedFiles::Index TrackedFiles::read_index(const LocalGit& git) {
  CommandResult result = git.attempt({"ls-files", "-z"});
  if (result.status != 0 && !LocalGit::found_no_repository(result)) git.fail(result.err);
  Index index{.listing = std::make_unique<const std::string>(std::move(result.out))};
  index.paths = records_of(*index.listing, '\0');
  return index;
}

const TrackedFiles::Index& TrackedFiles::index_at(const std::string& directory) {
  const std::lock_guard lock(mutex_);
  std::shared_future<Index>& index = indexes_[directory];
  if (!index.valid()) {
    index = std::async(std::launch::deferred, [this, path = git_.directory() / directory] {
      return has_git_entry(path) ? read_index(git_.in(path)) : Index();
    });
  }
  return index.get();
}

bool TrackedFiles::contains(const std::string& path) {
  if (path.empty()) return !index_at("").paths.empty();
  for (std::size_t start = 0;;) {
    const std::vector<std::string_view>& paths = index_at(path.substr(0, start)).paths;
    const std::string_view rest = std::string_view(path).substr(start);
    const std::string as_directory = std::string(rest) + '/';
    const auto within = std::ranges::lower_bound(paths, std::string_view(as_directory));
    if (std::ranges::binary_search(paths, rest) ||
        (within != paths.end() && within->starts_with(as_directory)))
      return true;
    start = path.find('/', start) + 1;
    if (start == 0) return false;
  }
}

}  // namespace trimus::cli
