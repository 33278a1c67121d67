#include "worker/workspace/results/line_diffs.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <stdexcept>

#include "shared/os/child_process.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/workspace/cache/pack.h"

namespace trimus::worker {
namespace {

// For both sides of one file. Git runs outside the task's limits, and takes about 100 bytes for each line.
constexpr std::uint64_t kMostBytesCompared = 32 * kMiB;
constexpr std::uint64_t kMostLinesCompared = 1'000'000;
constexpr std::chrono::milliseconds kBetweenCheckpoints{50};
constexpr std::size_t kLongestComplaint = 512;

UniqueFd create_in(const fs::path& directory, const char* name) {
  return open_file(directory / name, O_RDWR | O_CREAT | O_EXCL);
}

void create_bare_repository(const fs::path& path, layer::Hash hash) {
  fs::create_directory(path / "refs");
  write_all(create_in(path, "HEAD").get(), "ref: refs/heads/main\n");
  write_all(create_in(path, "config").get(),
            fmt::format("[core]\nrepositoryformatversion = 1\nbare = true\npackedGitWindowSize = 4m\n"
                        "packedGitLimit = 16m\n[extensions]\nobjectformat = {}\n",
                        hash == layer::Hash::sha256 ? "sha256" : "sha1"));
}

// Returns the ids of two trees, in which each file is named by its index.
std::pair<layer::ObjectId, layer::ObjectId> pack_both_sides(ChangeSet& changes,
                                                            const std::vector<PathChange*>& files,
                                                            layer::Hash hash, const fs::path& repository) {
  std::set<layer::ObjectId> unpacked;
  std::string before;
  std::string after;
  for (std::size_t index = 0; index < files.size(); ++index) {
    const std::string start = fmt::format("100644 {:08}", index) + '\0';
    before.append(start).append(files[index]->base().version.id.raw());
    after.append(start).append(files[index]->after.version.id.raw());
    unpacked.insert({files[index]->base().version.id, files[index]->after.version.id});
  }
  PackWriter pack(repository / "objects", hash, unpacked.size() + 2);
  const auto add = [&](ContentSource& content, const layer::Entry& file) {
    if (unpacked.erase(file.version.id) == 0) return;
    pack.add(PackWriter::Type::blob, file.version.id, file.version.size,
             [&](const layer::Sink& take) { content.read(file, take); });
  };
  for (const PathChange* file : files) {
    add(changes.old_content(), file->base());
    add(changes.new_content(), file->after);
  }
  const std::pair trees(layer::id_of(hash, before, "tree"), layer::id_of(hash, after, "tree"));
  pack.add(PackWriter::Type::tree, trees.first, before);
  pack.add(PackWriter::Type::tree, trees.second, after);
  pack.finish();
  return trees;
}

}  // namespace

std::optional<std::uint64_t> count_lines(ContentSource& content, const layer::Entry& file) {
  std::uint64_t lines = 0;
  bool is_text = true;
  char last = '\n';
  const auto count = [&](std::string_view bytes) {
    is_text = is_text && bytes.find('\0') == bytes.npos;
    if (!is_text || bytes.empty()) return;
    lines += static_cast<std::uint64_t>(std::ranges::count(bytes, '\n'));
    last = bytes.back();
  };
  // Most binary files show it at once.
  const std::string start = content.read_start(file, 64 * kKiB);
  count(start);
  if (is_text && start.size() < file.version.size) {
    lines = 0;
    content.read(file, count);
  }
  return is_text ? std::optional(lines + (last == '\n' ? 0 : 1)) : std::nullopt;
}

void mark_mergeable(ChangeSet& changes) {
  for (PathChange* change : changes.delivered_files()) {
    const layer::Version& before = change->base().version;
    const layer::Version& after = change->after.version;
    if (!before.has_content() || !after.has_content() || before.id == after.id ||
        (before.kind == layer::Kind::link) != (after.kind == layer::Kind::link) ||
        before.size + after.size > kMostBytesCompared)
      continue;
    const auto new_lines = count_lines(changes.new_content(), change->after);
    const auto old_lines = new_lines ? count_lines(changes.old_content(), change->base()) : std::nullopt;
    change->is_mergeable = old_lines && *old_lines + *new_lines <= kMostLinesCompared;
  }
}

LineDiffs::LineDiffs(ChangeSet& changes, layer::Hash hash, const fs::path& scratch,
                     const Collection& collection) {
  std::vector<PathChange*> files = changes.delivered_files();
  std::erase_if(files, [](const PathChange* change) { return !change->is_mergeable; });
  if (files.empty()) return;
  const TemporaryDirectory repository(scratch);
  create_bare_repository(repository.path(), hash);
  const auto [before, after] = pack_both_sides(changes, files, hash, repository.path());

  output_ = create_in(scratch, "hunks");
  const UniqueFd complaints = memory_file("git-stderr", {});
  ChildProcess git({.argv = {collection.git, "diff-tree", "--patch", "--text", before.hex(), after.hex()},
                    .environment = {{"GIT_DIR", "."},
                                    {"GIT_CONFIG_NOSYSTEM", "1"},
                                    {"GIT_ATTR_NOSYSTEM", "1"},
                                    {"LC_ALL", "C"}},
                    .descriptors = {{STDOUT_FILENO, output_.get()}, {STDERR_FILENO, complaints.get()}},
                    .directory = repository.path(),
                    .new_session = true});
  while (!git.wait_until(Clock::now() + kBetweenCheckpoints)) collection.checkpoint();
  if (git.wait() != 0) {
    std::string complaint;
    layer::read_pieces(complaints.get(), kLongestComplaint,
                       [&](std::string_view bytes) { complaint += bytes; });
    throw std::runtime_error("git diff-tree failed: " + printable(trim(complaint)));
  }
  index(scratch / "hunks", files);
}

// A line of a file cannot be mistaken for a header, since it has a mark in front.
void LineDiffs::index(const fs::path& output, const std::vector<PathChange*>& files) {
  constexpr std::string_view kHeader = "diff --git a/";
  std::ifstream stream(output, std::ios::binary);
  Range* range = nullptr;
  std::uint64_t offset = 0;
  for (std::string line; std::getline(stream, line); offset += line.size() + 1) {
    if (line.starts_with(kHeader)) {
      range = &hunks_[files.at(std::stoul(line.substr(kHeader.size())))];
    } else if (range != nullptr && (range->size > 0 || line.starts_with("@@"))) {
      if (range->size == 0) range->start = offset;
      range->size += line.size() + 1;
    }
  }
  if (!stream.eof() || hunks_.size() != files.size())
    throw std::runtime_error("git diff-tree did not compare every file");
}

void LineDiffs::write(const PathChange& change, const layer::Sink& out) const {
  const Range& range = hunks_.at(&change);
  checked(::lseek(output_.get(), static_cast<off_t>(range.start), SEEK_SET), "find a file's hunks");
  std::string buffer(std::min(range.size, 256 * kKiB), '\0');
  for (std::uint64_t left = range.size; left > 0;) {
    const std::size_t count =
        read_some(output_.get(), std::span(buffer).first(std::min(left, buffer.size()))).value_or(0);
    if (count == 0) throw std::runtime_error("the output of git diff-tree ends too soon");
    out({buffer.data(), count});
    left -= count;
  }
}

}  // namespace trimus::worker
