#include "coordinator/client/send/history.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <unordered_map>
#include <unordered_set>

#include "coordinator/client/send/history_search.h"
#include "shared/base/invalid_input.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/tree/nameless_file.h"

namespace trimus::cli {
namespace {

std::string_view first_word(std::string_view line) { return line.substr(0, line.find(' ')); }

struct Ancestry {
  std::vector<std::string> commits;
  CommitHistory::Ids cut;  // Those whose parents are left out.
};

// Walks a generation at a time through what `rev-list --parents` printed. Nothing if that ends too soon.
std::optional<Ancestry> walk_parents(std::string_view listing, std::string_view head, std::size_t depth) {
  std::unordered_map<std::string_view, std::string_view> parents;
  for (const std::string_view line : records_of(listing))
    parents.emplace(first_word(line), line.substr(head.size()));
  Ancestry ancestry;
  std::unordered_set<std::string_view> seen{head};
  for (std::vector<std::string_view> generation{head}; !generation.empty(); --depth) {
    for (const std::string_view commit : std::exchange(generation, {})) {
      const auto found = parents.find(commit);
      if (found == parents.end()) return std::nullopt;
      ancestry.commits.emplace_back(commit);
      if (depth == 1 && !found->second.empty()) ancestry.cut.emplace(commit);
      for (std::size_t at = 1; depth > 1 && at < found->second.size(); at += head.size() + 1) {
        const std::string_view parent = found->second.substr(at, head.size());
        if (seen.insert(parent).second) generation.push_back(parent);
      }
    }
  }
  return ancestry;
}

layer::Version version_of(layer::Hash hash, std::string_view content) {
  return {layer::Kind::file, layer::id_of(hash, content), content.size()};
}

// Gives its size.
std::uint64_t write_pack(const LocalGit& git, const std::string& objects, int out, std::uint64_t limit) {
  const UniqueFd in = memory_file("objects", objects);
  const UniqueFd complaints = memory_file("complaints", {});
  Command command = git.command({"pack-objects", "--quiet", "--stdout", "--delta-base-offset"});
  command.descriptors = {{STDIN_FILENO, in.get()}, {STDOUT_FILENO, out}, {STDERR_FILENO, complaints.get()}};
  ChildProcess process(command);
  for (;;) {
    const std::optional<int> status = process.wait_until(Clock::now() + std::chrono::milliseconds(100));
    const auto size = static_cast<std::uint64_t>(checked(::lseek(out, 0, SEEK_CUR), "measure a pack"));
    if (size > limit) {
      throw InvalidInput(fmt::format(
          "the commits are over the limit of {} (the coordinator's limits.workspace_size); bring fewer",
          format_size(limit)));
    }
    if (status == 0) return size;
    if (status) git.fail(protocol::read_part(complaints.get(), 0));
  }
}

}  // namespace

void require_whole_repository(const WorkingTree& tree) {
  const std::optional<LocalRepository>& repository = tree.repository();
  if (!repository) throw InvalidInput(printable(tree.directory().native()) + " is not in a git repository");
  if (repository->prefix.empty()) return;
  throw InvalidInput(fmt::format(
      "{} is a subdirectory of its repository, whose commits would bring all the other files along. To send "
      "those too, use --workspace {}",
      printable(tree.directory().native()), printable(repository->top.native())));
}

CommitHistory::CommitHistory(const WorkingTree& tree, std::optional<std::size_t> depth)
    : git_(tree.git()), head_(tree.repository().value().head) {
  find_commits(depth);
  find_refs();
}

void CommitHistory::find_commits(std::optional<std::size_t> depth) {
  const std::string head = head_.hex();
  std::optional<Ancestry> ancestry;
  // Git lists by date, so a few generations may lie far apart.
  for (std::size_t count = depth ? 4 * *depth + 100 : INT_MAX; !ancestry; count *= 8) {
    const std::string most = "--max-count=" + std::to_string(std::min<std::size_t>(count, INT_MAX));
    ancestry =
        walk_parents(git_.run({"rev-list", "--parents", most, head, "--"}), head, depth.value_or(SIZE_MAX));
    if (!ancestry && count >= INT_MAX) git_.fail("a commit lacks its parent");
  }
  commits_ = std::move(ancestry->commits);

  // A shallow clone's oldest commits are listed as if they had no parents.
  if (const fs::path file = git_.directory() / git_.look_up({"rev-parse", "--git-path", "shallow"});
      fs::exists(file)) {
    const std::vector<std::string> lines = split(read_file(file), '\n');
    const Ids oldest(lines.begin(), lines.end());
    for (const std::string& commit : commits_) {
      if (oldest.contains(commit)) ancestry->cut.insert(commit);
    }
  }
  for (const std::string& commit : ancestry->cut) shallow_ += commit + '\n';
}

void CommitHistory::find_refs() {
  constexpr std::string_view kBranches = "refs/heads/";
  constexpr std::string_view kPeeled = "^{}";
  if (const std::string ref = git_.look_up({"symbolic-ref", "--quiet", "HEAD"}); ref.starts_with(kBranches)) {
    branch_ = ref.substr(kBranches.size());
    packed_refs_ = head_.hex() + ' ' + ref + '\n';
  }
  const std::unordered_set<std::string_view> sent(commits_.begin(), commits_.end());
  const std::string listing = git_.look_up({"show-ref", "--tags", "--dereference"}) + '\n';
  const std::vector<std::string_view> lines = records_of(listing);
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const std::string_view tag = lines[index];
    // An annotated tag is followed by what it points at in the end.
    const bool is_annotated = index + 1 < lines.size() && lines[index + 1].ends_with(kPeeled);
    if (is_annotated) ++index;
    if (!sent.contains(first_word(lines[index]))) continue;
    packed_refs_.append(tag) += '\n';
    if (is_annotated) tags_.emplace(first_word(tag));
  }
}

layer::Manifest CommitHistory::description() const {
  const layer::Hash hash = head_.hash();
  return {.hash = hash,
          .head = head_,
          .attachments = {{"branch", version_of(hash, branch_)},
                          {"packed-refs", version_of(hash, packed_refs_)},
                          {"shallow", version_of(hash, shallow_)}}};
}

CommitHistory::Held CommitHistory::held() const {
  Held held{head_.hex(), tags_};
  held.commits_and_tags.insert(commits_.begin(), commits_.end());
  return held;
}

bool CommitHistory::can_build_on(const Held& earlier) const {
  return git_.attempt({"merge-base", "--is-ancestor", earlier.head, head_.hex()}).status == 0;
}

std::string CommitHistory::list_objects(const Held& earlier) const {
  // Without --missing, a partial clone would try to fetch.
  const auto list = [&](const std::string& ids) {
    return ids.empty() ? ids
                       : git_.run({"rev-list", "--objects", "--no-walk", "--missing=print", "--stdin"}, ids);
  };
  std::string wanted;
  const auto want = [&](const std::string& id) {
    if (!earlier.commits_and_tags.contains(id)) wanted += id + '\n';
  };
  std::ranges::for_each(commits_, want);
  std::ranges::for_each(tags_, want);

  const std::string earlier_listing = list(earlier.head.empty() ? "" : earlier.head + '\n');
  std::unordered_set<std::string_view> known;
  for (const std::string_view line : records_of(earlier_listing)) known.insert(first_word(line));
  const std::string listing = list(wanted);
  std::string objects;
  for (const std::string_view line : records_of(listing)) {
    if (line.starts_with('?')) {
      throw InvalidInput(
          "this clone lacks some of those commits' files, as a partial clone does. Bring fewer commits, or "
          "fetch the rest with `git fetch --refetch --no-filter`");
    }
    if (!known.contains(first_word(line))) objects.append(line) += '\n';
  }
  return objects;
}

PackedLayer CommitHistory::pack(const Held& earlier, const OwnCredentials& own, std::uint64_t limit,
                                const ReportProgress& progress) const {
  const std::string objects = list_objects(earlier);
  const UniqueFd pack = nameless_file();
  const std::uint64_t size = write_pack(git_, objects, pack.get(), limit);
  if (own.occur_in(packed_refs_))
    throw InvalidInput("the name of a tag or of the branch holds a Trimus token");
  require_no_own_credentials(git_, objects, own, [&](double share) {
    progress("searching commits", static_cast<std::uint64_t>(share * static_cast<double>(size)), size);
  });

  PackedLayer packed{nameless_file(), description()};
  layer::Writer writer(packed.file.get(), head_.hash());
  packed.manifest.attachments["pack"] = {layer::Kind::file, writer.add_file(pack.get(), size, [] {}), size};
  for (const std::string* text : {&branch_, &packed_refs_, &shallow_}) writer.add(*text);
  writer.finish(packed.manifest);
  packed.identity = protocol::FileIdentity::of(packed.file.get());
  return packed;
}

}  // namespace trimus::cli
