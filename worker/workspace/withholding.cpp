#include "worker/workspace/withholding.h"

#include <algorithm>
#include <map>

#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "worker/workspace/artifacts.h"

namespace trimus::worker {
namespace {

struct Change {
  char kind = 0;  // As git has it: A, D, M, R or T.
  std::string original;
  std::string path;
};

std::vector<Change> changes_since(const Repository& repository, const std::string& commit,
                                  std::vector<std::string> options) {
  options.insert(options.begin(), {"diff-tree", "-r", "-z", "--name-status"});
  options.insert(options.end(), {commit, kSnapshotBranch});
  const std::vector<std::string> words = split(repository.run(options), '\0');
  std::vector<Change> changes;
  for (std::size_t at = 0; at + 1 < words.size();) {
    const char kind = words[at].at(0);
    const std::size_t paths = kind == 'R' ? 2 : 1;
    changes.push_back({kind, words.at(at + 1), words.at(at + paths)});
    at += 1 + paths;
  }
  return changes;
}

// The deleted file from which each of `suspects` may have been made. The faintest likeness counts, since a
// secret can outweigh the rest of a small file, and a deletion without its other half loses work.
std::map<std::string, std::string> origins_of(const std::map<std::string, LeftOut>& suspects,
                                              const Repository& repository, const std::string& base) {
  // Without them in the base, git also finds a file that was moved over another.
  constexpr const char* kBefore = "refs/heads/before";
  Amendments without;
  for (const auto& entry : suspects) without[entry.first] = std::nullopt;
  amend_commit(repository, base, without, kBefore);
  std::map<std::string, std::string> origins;
  for (Change& change : changes_since(repository, kBefore, {"--find-renames=1%", "-l0", "--diff-filter=R"})) {
    if (suspects.contains(change.path)) origins[change.path] = std::move(change.original);
  }
  return origins;
}

}  // namespace

std::optional<std::string> Withholding::new_secret_in_name(const std::string& path,
                                                           const std::string& original) const {
  const SecretScanner::Findings now = scanner_.scan(path);
  if (now.empty()) return std::nullopt;
  SecretScanner::Findings before;
  if (originals_.files.contains(original)) before = scanner_.scan(original);
  for (std::size_t end = path.find('/'); end != path.npos; end = path.find('/', end + 1)) {
    const std::string directory = path.substr(0, end + 1);
    if (has_directory(originals_.files, directory)) before.merge(scanner_.scan(directory));
  }
  return scanner_.new_secret(now, before);
}

bool Withholding::is_unchanged(const std::string& path, const TrackedFile& original) {
  if (!tree_.find(path).value().is_file()) return false;
  const UniqueFd file = tree_.open_file(path);
  bool is_same = true;
  std::string ours;
  originals_.repository->drain({"cat-file", "blob", original.id}, [&](std::string_view bytes) {
    ours.resize(bytes.size());
    is_same = is_same && read_some(file.get(), ours) == bytes.size() && ours == bytes;
  });
  ours.resize(1);
  return is_same && read_some(file.get(), ours) == 0U;
}

std::optional<LeftOut> Withholding::judge_content(const std::string& path, const std::string& original) {
  bool is_searched = false;
  const SecretScanner::Findings now = scanner_.scan_stream([&](const SecretScanner::Sink& take) {
    is_searched = tree_.read(path, [&](std::size_t depth, std::string_view bytes) {
      checkpoint_();
      take(depth, bytes);
    });
  });
  if (now.empty() && is_searched) return std::nullopt;
  SecretScanner::Findings before;
  if (const auto tracked = originals_.files.find(original); tracked != originals_.files.end()) {
    // The original is not expanded, so this is what lets out an archive that the run was given.
    if (is_unchanged(path, tracked->second)) return std::nullopt;
    before = scanner_.scan_stream([&](const SecretScanner::Sink& take) {
      originals_.repository->drain({"cat-file", "blob", tracked->second.id},
                                   [&](std::string_view bytes) { take(0, bytes); });
    });
  }
  if (auto secret = scanner_.new_secret(now, before))
    return LeftOut{path, Omission::kSecret, "it holds a secret", std::move(secret)};
  if (is_searched) return std::nullopt;
  return LeftOut{path, Omission::kSecret,
                 "it cannot be searched for secrets, as a 7z or RAR archive or one that expands too far"};
}

std::optional<LeftOut> Withholding::judge(const std::string& path, const std::string& original) {
  checkpoint_();
  if (auto secret = new_secret_in_name(path, original))
    return LeftOut{path, Omission::kSecret, "its name holds a secret", std::move(secret)};
  return judge_content(path, original);
}

std::vector<LeftOut> Withholding::from_list(std::vector<std::string>& paths) {
  std::vector<LeftOut> withheld;
  std::erase_if(paths, [&](const std::string& path) {
    std::optional<LeftOut> verdict = judge(path, path);
    if (verdict) withheld.push_back(std::move(*verdict));
    return verdict.has_value();
  });
  return withheld;
}

std::vector<LeftOut> Withholding::from_snapshot(const Repository& repository, const std::string& base) {
  std::map<std::string, LeftOut> suspects;
  std::vector<std::string> added;
  bool has_deletions = false;
  for (const Change& change : changes_since(repository, base, {"--no-renames"})) {
    if (change.kind == 'D') {
      has_deletions = true;
    } else if (auto verdict = judge(change.path, change.path)) {
      suspects.emplace(change.path, std::move(*verdict));
    } else if (change.kind == 'A') {
      added.push_back(change.path);
    }
  }
  if (suspects.empty()) return {};

  std::vector<LeftOut> withheld;
  std::vector<std::string> restored;
  if (has_deletions) {
    for (const auto& [path, origin] : origins_of(suspects, repository, base)) {
      if (judge(path, origin)) {
        restored.push_back(origin);
        withheld.push_back({origin, Omission::kSecret,
                            "it may have been renamed to a file that holds a secret, so it is not deleted"});
      } else {
        suspects.erase(path);
      }
    }
  }
  for (std::string& path : remove_clashes(added, restored))
    withheld.push_back({std::move(path), Omission::kSecret, "a file that is not deleted is in its way"});
  for (auto& entry : suspects) withheld.push_back(std::move(entry.second));

  Amendments undone;
  for (const LeftOut& file : withheld) {
    const auto tracked = originals_.files.find(file.path);
    undone[file.path] = tracked == originals_.files.end() ? std::nullopt : std::optional(tracked->second);
  }
  amend_commit(repository, kSnapshotBranch, undone, kSnapshotBranch);
  return withheld;
}

}  // namespace trimus::worker
