#include <fmt/core.h>

#include <algorithm>

#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/workspace/git/commit_layers.h"
#include "worker/workspace/git/git.h"
#include "worker/workspace/git/mirror.h"
#include "worker/workspace/git/objects.h"

namespace trimus::worker {
namespace {

constexpr int kDeepestSubmodule = 5;
constexpr std::size_t kMostSubmodules = 100;
constexpr std::size_t kMostPointersNamed = 10;

// What .gitmodules says of one submodule.
struct Module {
  std::string name;
  std::string url;
  bool is_skipped = false;
};

std::optional<Module> module_at(const std::map<std::string, std::string>& settings, const std::string& path) {
  constexpr std::string_view kSection = "submodule.";
  constexpr std::string_view kPath = ".path";
  for (const auto& [key, value] : settings) {
    if (value != path || !key.ends_with(kPath) || key.size() <= kSection.size() + kPath.size()) continue;
    const std::string stem = key.substr(0, key.size() - kPath.size());
    const auto url = settings.find(stem + ".url");
    const auto update = settings.find(stem + ".update");
    if (url == settings.end()) continue;
    return Module{stem.substr(kSection.size()), url->second,
                  update != settings.end() && update->second == "none"};
  }
  return std::nullopt;
}

// A repository and its submodules, which share the limits of one workspace.
class Clones {
 public:
  Clones(const GitContext& context, std::optional<int> depth) : context_(context), depth_(depth) {}

  // Adds nothing if it throws, unless the work was stopped.
  void add(const Remote& remote, const std::string& ref, const std::string& directory, int nesting) {
    const std::uint64_t max_size = context_.config.max_size;
    History history = clone_from_mirror(context_, remote, ref, depth_, max_size - mirrors_size_);
    history.directory = directory;
    CommitListing listing;
    if (!history.head.empty()) listing = list_commit(context_, remote.url(), history.objects, history.head);
    const std::uint64_t size = layer::size_of(listing.entries);
    if (size > max_size - files_size_) {
      throw Oversize(fmt::format("the commit's files hold more than {} (workspaces.max_size in worker.toml)",
                                 format_size(max_size)));
    }
    if (files_ + listing.entries.size() > kMostGitEntries)
      throw std::runtime_error("the commit has more files than a workspace can hold");
    layer::Tree submodules;
    for (const layer::Entry& entry : listing.entries) {
      if (!directory.empty()) check_git_path(directory + entry.path);
      if (entry.version.kind == layer::Kind::submodule) submodules.push_back(entry);
    }
    files_ += listing.entries.size();
    files_size_ += size;
    mirrors_size_ = std::min(max_size, mirrors_size_ + history.objects.front()->size);
    history.index = std::move(listing.entries);
    const std::size_t place = histories_.size();
    histories_.push_back(std::move(history));

    for (const layer::Entry& entry : submodules) {
      const std::string settings = add_submodule(remote, module_at(listing.modules, entry.path),
                                                 entry.version.id, directory + entry.path, nesting + 1);
      histories_[place].files["config"] += settings;
    }
  }

  std::vector<History> take() {
    if (submodules_ > kMostSubmodules) {
      context_.notice(fmt::format("{} more submodules are left empty: only the first {} are cloned",
                                  submodules_ - kMostSubmodules, kMostSubmodules));
    }
    return std::move(histories_);
  }

 private:
  // Returns the settings that `git submodule init` would add to its parent's.
  std::string add_submodule(const Remote& parent, const std::optional<Module>& module,
                            const layer::ObjectId& commit, const std::string& path, int nesting) {
    if (++submodules_ > kMostSubmodules) return {};
    try {
      if (!module) throw std::runtime_error(".gitmodules gives no URL for it");
      if (module->is_skipped) throw std::runtime_error(".gitmodules says `update = none`");
      if (nesting > kDeepestSubmodule)
        throw std::runtime_error(fmt::format("submodules nest more than {} deep there", kDeepestSubmodule));
      const Remote remote = parent.submodule(module->url);
      std::string settings = fmt::format("[submodule {}]\n\tactive = true\n\turl = {}\n",
                                         quote_setting(module->name), quote_setting(remote.url()));
      add(remote, commit.hex(), path + '/', nesting);
      return settings;
    } catch (const RunRefused&) {
      throw;
    } catch (const std::system_error&) {
      throw;  // The worker is at fault, and not the submodule.
    } catch (const std::exception& error) {
      check_progress(context_);
      context_.notice(fmt::format("the submodule {} is left empty: {}", quote(path), error.what()));
      return {};
    }
  }

  const GitContext& context_;
  const std::optional<int> depth_;
  std::vector<History> histories_;
  std::size_t submodules_ = 0;
  std::size_t files_ = 0;
  std::uint64_t files_size_ = 0;
  std::uint64_t mirrors_size_ = 0;
};

void name_lfs_pointers(const GitContext& context, std::vector<std::string> paths) {
  if (paths.empty()) return;
  const std::size_t others = paths.size() - std::min(paths.size(), kMostPointersNamed);
  paths.resize(paths.size() - others);
  for (std::string& path : paths) path = quote(path);
  context.notice(fmt::format("these Git LFS files are pointers, without their content: {}{}",
                             join(paths, ", "), others > 0 ? fmt::format(" and {} more", others) : ""));
}

}  // namespace

Source fetch_repository(const GitContext& context, const GitSource& git, const Environment& secrets) {
  Source source;
  refuse_on_failure("cannot clone " + git.url, [&] {
    if (context.sandbox == nullptr) {
      throw std::runtime_error("git runs in a sandbox, and this worker has none (" + context.no_sandbox +
                               "); mend that, or use --workspace");
    }
    context.notice("cloning " + git.url);
    Clones clones(context, git.depth);
    clones.add(Remote(git, secrets, context.config), git.ref.value_or("HEAD"), "", 0);
    source.histories = clones.take();
    source.layers = layers_of_commits(context, source.histories);
    name_lfs_pointers(context, lfs_pointers_in(source));
  });
  if (source.histories.front().head.empty())
    context.notice("the repository has no default branch, so the workspace is empty; try --ref");
  return source;
}

}  // namespace trimus::worker
