#include <fmt/core.h>

#include <map>

#include "shared/text/strings.h"
#include "worker/workspace/results/changes.h"
#include "worker/workspace/results/origins.h"
#include "worker/workspace/results/secret_check.h"

namespace trimus::worker {
namespace {

// Takes a run's commits in order, and follows the files that it was given through their renames.
class CommitSearch {
 public:
  CommitSearch(const Work& work, const Collection& collection)
      : work_(work),
        content_(layers_of(work), collection.scratch, collection.checkpoint),
        check_(content_, &work, collection) {}

  std::optional<LeftOut> first_to_withhold(const layer::Commit& commit) {
    FileList suspects{content_};
    for (const layer::Entry& file : commit.changes) {
      if (file.version.kind != layer::Kind::absent) {
        if (judge(file)) suspects.files.push_back(file);
      } else if (const auto given = layer::find(work_.start, original_of(file.path)); given.has_content()) {
        gone_.files.push_back({original_of(file.path), given});
      }
    }
    FileList made{content_};
    std::ranges::copy_if(suspects.files, std::back_inserter(made.files),
                         [](const layer::Entry& file) { return file.version.has_content(); });
    for (const Origin& origin : find_origins(gone_, made, Likeness::faint))
      originals_[made.files[origin.made].path] = gone_.files[origin.gone].path;
    for (const layer::Entry& file : suspects.files) {
      if (auto verdict = judge(file)) return verdict;
    }
    return std::nullopt;
  }

  bool has_secret_in_name(const std::string& directory) {
    return judge({directory, {layer::Kind::directory}}).has_value();
  }

 private:
  const std::string& original_of(const std::string& path) const {
    const auto found = originals_.find(path);
    return found != originals_.end() ? found->second : path;
  }

  std::optional<LeftOut> judge(const layer::Entry& file) {
    return check_.judge(file, original_of(file.path));
  }

  const Work& work_;
  LayerContent content_;
  SecretCheck check_;
  FileList gone_{content_};
  std::map<std::string, std::string> originals_;
};

}  // namespace

std::vector<const layer::Layer*> layers_of(const Work& work) {
  std::vector<const layer::Layer*> layers = work.layers;
  if (work.commits.contents) layers.insert(layers.begin(), work.commits.contents.get());
  return layers;
}

std::optional<std::string> secret_in_commits(const Work& work, const Collection& collection) {
  const SecretScanner& scanner = collection.scanner;
  if (!scanner.has_secrets()) return std::nullopt;
  CommitSearch search(work, collection);
  for (const layer::Commit& commit : work.commits.commits) {
    collection.checkpoint();
    const std::string name = "commit " + commit.id.hex().substr(0, 12);
    if (!scanner.scan(commit.message).empty()) return fmt::format("the message of {} holds a secret", name);
    if (!scanner.scan(commit.author).empty() || !scanner.scan(commit.committer).empty())
      return fmt::format("the author or committer of {} holds a secret", name);
    if (const auto file = search.first_to_withhold(commit)) {
      // Redacted before quote() can cut a secret in it short.
      const std::string path = collection.log.redactor().without_names().redact(file->path);
      return fmt::format("{} has {}, and {}", name, quote(path), file->why);
    }
  }
  for (const std::string& directory : work.commits.empty_trees) {
    if (search.has_secret_in_name(directory))
      return "the name of an empty directory in a commit holds a secret";
  }
  if (!scanner.scan(work.commits.headers).empty()) return "a header of a commit holds a secret";
  return std::nullopt;
}

}  // namespace trimus::worker
