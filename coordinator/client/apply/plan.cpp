#include "coordinator/client/apply/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <ranges>
#include <set>
#include <span>

#include "coordinator/client/apply/guards.h"
#include "coordinator/client/apply/renames.h"
#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus::cli::apply {
namespace {

std::string_view noun_for(const Version& version) {
  if (is_regular(version)) return "a file";
  if (version.kind == Kind::link) return "a link";
  return version.kind == Kind::directory ? "a directory" : "a special file";
}

std::string describe_clash(const Version& ours, const Version& theirs) {
  if (ours.kind == Kind::link && theirs.kind == Kind::link) return "both changed this link";
  return fmt::format("you have {} where the task has {}", noun_for(ours), noun_for(theirs));
}

class Planner {
 public:
  Planner(const std::string& task, LocalFiles& local, Contents& contents, const Git& git,
          const std::set<std::string>& barred)
      : task_(task), barred_(barred), local_(local), contents_(contents), git_(git) {}

  Plan plan(const std::vector<Change>& changes) && {
    notice_changes_of_case(changes);
    std::set<const Change*> moved;
    for (const Rename& rename : find_renames(changes, local_, contents_)) {
      move(*rename.from, *rename.to);
      moved.insert({rename.from, rename.to});
    }
    for (const Change& change : changes) {
      if (!moved.contains(&change)) merge(change);
    }
    spare_occupied_directories();
    for (const auto& [path, step] : wanted_) {
      if (step.version.kind == Kind::absent || (make_parents(path) && !barred_.contains(path))) {
        put(path, step);
      } else {
        displaced_.emplace(path, step);
      }
    }
    // Last, so that none takes a name that the result itself has.
    for (const auto& [path, step] : displaced_) put_beside(path, step);
    for (const std::string& path : barred_) {
      if (!plan_.notes.contains(path)) continue;
      note(path, Action::conflict,
           "it would make its directory a git repository, whose config can run commands, so read that before "
           "you give it this name");
    }
    drop_notes_on_parents();
    return std::move(plan_);
  }

 private:
  const Version& ours_at(const std::string& path) { return local_.at(path).version; }
  std::string label() const { return "task " + task_; }

  void note(const std::string& path, Action action, std::string why = {}) {
    plan_.notes[path].action = action;
    plan_.notes[path].why = std::move(why);
  }

  // Where case is ignored, the new name of a file that was renamed from `a` to `A` seems to be there already,
  // and to delete the old one would lose both.
  void notice_changes_of_case(const std::vector<Change>& changes) {
    std::set<std::pair<std::string, ino_t>> leaving;
    const auto identity = [&](const Change& change) {
      return std::pair(to_lower(change.path), local_.at(change.path).status.st_ino);
    };
    for (const Change& change : changes) {
      if (change.theirs.kind == Kind::absent && ours_at(change.path).kind != Kind::absent)
        leaving.insert(identity(change));
    }
    for (const Change& change : changes) {
      if (change.base.kind == Kind::absent && change.theirs.kind != Kind::absent &&
          leaving.contains(identity(change)))
        local_.take_for_absent(change.path);
    }
  }

  void take(const std::string& path, const Version& theirs) {
    const Version& ours = ours_at(path);
    wanted_[path] = {theirs, is_regular(ours) ? path : ""};
    note(path, theirs.kind == Kind::absent ? Action::deleted
               : ours.kind == Kind::absent ? Action::added
                                           : Action::modified);
  }

  void set_aside(const std::string& path, const Version& theirs, std::string why) {
    displaced_[path] = {theirs, is_regular(ours_at(path)) ? path : ""};
    note(path, Action::conflict, std::move(why));
  }

  bool has_markers(const Version& ours) {
    const std::optional<std::string> text = contents_.text_of(ours);
    return text && text->find("\n>>>>>>> " + label()) != std::string::npos;
  }

  void merge(const Change& change) {
    const auto& [path, base, theirs, was_sent, is_undone, is_out_of_reach] = change;
    const Version& ours = ours_at(path);
    if (ours == theirs) return;
    if (is_out_of_reach)
      return note(path, Action::conflict,
                  "the task put it back as it was sent, but did not return that content");
    if (ours == base) return take(path, theirs);
    if (has_markers(ours)) return note(path, Action::conflict, "it still has conflict markers");
    if (is_undone)
      return note(path, Action::kept,
                  "you undid the task's change, or did not take it; --again brings it back");
    if (base == theirs) return;
    if (is_regular(ours) && is_regular(theirs)) return merge_files(change, change);
    if (theirs.kind == Kind::absent) {
      if (ours.has_content() && base.has_content())
        note(path, Action::conflict, "you changed it, and the task deleted it");
    } else if (ours.kind != Kind::absent) {
      set_aside(path, theirs, describe_clash(ours, theirs));
    } else if (base.has_content() && theirs.has_content()) {
      set_aside(path, theirs, "you deleted it, and the task changed it");
    } else {
      take(path, theirs);
    }
  }

  void move(const Change& from, const Change& to) {
    take(from.path, from.theirs);
    if (from.theirs.kind == Kind::absent) plan_.notes.erase(from.path);
    merge_files(from, to);
    Note& moved = plan_.notes[to.path];
    moved.from = from.path;
    if (moved.action == Action::modified) moved.action = Action::renamed;
  }

  // Returns what is to stand at the new path.
  Version merge_content(const Change& from, const Change& to, Kind kind) {
    const Version& ours = ours_at(from.path);
    const auto keep_ours = [&](std::string why) {
      set_aside(to.path, to.theirs, std::move(why));
      return ours;
    };
    // The user's may be one that was withheld, such as a live `.env`, which markers would break.
    constexpr const char* kBothAdded = "the task added it, and you have one of your own";
    if (!is_regular(from.base)) return keep_ours(kBothAdded);
    const auto our_text = contents_.text_of(ours);
    const auto their_text = our_text ? contents_.text_of(to.theirs) : std::nullopt;
    if (!our_text || !their_text) return keep_ours("both changed it, and it is not text");
    Git::Merged text = git_.merge(*our_text, contents_.text_of(from.base).value_or(""), *their_text, label());
    if (text.has_conflicts && !from.was_sent) return keep_ours(kBothAdded);
    if (text.has_conflicts) note(to.path, Action::conflict, "both changed the same lines, which are marked");
    return contents_.add(kind, std::move(text.content));
  }

  // The two are one unless the task renamed the file.
  void merge_files(const Change& from, const Change& to) {
    const std::string& our_path = from.path;
    const std::string& path = to.path;
    const Version& base = from.base;
    const Version& theirs = to.theirs;
    const Version& ours = ours_at(our_path);
    const bool is_their_bit = is_regular(base) ? ours.kind == base.kind : theirs.kind == Kind::executable;
    const Kind kind = is_their_bit ? theirs.kind : ours.kind;
    Version merged{kind, ours.id, ours.size};
    note(path, ours == base ? Action::modified : Action::merged);
    if (ours.id == base.id) {
      merged = {kind, theirs.id, theirs.size};
    } else if (theirs.id != base.id && theirs.id != ours.id) {
      merged = merge_content(from, to, kind);
    }
    if (merged != ours || path != our_path) {
      wanted_[path] = {merged, our_path, ours.id != base.id};
    } else if (plan_.notes[path].action != Action::conflict) {
      plan_.notes.erase(path);
    }
  }

  // A directory may hold the user's new files, or ignored ones that were never sent.
  void spare_occupied_directories() {
    std::vector<std::string> directories;
    for (const auto& [path, step] : wanted_) {
      if (ours_at(path).kind == Kind::directory) directories.push_back(path);
    }
    const auto is_leaving = [&](const std::string& path) {
      const auto found = wanted_.find(path);
      return found != wanted_.end() && found->second.version.kind == Kind::absent;
    };
    for (const std::string& path : directories | std::views::reverse) {
      if (std::ranges::all_of(local_.paths_in(path), is_leaving)) continue;
      const Version theirs = wanted_.extract(path).mapped().version;
      if (theirs.kind == Kind::absent) {
        note(path, Action::kept, "the task deleted this directory, but you have other files in it");
      } else {
        set_aside(path, theirs, describe_clash(ours_at(path), theirs));
      }
    }
  }

  const Version& planned_at(const std::string& path) {
    const auto step = plan_.steps.find(path);
    return step != plan_.steps.end() ? step->second.version : ours_at(path);
  }

  void put(const std::string& path, const Step& step) {
    if (step.version == ours_at(path)) {
      plan_.steps.erase(path);
    } else {
      plan_.steps[path] = step;
    }
  }

  // False if something else is there.
  bool put_unless_taken(const std::string& path, const Step& step) {
    if (barred_.contains(path)) return false;
    if (planned_at(path).kind == Kind::absent) put(path, step);
    return planned_at(path) == step.version;
  }

  bool make_parents(const std::string& path) {
    for (std::size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
      if (!put_unless_taken(path.substr(0, slash), {{Kind::directory}})) return false;
    }
    return true;
  }

  // Under the first name like that of `path` that is free, or that has the same thing from an earlier apply.
  std::string put_under_other_name(const std::string& path, const Step& step) {
    const std::string name = name_of(path);
    for (int number = 1;; ++number) {
      const std::string suffix = ".trimus-" + task_ + (number > 1 ? fmt::format("-{}", number) : "");
      std::string other = parent_of(path);
      other += whole_characters(name, NAME_MAX - suffix.size());
      other += suffix;
      if (put_unless_taken(other, step)) return other;
    }
  }

  void put_beside(const std::string& path, const Step& step) {
    const Step directory{{Kind::directory}};
    const std::vector<std::string> names = split(path, '/');
    std::string place;
    for (const std::string& name : std::span(names).first(names.size() - 1)) {
      place += name;
      if (!put_unless_taken(place, directory)) {
        note(place, Action::conflict, describe_clash(planned_at(place), directory.version));
        Note& blocker = plan_.notes[place];
        place = blocker.beside = put_under_other_name(place, directory);
      }
      place += '/';
    }
    place += names.back();
    if (place == path || !put_unless_taken(place, step)) place = put_under_other_name(place, step);
    Note& own = plan_.notes[path];
    own.beside = place;
    if (parent_of(place) == parent_of(path)) return;
    own.action = Action::conflict;
    own.why = "its directory is something else here";
  }

  // To name a file says enough about the directories that come and go with it.
  void drop_notes_on_parents() {
    for (const auto& [path, step] : plan_.steps) {
      const auto own = plan_.notes.find(path);
      if (own == plan_.notes.end() || step.version.has_content() || ours_at(path).has_content()) continue;
      const auto inner = plan_.steps.lower_bound(path + "/");
      if (inner != plan_.steps.end() && inner->first.starts_with(path + "/")) plan_.notes.erase(own);
    }
  }

  const std::string& task_;
  const std::set<std::string>& barred_;  // Paths that would complete a git repository.
  LocalFiles& local_;
  Contents& contents_;
  const Git& git_;
  std::map<std::string, Step> wanted_;     // Path by path, with no regard yet to what is above or beneath.
  std::map<std::string, Step> displaced_;  // What cannot have its own path.
  Plan plan_;
};

}  // namespace

std::string_view to_string(Action action) {
  constexpr std::array kWords{"added", "modified", "deleted", "renamed", "merged", "kept", "conflict"};
  return kWords.at(static_cast<std::size_t>(action));
}

Plan plan_merge(const std::vector<Change>& changes, const std::string& task, LocalFiles& local,
                Contents& contents, const Git& git) {
  // No step has a barred path, so each round bars others. The second round is all but always the last.
  for (std::set<std::string> barred;;) {
    Plan plan = Planner(task, local, contents, git, barred).plan(changes);
    std::set<std::string> found = steps_making_repositories(plan, local, contents);
    if (found.empty()) return plan;
    barred.merge(found);
  }
}

}  // namespace trimus::cli::apply
