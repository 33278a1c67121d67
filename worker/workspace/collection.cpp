// Collects what a run left in its workspace.
#include <algorithm>

#include "shared/archive/archive.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/workspace/results/artifacts.h"
#include "worker/workspace/results/ignored_renames.h"
#include "worker/workspace/results/left_out.h"
#include "worker/workspace/workspace.h"

namespace trimus::worker {
namespace {

constexpr std::chrono::minutes kTimeToCollect(10);
// Whoever cancels still wants the work so far, but not at any price.
constexpr std::chrono::minutes kTimeToCollectIfCancelled(1);

RunResult& result_of(Outcome& outcome) { return outcome.result ? *outcome.result : outcome.result.emplace(); }

}  // namespace

void Workspace::collect(Outcome& outcome, RunLog& log) {
  space_.end_watch();
  remove_tmp();
  const Run& run = request_.run;
  const bool was_stopped =
      outcome.state == State::lost || (outcome.state != State::succeeded && run.stop_cause());
  const auto time = outcome.state == State::cancelled ? kTimeToCollectIfCancelled : kTimeToCollect;
  const Deadline deadline = Clock::now() + time;
  const auto late_cancel = [&] {
    const auto cause = was_stopped ? std::nullopt : run.stop_cause();
    return cause && cause->reason == reason::kCancelled ? cause : std::nullopt;
  };
  const Checkpoint checkpoint = [&] {
    space_.check();
    if (const auto cause = late_cancel()) throw RunRefused(*cause);
    if (Clock::now() >= deadline)
      throw std::runtime_error("reading the workspace took longer than " + format_duration(time));
  };
  if (has_files_) collect_files(outcome, log, checkpoint, deadline);
  may_be_kept_ = try_to_collect(std::nullopt, outcome, log, [&] {
    remove_tree(scratch());
    // The conversation outlives a cancel, and its size must be known for that.
    const Checkpoint in_time = [&, end = Clock::now() + time] {
      if (Clock::now() >= end)
        throw std::runtime_error("measuring the workspace took longer than " + format_duration(time));
    };
    survey_home(in_time);
    turn_.size = (survey_ ? survey_->size : 0) + (home_survey_ ? home_survey_->size : 0);
    for (const fs::path& part : entries_of(root_)) {
      if (fs::is_directory(fs::symlink_status(part)) && part != objects() && !(survey_ && part == files()) &&
          !(home_survey_ && part == home())) {
        open_own(part);
        turn_.size += measure_tree(part, host_.config.max_size, Directory::Access::take, in_time);
      }
    }
    require_within(turn_.size, host_.config.max_size);
  });
  if (space_.is_stopped()) may_be_kept_ = false;
  if (!may_be_kept_) host_.conversations.forget(key_);
  try_to_collect(Omission::Part::result, outcome, log, [&] { collect_outbox(outcome); });
  if (const auto cause = late_cancel(); cause && outcome.state == State::failed) {
    outcome.state = State::cancelled;
    outcome.failure = cause;
  }
  if (turn_.base_commit) result_of(outcome).base_commit = turn_.base_commit;
}

void Workspace::collect_files(Outcome& outcome, RunLog& log, const Checkpoint& checkpoint,
                              Deadline deadline) {
  std::optional<Directory> top;
  std::optional<Work> work;
  if (origin_) {
    try_to_collect(Omission::Part::patch, outcome, log, [&] {
      work.emplace(find_work(top.emplace(open_own(files())), checkpoint, deadline, log));
    });
  }
  const SecretScanner scanner(request_.conversation_secrets.kept_from_files());
  const auto collection = [&](const char* step) {
    make_private_directory(scratch());
    make_private_directory(scratch() / step);
    return Collection{request_.run, log, scanner, host_.git, scratch() / step, host_.config.max_result_size,
                      checkpoint};
  };
  std::set<std::string> artifacts;
  try_to_collect(Omission::Part::artifacts, outcome, log, [&] {
    open_own(outbox());
    measure_tree(outbox(), UINT64_MAX, Directory::Access::take, checkpoint);
    if (!survey_) measure_tree(files(), UINT64_MAX, Directory::Access::take, checkpoint);
    const std::optional<Outbox> box = open_outbox();
    artifacts = collect_artifacts(open_own(files()), files(), request_.spec.artifacts, box ? &*box : nullptr,
                                  outbox(), work ? &*work : nullptr, collection("artifacts"));
  });
  if (!work) return;
  if (const std::optional<GitSource>& git = request_.spec.workspace->git;
      git && git->push && !push_obstacle_) {
    try_to_collect(std::nullopt, outcome, log, [&] {
      push_obstacle_ = secret_in_commits(*work, collection("push"));
      commits_to_push_ = work->commits;
    });
  }
  try_to_collect(Omission::Part::patch, outcome, log, [&] {
    const Collected collected = collect_changes(std::move(*work), artifacts, collection("changes"));
    turn_.had_changes = collected.has_changes;
    changed_paths_ = collected.changed;
    // A patch holds every turn, and lacks what was left out.
    const bool had_changes =
        previous_ ? previous_->had_changes : !origin_->tracked.empty() && origin_->changes;
    if (collected.is_whole && !had_changes) changed_files_ = collected.has_changes;
    // It names no task, since a peer that copies this log knows that task by another id.
    if (previous_ && had_changes) log.notice("this patch holds every turn");
  });
}

bool Workspace::has_git_changed() const {
  const auto same = [](const Scanned& one, const Scanned& other) {
    return one.path == other.path && one.stamp == other.stamp;
  };
  if (origin_->first_commit.empty() && origin_->top_history() == nullptr) return false;
  try {
    const std::optional<Directory> git = open_own(files()).enter(".git", Directory::Access::take);
    return git &&
           !std::ranges::equal(scan_tree(*git, {.access = Directory::Access::take}), git_as_written_, same);
  } catch (const archive::TooLarge&) {
    return true;
  }
}

RunRepository Workspace::repository() const {
  RunRepository repository{is_confined() ? host_.sandbox : request_.isolation,
                           files(),
                           is_confined() ? object_mounts() : std::vector<Mount>(),
                           is_confined(),
                           origin_->source.hash(),
                           origin_->first_commit};
  for (const History& history : origin_->source.histories) {
    if (!history.directory.empty()) repository.submodules[history.directory] = history.head;
  }
  return repository;
}

Work Workspace::find_work(const Directory& top, const Checkpoint& checkpoint, Deadline deadline,
                          RunLog& log) {
  const Source& source = origin_->source;
  Work work{.files = top,
            .hash = source.hash(),
            .start = start_,
            .layers = source.opened(),
            .commits = {.first_commit = origin_->first_commit}};
  if (const History* history = origin_->top_history()) {
    work.head = history->head;
  } else if (!source.layers.empty()) {
    work.head = source.layers.back().layer->manifest().head;
  }
  if (has_git_changed()) {
    GitFindings findings = inspect_repository(git_context(checkpoint, deadline), repository(), log);
    origin_->tracked.merge(findings.tracked);
    work.untracked = std::move(findings.untracked);
    work.commits = std::move(findings.commits);
    if (findings.lacks_commits) push_obstacle_ = "the run's commits could not be read";
  }
  const IgnoreRules rules = IgnoreRules().with("", origin_->ignore_rules());
  survey_ = checkout_.survey(files(), start_, rules, origin_->tracked, checkpoint);
  LayerContent given_content(work.layers, scratch(), checkpoint);
  if (std::set<std::string> moved =
          find_ignored_renames({start_, *survey_, checkout_, top, work.hash, checkpoint}, given_content);
      !moved.empty()) {
    origin_->tracked.merge(moved);
    survey_ = checkout_.survey(files(), start_, rules, origin_->tracked, checkpoint);
  }
  space_.holds({survey_->size, survey_->entries.size()});
  work.tracked = origin_->tracked;
  if (fs::exists(changed_paths_file())) {
    work.changed_earlier = split(read_file(changed_paths_file(), kGiB), '\0');
  } else if (origin_->changes) {
    for (const layer::Entry& entry : origin_->changes->layer->manifest().entries)
      work.changed_earlier.push_back(entry.path);
  }
  work.now.reserve(survey_->entries.size());
  auto given = start_.begin();
  for (const Scanned& entry : survey_->entries) {
    if (entry.is_ignored) continue;
    std::optional<layer::Version> version = checkout_.version_of(entry);
    if (!version) {
      work.special_files.push_back(entry.path);
      continue;
    }
    while (given != start_.end() && given->path < entry.path) ++given;
    // What the worker laid on top of the source counts as the run's work.
    if (given == start_.end() || given->path != entry.path || given->version != *version) version->id = {};
    work.now.push_back({entry.path, *version});
  }
  return work;
}

void Workspace::push(Outcome& outcome, RunLog& log) const {
  if (!has_files_ || !request_.spec.workspace->git || !request_.spec.workspace->git->push) return;
  if (outcome.state != State::succeeded) return log.notice("the run did not succeed, so nothing is pushed");
  // Its work is unfinished, and no check has seen it.
  if (outcome.result && outcome.result->question)
    return log.notice("the run asks a question, so nothing is pushed yet");
  try {
    if (push_obstacle_) throw std::runtime_error("nothing is pushed: " + *push_obstacle_);
    const layer::ObjectId commit =
        push_commits(git_context(check_stop_, Clock::now() + kTimeToCollect), repository(), origin_->source,
                     *request_.spec.workspace->git, request_.secrets, commits_to_push_);
    if (!commit.empty()) result_of(outcome).pushed_commit = commit.hex();
  } catch (const std::exception& error) {
    const auto cause = request_.run.stop_cause();
    const bool is_cancelled = cause && cause->reason == reason::kCancelled;
    outcome.state = is_cancelled ? State::cancelled : State::failed;
    outcome.failure = {is_cancelled ? reason::kCancelled : reason::kPushFailed, printable(error.what())};
  }
}

std::optional<Outbox> Workspace::open_outbox() const {
  if (!has_files_) return std::nullopt;
  std::optional<Directory> directory = Directory(root_).enter(outbox().filename(), Directory::Access::take);
  if (!directory) return std::nullopt;
  return Outbox(std::move(*directory));
}

bool Workspace::holds_question() const {
  try {
    const std::optional<Outbox> box = open_outbox();
    return box && box->messages().question;
  } catch (const std::exception&) {
    return false;  // collect() reports it.
  }
}

void Workspace::collect_outbox(Outcome& outcome) const {
  const std::optional<Outbox> box = open_outbox();
  if (!box) return;
  Outbox::Messages left = box->messages();
  if (!left.question && !left.text && !left.data) return;
  RunResult& result = result_of(outcome);
  if (left.question) result.question = std::move(left.question);
  if (left.text) result.text = std::move(left.text);
  if (left.data) result.data = std::move(left.data);
}

}  // namespace trimus::worker
