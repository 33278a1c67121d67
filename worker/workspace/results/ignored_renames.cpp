#include "worker/workspace/results/ignored_renames.h"

#include <algorithm>
#include <map>

#include "worker/workspace/results/origins.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kMostNamesakes = 10'000;

layer::Tree gone_files(const SurveyedRun& run) {
  const std::vector<Scanned>& entries = run.survey.entries;
  layer::Tree gone;
  auto found = entries.begin();
  for (const layer::Entry& entry : run.start) {
    while (found != entries.end() && found->path < entry.path) ++found;
    if (entry.version.size > 0 && (found == entries.end() || found->path != entry.path))
      gone.push_back(entry);
  }
  return gone;
}

const Scanned& entry_at(const Survey& survey, const std::string& path) {
  return *std::ranges::lower_bound(survey.entries, path, {}, &Scanned::path);
}

bool is_in_ignored_directory(const Survey& survey, const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash != std::string::npos && entry_at(survey, path.substr(0, slash)).is_ignored;
}

// Those that are not ignored take part too, since one of them may be what a file became.
layer::Tree new_files_outside_ignored_directories(const SurveyedRun& run) {
  layer::Tree made;
  for (const Scanned& entry : run.survey.entries) {
    const std::optional<layer::Version> version = run.checkout.version_of(entry);
    if (version && version->size > 0 && version->id.empty() && !layer::objection_to(entry.path) &&
        !layer::find(run.start, entry.path).has_content() && !is_in_ignored_directory(run.survey, entry.path))
      made.push_back({entry.path, *version});
  }
  return made;
}

// An ignored directory holds much that resembles the sources. So a file there counts only if it kept its
// name, is no unchanged copy such as a build leaves, and is no installed package that replaces a vendored
// one.
layer::Tree edited_namesakes(const SurveyedRun& run, const layer::Tree& gone, TreeContent& left) {
  std::map<std::string, std::set<layer::ObjectId>> ids_by_name;
  std::set<std::uint64_t> sizes;
  for (const layer::Entry& file : gone) {
    ids_by_name[name_of(file.path)].insert(file.version.id);
    sizes.insert(file.version.size);
  }
  layer::Tree found;
  const Visit consider = [&](const Directory&, const std::string& above, const Directory::Entry& entry) {
    run.checkpoint();
    const auto ids = ids_by_name.find(entry.name);
    if (ids == ids_by_name.end() || !S_ISREG(entry.status.st_mode) || found.size() == kMostNamesakes) return;
    const std::string path = above + entry.name;
    const std::string from_top = '/' + path;
    if (from_top.find("/site-packages/") != std::string::npos ||
        from_top.find("/node_modules/") != std::string::npos || layer::objection_to(path))
      return;
    const layer::Entry file{path, left.open_up(path)};
    if (!sizes.contains(file.version.size) || !ids->second.contains(left.compute_id(file, run.hash)))
      found.push_back(file);
  };
  TreeReader tree(run.files);
  for (const Scanned& entry : run.survey.entries) {
    if (entry.is_ignored && entry.is_directory() && !is_in_ignored_directory(run.survey, entry.path))
      walk_tree(tree.open(entry.path + '/'), Directory::Access::take, entry.path + '/', consider);
  }
  return found;
}

}  // namespace

std::set<std::string> find_ignored_renames(const SurveyedRun& run, ContentSource& given) {
  FileList gone{given, gone_files(run)};
  if (gone.files.empty() || std::ranges::none_of(run.survey.entries, &Scanned::is_ignored)) return {};
  TreeContent left(run.files, run.checkpoint);
  const FileList inside{left, edited_namesakes(run, gone.files, left)};
  const FileList outside{left, new_files_outside_ignored_directories(run)};
  const auto is_ignored = [&](const layer::Entry& file) {
    return entry_at(run.survey, file.path).is_ignored;
  };
  if (inside.files.empty() && std::ranges::none_of(outside.files, is_ignored)) return {};

  std::set<std::string> moved;
  for (const Origin& origin : find_origins(gone, outside, Likeness::rename)) {
    if (is_ignored(outside.files[origin.made])) moved.insert(outside.files[origin.made].path);
    gone.files[origin.gone] = {};
  }
  std::erase(gone.files, layer::Entry());
  for (const Origin& origin : find_origins(gone, inside, Likeness::rename))
    moved.insert(inside.files[origin.made].path);
  return moved;
}

}  // namespace trimus::worker
