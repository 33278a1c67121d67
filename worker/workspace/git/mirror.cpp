#include "worker/workspace/git/mirror.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "shared/base/invalid_input.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/workspace/git/objects.h"
#include "worker/workspace/git/scratch_repository.h"

namespace trimus::worker {
namespace {

using layer::ObjectId;

constexpr std::string_view kHeads = "refs/heads/";
constexpr std::string_view kTags = "refs/tags/";
constexpr const char* kStateNote = "state";
constexpr std::size_t kMostOldTips = 1000;
constexpr std::size_t kMostMirrorIds = 1'000'000;
constexpr std::size_t kMostPackFiles = 60;
constexpr std::chrono::milliseconds kMeasureInterval{200};

// Its input is the ids to fetch. It prints the commit, the tags that came along, and the shallow commits. A
// fetch that was killed leaves only files that git does not read, or whole packs that no tip leads to.
constexpr const char* kFetchScript = R"(set +f
rm -f "$GIT_OBJECT_DIRECTORY"/pack/tmp_* "$GIT_OBJECT_DIRECTORY"/pack/.tmp-* "$GIT_OBJECT_DIRECTORY"/pack/*.keep
set -f
fetch() { git fetch --quiet --no-recurse-submodules --no-write-fetch-head --no-auto-gc $OPTIONS "$@" >&2; }
absent() { echo "it has no branch, tag or commit $REF" >&2; exit 1; }
[ -z "$HAS_IDS" ] || fetch --stdin -- "$URL"
[ -z "$UNLISTED" ] || fetch -- "$URL" "$UNLISTED" || absent
[ -n "$TARGET" ] || { echo; echo; exit; }
commit=$(git rev-parse --quiet --verify "$TARGET^{commit}") || absent
echo "$commit"
git for-each-ref --merged="$commit" --format='%(objectname)' refs/tags
echo
[ ! -f "$GIT_DIR/shallow" ] || cat "$GIT_DIR/shallow"
)";

// What a ref means, as far as the server's list tells.
struct Target {
  std::string branch;
  std::string name;  // For git: an id, whole or short. Empty if the repository has no commit.
  ObjectId id;       // Empty if `name` is short.
  ObjectId commit;   // Empty if the list does not have it.
};

// What a mirror is known to hold.
struct MirrorState {
  std::string request;      // The latest, as a digest.
  ObjectId commit;          // That it led to.
  std::set<ObjectId> tips;  // With all that they lead to, down to `shallow`.
  std::set<ObjectId> shallow;

  static MirrorState read(const Cache::Item& mirror, const std::string& note = kStateNote) {
    const std::vector<std::string> parts = split(read_note(mirror, note), ';');
    if (parts.size() != 4) return {};
    const auto ids_in = [](const std::string& lines) {
      std::set<ObjectId> ids;
      for (const std::string& line : split(lines, '\n')) {
        if (!line.empty()) ids.insert(ObjectId::from_hex(line));
      }
      return ids;
    };
    return {parts[0], parts[1].empty() ? ObjectId() : ObjectId::from_hex(parts[1]), ids_in(parts[2]),
            ids_in(parts[3])};
  }

  // An earlier state stays true, since a mirror loses nothing. Up to 16 are kept, by the request's first
  // digit.
  static std::string note_for(const std::string& request) { return kStateNote + request.substr(0, 1); }

  void write(const Cache::Item& mirror) const {
    const std::string text = join({request, commit.hex(), as_lines(tips), as_lines(shallow)}, ";");
    write_note(mirror, kStateNote, text);
    write_note(mirror, note_for(request), text);
  }
};

bool is_branch_or_tag(const std::string& name) { return name.starts_with(kHeads) || name.starts_with(kTags); }

Target find_target(const RemoteRefs& refs, const std::string& ref) {
  const auto listed = [&](const std::string& name, std::string branch) -> Target {
    const ObjectId& id = refs.ids.at(name);
    return {std::move(branch), id.hex(), id, refs.peeled.contains(name) ? refs.peeled.at(name) : id};
  };
  if (ref == "HEAD") return refs.ids.contains(ref) ? listed(ref, refs.default_branch()) : Target{"main"};
  if (refs.ids.contains(std::string(kHeads) + ref)) return listed(std::string(kHeads) + ref, ref);

  const bool is_hex = ref.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
  if (is_hex && (ref.size() == 40 || ref.size() == 64)) {
    return {.name = to_lower(ref), .id = ObjectId::from_hex(to_lower(ref))};
  }
  std::vector<std::string> names{ref, "refs/" + ref, std::string(kTags) + ref};
  for (const std::string_view remote : {"origin/", "remotes/origin/", "refs/remotes/origin/"}) {
    if (!ref.starts_with(remote)) continue;
    const std::string rest = ref.substr(remote.size());
    names.push_back(rest == "HEAD" ? rest : std::string(kHeads) + rest);
  }
  for (const std::string& name : names) {
    if (refs.ids.contains(name)) return listed(name, "");
  }
  if (is_hex && ref.size() >= 4) return {.name = ref};
  throw std::runtime_error("it has no branch, tag or commit " + ref);
}

// One task's use of a mirror.
class MirrorUpdate {
 public:
  MirrorUpdate(const GitContext& context, const Remote& remote, const std::string& ref,
               std::optional<int> depth, std::uint64_t max_size)
      : context_(context),
        remote_(remote),
        ref_(ref),
        depth_(depth),
        max_size_(max_size),
        refs_(remote.list_refs(context, ref)),
        target_(find_target(refs_, ref)),
        hash_(refs_.ids.empty() ? target_.id.hash() : refs_.ids.begin()->second.hash()) {
    if (depth && target_.id.empty() && !target_.name.empty())
      throw std::runtime_error("it has no branch or tag " + ref +
                               ", and with --depth a commit needs its whole id");
    std::string request = target_.name;
    for (const auto& [name, id] : refs_.ids) {
      if (depth ? name.starts_with(kTags) : is_branch_or_tag(name) || name == "HEAD") {
        request += id.raw();
        if (!depth) wanted_.insert(id);
      }
    }
    if (!target_.commit.empty()) wanted_.insert(target_.id);
    request_ = sha256_hex(request);
  }

  History run() {
    const std::string name = "mirror-" + sha256_hex(fmt::format("{} {} {}", remote_.url(),
                                                                static_cast<int>(hash_), depth_.value_or(0)));
    const Checkpoint checkpoint = [this] { check_progress(context_); };
    for (bool may_begin_again = true;; may_begin_again = false) {
      const Cache::Hold mirror = context_.cache.obtain(context_.company(), name, [](auto&) {}, checkpoint);
      const auto turn = mirror->take_turn(checkpoint);
      MirrorState state = MirrorState::read(*mirror);
      const bool was_empty = state.tips.empty();
      try {
        const ObjectId commit = bring_up(*mirror, state);
        return describe(mirror, state, commit);
      } catch (const Oversize&) {
        // What the server no longer has may be all that makes it too large.
        if (!context_.cache.remove_if_unshared(mirror) || was_empty || !may_begin_again) throw;
      } catch (const std::exception&) {
        if (was_empty) context_.cache.remove_if_unshared(mirror);
        throw;
      }
    }
  }

 private:
  // Returns the commit.
  ObjectId bring_up(Cache::Item& mirror, MirrorState& state) const {
    if (mirror.size > max_size_) refuse_size();
    if (!depth_ && !target_.commit.empty() && std::ranges::includes(state.tips, wanted_))
      return target_.commit;
    if (MirrorState earlier = MirrorState::read(mirror, MirrorState::note_for(request_));
        earlier.request == request_) {
      state = std::move(earlier);
      return state.commit;
    }
    try {
      fetch(mirror, state);
    } catch (const std::exception&) {
      Cache::measure(mirror);
      throw;
    }
    state.write(mirror);
    if (entries_of(mirror.path / "objects/pack").size() > kMostPackFiles) merge_packs(mirror);
    Cache::measure(mirror);
    if (mirror.size > max_size_) refuse_size();
    return state.commit;
  }

  void fetch(Cache::Item& mirror, MirrorState& state) const {
    ScratchRepository repository(context_, hash_);
    repository.store_in(mirror);
    std::string had;
    for (const ObjectId& tip : state.tips) had += fmt::format("{0} refs/had/{0}\n", tip.hex());
    repository.write("packed-refs", had);
    if (!state.shallow.empty()) repository.write("shallow", as_lines(state.shallow));

    // With a place to put the commit, git also brings the tags that point into its history.
    const std::string place = depth_ ? ":refs/wanted" : "";
    std::string ids;
    for (const ObjectId& id : wanted_) {
      if (depth_ || !state.tips.contains(id)) ids += id.hex() + place + '\n';
    }
    const bool is_unlisted = target_.commit.empty() && !target_.id.empty();
    const GitContext watched = watching_size_of(mirror);
    GitProcess git = remote_.start(
        watched,
        repository.place().with(
            {{"REF", ref_},
             {"TARGET", target_.name},
             {"HAS_IDS", ids.empty() ? "" : "yes"},
             {"UNLISTED", is_unlisted ? target_.name + place : ""},
             {"OPTIONS", depth_ ? fmt::format("--depth={}", *depth_) : "--no-tags --update-shallow"}}),
        kFetchScript, ids);

    const std::string commit = git.expect('\n');
    if (depth_ || state.tips.size() > wanted_.size() + kMostOldTips) state.tips.clear();
    state.tips.merge(read_ids(git));
    state.tips.insert(wanted_.begin(), wanted_.end());
    state.shallow = read_ids(git);
    git.finish();
    state.request = request_;
    state.commit = commit.empty() ? ObjectId() : ObjectId::from_hex(commit);
    if (!commit.empty()) state.tips.insert(state.commit);
  }

  // Up to an empty line, or the end.
  static std::set<ObjectId> read_ids(GitProcess& git) {
    std::set<ObjectId> ids;
    for (std::string line; !(line = git.next('\n').value_or("")).empty();) {
      ids.insert(ObjectId::from_hex(line));
      if (ids.size() > kMostMirrorIds) throw std::runtime_error("it has too many tags or shallow commits");
    }
    return ids;
  }

  // It keeps every object, and git looks again for one whose pack has gone, so runs can go on reading.
  void merge_packs(const Cache::Item& mirror) const {
    ScratchRepository repository(context_, hash_);
    repository.store_in(mirror);
    GitProcess(context_, repository.place(), "git repack -q -d -n --geometric=2 --no-write-bitmap-index || :")
        .finish();
  }

  GitContext watching_size_of(Cache::Item& mirror) const {
    GitContext watched = context_;
    watched.checkpoint = [this, &mirror, next = Clock::now() + kMeasureInterval]() mutable {
      context_.checkpoint();
      if (Clock::now() < next) return;
      mirror.size = measure_tree(mirror.path, UINT64_MAX, Directory::Access::borrow, context_.checkpoint);
      if (mirror.size > max_size_) refuse_size();
      next = Clock::now() + kMeasureInterval;
    };
    return watched;
  }

  [[noreturn]] void refuse_size() const {
    throw Oversize(fmt::format("the repository does not fit in {} (workspaces.max_size in worker.toml){}",
                               format_size(context_.config.max_size), depth_ ? "" : "; try --depth 1"));
  }

  // A clone with a depth has only its own branch, and the tags in its history.
  History describe(const Cache::Hold& mirror, const MirrorState& state, const ObjectId& commit) const {
    History history{.head = commit, .branch = target_.branch, .objects = {mirror}};
    const std::string default_branch = refs_.default_branch();
    const std::string followed = depth_ && !target_.branch.empty() ? target_.branch : "*";
    std::string& config = history.files["config"];
    config = fmt::format("[remote \"origin\"]\n\turl = {}\n\tfetch = {}\n", quote_setting(remote_.url()),
                         quote_setting(fmt::format("+refs/heads/{0}:refs/remotes/origin/{0}", followed)));
    std::map<std::string, ObjectId> refs;
    for (const auto& [name, id] : refs_.ids) {
      if (name.starts_with(kTags) && state.tips.contains(id)) refs[name] = id;
      if (!name.starts_with(kHeads)) continue;
      const std::string branch = name.substr(kHeads.size());
      if (branch == "HEAD" || (depth_ && branch != target_.branch)) continue;
      refs["refs/remotes/origin/" + branch] = id;
      if (branch == default_branch)
        history.files["refs/remotes/origin/HEAD"] = "ref: refs/remotes/origin/" + branch + '\n';
      if (branch != default_branch && branch != target_.branch) continue;
      refs[name] = id;
      config += fmt::format("[branch {}]\n\tremote = origin\n\tmerge = {}\n", quote_setting(branch),
                            quote_setting(name));
    }
    std::string& packed = history.files["packed-refs"];
    for (const auto& [name, id] : refs) packed += fmt::format("{} {}\n", id.hex(), name);
    if (!state.shallow.empty()) history.files["shallow"] = as_lines(state.shallow);
    return history;
  }

  const GitContext& context_;
  const Remote& remote_;
  const std::string ref_;
  const std::optional<int> depth_;
  const std::uint64_t max_size_;
  const RemoteRefs refs_;
  const Target target_;
  const layer::Hash hash_;
  std::set<ObjectId> wanted_;
  std::string request_;  // A digest of all that decides what a fetch would bring.
};

}  // namespace

History clone_from_mirror(const GitContext& context, const Remote& remote, const std::string& ref,
                          std::optional<int> depth, std::uint64_t max_size) {
  return MirrorUpdate(context, remote, ref, depth, max_size).run();
}

std::string shallow_commits_of(const Cache::Item& mirror) {
  return as_lines(MirrorState::read(mirror).shallow);
}

std::string quote_setting(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ') throw InvalidInput(quote(text) + " has a control character");
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

std::string read_note(const Cache::Item& mirror, const std::string& name) {
  return fs::exists(mirror.path / name) ? read_file(mirror.path / name, 256 * kMiB) : "";
}

// Not synced, as nothing in the cache is.
void write_note(const Cache::Item& mirror, const std::string& name, std::string_view text) {
  const fs::path unfinished = mirror.path / "unfinished";
  write_all(open_file(unfinished, O_WRONLY | O_CREAT | O_TRUNC).get(), text);
  fs::rename(unfinished, mirror.path / name);
}

}  // namespace trimus::worker
