#include "coordinator/client/apply/timeline.h"

#include <algorithm>
#include <span>

#include "coordinator/client/apply/lines.h"

namespace trimus::cli::apply {
namespace {

using Versions = std::vector<Version>;

bool is_among(std::span<const Version> versions, const Version& version) {
  return std::ranges::find(versions, version) != versions.end();
}

// New files count only if the turn changed no other, since `git restore .` and `git stash` leave them.
bool is_taken_out(const Timeline& timeline, std::size_t turn, LocalFiles& local) {
  bool has_old_files = false;
  bool has_new_files_left = false;
  for (const auto& [path, versions] : timeline) {
    const Version& left = versions[turn];
    if (left == versions[turn - 1] || left == versions[0]) continue;
    const Version& ours = local.at(path).version;
    const bool is_back = ours != left && is_among(std::span(versions).first(turn), ours);
    if (versions[0].has_content() && !is_back) return false;
    has_old_files |= versions[0].has_content();
    has_new_files_left |= !is_back;
  }
  return has_old_files || !has_new_files_left;
}

// Whether merging the edit from `before` to `after` into `ours` would change nothing. To say yes by mistake
// would drop the task's work in silence, whereas a mistaken no gives a conflict at worst.
bool holds_edit(const Version& ours, const Version& before, const Version& after, Contents& contents,
                const Git& git) {
  if (!is_regular(ours) || !is_regular(after)) return false;
  if (ours.id == after.id) return true;
  if (ours.id == before.id) return false;
  const auto old_text = contents.text_of(before);
  const auto new_text = old_text ? contents.text_of(after) : std::nullopt;
  const auto our_text = new_text ? contents.text_of(ours) : std::nullopt;
  if (!old_text || !new_text || !our_text) return false;
  const Git::Merged merged = git.merge(*our_text, *old_text, *new_text, "task");
  return !merged.has_conflicts && merged.content == *our_text;
}

Version choose_base(const Versions& versions, const Version& ours, std::size_t applied, Contents& contents,
                    const Git& git) {
  if (is_among(std::span(versions).subspan(applied), ours)) return ours;
  Version base = versions[applied];
  // The merge itself absorbs what is here of the last turn.
  for (std::size_t turn = applied + 1; turn + 1 < versions.size(); ++turn) {
    const Version& left = versions[turn];
    if (left == versions[turn - 1] || !holds_edit(ours, base, left, contents, git)) continue;
    // Content says nothing of the executable bit.
    const Kind earlier = is_regular(base) ? base.kind : Kind::file;
    base = {ours.kind == left.kind ? left.kind : earlier, left.id, left.size};
  }
  return base;
}

bool is_undone(const Versions& versions, const Version& ours, Contents& contents, const Git& git) {
  const Version& sent = versions.front();
  if (ours == versions.back() || sent == versions.back()) return false;
  if (is_among(versions, ours)) return true;
  return sent.id != versions.back().id && holds_edit(ours, versions.back(), sent, contents, git);
}

bool is_related(const Versions& versions, const Version& ours, Contents& contents) {
  if (!ours.has_content()) return false;
  if (std::ranges::any_of(versions, [&](const Version& version) { return version.id == ours.id; }))
    return true;
  const std::optional<std::string> text = contents.text_of(ours);
  if (!text) return false;
  const Lines lines(*text);
  return std::ranges::any_of(versions, [&](const Version& version) {
    const std::optional<std::string> other = contents.text_of(version);
    return other && lines.likeness_to(Lines(*other)) >= kRelated;
  });
}

}  // namespace

Timeline timeline_of(const std::vector<const layer::Layer*>& results) {
  Timeline timeline;
  for (std::size_t turn = 1; turn <= results.size(); ++turn) {
    const layer::Manifest& manifest = results[turn - 1]->manifest();
    for (const layer::Entry& entry : manifest.entries) {
      const Version sent = layer::find(manifest.before, entry.path);
      timeline.try_emplace(entry.path, results.size() + 1, sent).first->second[turn] = entry.version;
    }
  }
  return timeline;
}

std::vector<Change> choose_bases(const Timeline& timeline, std::size_t applied, LocalFiles& local,
                                 Contents& contents, const Git& git) {
  while (applied > 0 && is_taken_out(timeline, applied, local)) --applied;
  std::vector<Change> changes;
  changes.reserve(timeline.size());
  for (const auto& [path, versions] : timeline) {
    const Version& ours = local.at(path).version;
    Change& change = changes.emplace_back(
        Change{path, choose_base(versions, ours, applied, contents, git), versions.back()});
    change.was_sent = is_regular(versions[0]);
    change.is_undone = versions[applied] == change.theirs && is_undone(versions, ours, contents, git);
    change.is_out_of_reach = change.theirs == versions[0] && change.theirs.has_content() &&
                             change.theirs != change.base && !contents.has(change.theirs);
  }
  return changes;
}

Evidence weigh_evidence(const Timeline& timeline, LocalFiles& local, Contents& contents) {
  Evidence evidence;
  const auto expect = [&](const std::string& path, bool is_present) {
    ++evidence.expected;
    evidence.present += is_present ? 1 : 0;
    if (evidence.example.empty() || !is_present) evidence.example = path;
  };
  for (const auto& [path, versions] : timeline) {
    const Version& ours = local.at(path).version;
    evidence.has_related_file = evidence.has_related_file || is_related(versions, ours, contents);
    if (versions[0].has_content()) {
      evidence.expects_files = true;
      expect(path, ours.kind != Kind::absent);
    } else if (std::string parent = parent_of(path); !parent.empty()) {
      parent.pop_back();
      if (!timeline.contains(parent)) expect(parent, local.at(parent).version.kind == Kind::directory);
    }
  }
  return evidence;
}

}  // namespace trimus::cli::apply
