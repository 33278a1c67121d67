#include "worker/workspace/base.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/workspace/snapshot.h"
#include "worker/workspace/tree_reader.h"

namespace trimus::worker {
namespace {

// Empty if there is no such file. A run that forges it hides only its own work.
std::string stamp_of(TreeReader& tree, const std::string& path) {
  const std::optional<Directory::Entry> entry = tree.find(path);
  if (!entry) return {};
  const struct stat& status = entry->status;
  return fmt::format("{} {} {}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

TrackedFiles files_in(const Repository& repository) {
  TrackedFiles files;
  // Each is "MODE TYPE ID\tPATH".
  for (const std::string& line : split(repository.run({"ls-tree", "-r", "-z", kSnapshotBranch}), '\0')) {
    if (line.empty()) continue;
    const std::size_t tab = line.find('\t');
    const std::vector<std::string> words = split(line.substr(0, tab), ' ');
    files.emplace(line.substr(tab + 1), TrackedFile{words.at(0), words.at(2)});
  }
  return files;
}

}  // namespace

std::string Base::commit() const {
  return std::string(trim(repository_.run({"rev-parse", kSnapshotBranch})));
}

void Base::record(const Directory& files, Repository::Hash hash) const {
  repository_.create(hash, /*bare=*/true);
  const SnapshotRules rules{.largest_file = bounds_.max_patch_size, .checkpoint = bounds_.checkpoint};
  TreeReader tree(files);
  std::string stamps;
  for (const LeftOut& file : take_snapshot(files, repository_, rules))
    stamps += file.path + '\0' + stamp_of(tree, file.path) + '\0';
  if (!stamps.empty()) replace_file(stamps_file(), stamps);
}

std::map<std::string, std::string> Base::unrecorded() const {
  if (!fs::exists(stamps_file())) return {};
  const std::vector<std::string> words = split(read_file(stamps_file()), '\0');
  std::map<std::string, std::string> stamps;
  for (std::size_t at = 0; at + 1 < words.size(); at += 2) stamps[words[at]] = words[at + 1];
  return stamps;
}

Withholding::Originals Base::originals() const { return {&repository_, files_in(repository_)}; }

bool Base::is_empty() const {
  return repository_.run({"ls-tree", kSnapshotBranch}).empty() && unrecorded().empty();
}

void Base::make_repository_of(const fs::path& files) const {
  const std::string id = commit();
  const Repository made(git_, files / ".git", bounds_.deadline);
  made.create(Repository::hash_of(id), /*bare=*/false);
  fs::copy(repository_.path() / "objects/pack", made.path() / "objects/pack");
  made.run({"update-ref", kSnapshotBranch, id});
  made.run({"read-tree", kSnapshotBranch});
}

std::vector<LeftOut> Base::write_patch(const Directory& files, const SecretScanner& scanner,
                                       const fs::path& scratch, int out) const {
  const std::string base = commit();
  // Apart from the base, which would otherwise grow with every turn.
  const Repository now(git_, scratch / "now.git", bounds_.deadline);
  now.create(Repository::hash_of(base), /*bare=*/true);
  const fs::path objects = now.path() / "objects";
  write_all(open_file(objects / "info/alternates", O_WRONLY | O_CREAT).get(),
            (repository_.path() / "objects").lexically_relative(objects).native());
  SnapshotRules rules{.tracked = files_in(repository_),
                      .ignore_scratch = scratch / "ignore",
                      .largest_file = bounds_.max_patch_size,
                      .checkpoint = bounds_.checkpoint};
  std::vector<LeftOut> left_out;
  // A data set that the run only read is not missing from the patch.
  TreeReader tree(files);
  for (const auto& [path, stamp] : unrecorded()) {
    rules.skipped.insert(path);
    if (stamp_of(tree, path) == stamp) continue;
    left_out.push_back({path, Omission::kUnsupported,
                        "it was changed or removed, but had a size or a name that a patch cannot carry"});
  }
  std::ranges::move(take_snapshot(files, now, rules), std::back_inserter(left_out));
  if (scanner.has_secrets()) {
    Withholding withholding(scanner, files, {&repository_, std::move(rules.tracked)}, bounds_.checkpoint);
    std::ranges::move(withholding.from_snapshot(now, base), std::back_inserter(left_out));
  }
  write_difference(now, base, out);
  return left_out;
}

void Base::write_difference(const Repository& now, const std::string& base, int out) const {
  std::uint64_t size = 0;
  now.drain(
      {"diff-tree", "-r", "--patch", "--binary", "--find-renames", base, kSnapshotBranch},
      [&](std::string_view bytes) {
        size += bytes.size();
        if (size > bounds_.max_patch_size) {
          throw Oversize(fmt::format(
              "it is larger than {} (workspaces.max_result_size in worker.toml); name what is generated "
              "in .gitignore",
              format_size(bounds_.max_patch_size)));
        }
        write_all(out, bytes);
      });
}

}  // namespace trimus::worker
