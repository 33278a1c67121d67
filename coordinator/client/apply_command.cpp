#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/client/apply/branch.h"
#include "coordinator/client/apply/checkout_filters.h"
#include "coordinator/client/apply/guards.h"
#include "coordinator/client/apply/transaction.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/follow.h"
#include "coordinator/client/missing_parts.h"
#include "coordinator/client/task_results.h"
#include "coordinator/client/transfers.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

constexpr int kHasConflicts = 3;
constexpr int kIsIncomplete = 4;

struct Destination {
  fs::path directory;
  bool is_on_record = false;  // As the one that was sent.
};

// All that both ways of applying work with.
struct Application {
  Context& context;
  const Json& task;
  const MissingParts& missing;
  const Destination& destination;
  const Lineage::Results& results;
  const apply::Records& records;
  const apply::Git& git;

  std::string short_id() const { return text_at(task, "id").substr(0, 8); }
  const layer::Manifest& manifest() const { return results.layers.back().manifest(); }
  bool is_dry_run() const { return context.has("--dry-run"); }
};

bool is_clone(const Json& task) { return !text_at(task, "spec.workspace.git").empty(); }

void require_changes(Api& api, const Json& task, std::int64_t attempt, const MissingParts& missing) {
  const Json* run = find_run(task, attempt);
  if (run == nullptr || find_file(*run, FileKind::changes) != nullptr) return;
  if (find_file(*run, FileKind::patch) == nullptr) return missing.fail_if_in(Omission::Part::patch);
  const std::string which =
      attempt == task.at("attempts").get<std::int64_t>() ? "" : fmt::format(" --attempt {}", attempt);
  throw InvalidInput(
      "the task returned only a patch, which cannot be merged. In the directory that was sent, run: " +
      patch_command(words_naming(api, task) + which));
}

Destination find_destination(const Context& context, Lineage& lineage, const apply::Records& records) {
  const std::optional<apply::Records::Origin> origin = lineage.find_origin(records);
  fs::path directory = context.find("--dir").value_or(origin ? origin->directory : ".");
  if (!fs::is_directory(directory))
    throw InvalidInput("--dir: " + quote(directory.native()) + " is not a directory");
  directory = fs::canonical(directory);
  if (is_clone(lineage.task())) {
    const apply::Git git(directory, current_environment());
    directory = git.find_line({"rev-parse", "--show-toplevel"}).value_or(directory);
  }
  return {directory, origin && origin->directory == directory && !origin->is_replaced};
}

// A file that a result had to leave out looks as if the task had put it back as it was sent.
void spare_missing_files(apply::Timeline& timeline, const MissingParts& missing) {
  std::set<std::string> named;
  bool has_unnamed = false;
  for (const Omission& omission : missing.in({Omission::Part::patch})) {
    has_unnamed |= !omission.path || !timeline.contains(*omission.path);
    if (omission.path) named.insert(*omission.path);
  }
  std::erase_if(timeline, [&](const auto& item) {
    return item.second.front() == item.second.back() && (has_unnamed || named.contains(item.first));
  });
}

// If one of those is in the files, nothing tells what the later tasks have undone of it.
[[noreturn]] void refuse_lost_link(const std::string& task) {
  throw InvalidInput(fmt::format(
      "the earlier task {} has been deleted, so the tasks that it may have started from are unknown, and "
      "what "
      "you applied of them could not be taken out. If your files hold none of their work, add --force; else "
      "undo that work first, or use --branch",
      task.substr(0, 8)));
}

Json report_of(const Application& job, const MissingParts::Parts& parts) {
  Json incomplete = Json::array();
  for (const Omission& omission : job.missing.in(parts)) incomplete.push_back(omission.to_json());
  return {{"task", text_at(job.task, "id")},
          {"directory", job.destination.directory.native()},
          {"dry_run", job.is_dry_run()},
          {"incomplete", std::move(incomplete)}};
}

std::string describe_note(const std::string& path, const apply::Note& note) {
  std::string line =
      fmt::format("{:<8}  {}{}", to_string(note.action), note.from.empty() ? "" : note.from + " -> ", path);
  if (!note.why.empty()) line += ": " + note.why;
  if (!note.beside.empty()) line += "; the task's is " + note.beside;
  return printable(line) + "\n";
}

// Returns the number of conflicts.
std::size_t report_merge(const Application& job, const apply::Plan& plan) {
  Json report = report_of(job, {Omission::Part::patch});
  Json& files = report["files"] = Json::array();
  std::string text;
  std::size_t conflicts = 0;
  for (const auto& [path, note] : plan.notes) {
    conflicts += note.action == apply::Action::conflict ? 1 : 0;
    text += describe_note(path, note);
    if (!job.context.wants_json()) continue;
    files.push_back({{"path", path},
                     {"action", to_string(note.action)},
                     {"why", null_if_empty(note.why)},
                     {"from", null_if_empty(note.from)},
                     {"beside", null_if_empty(note.beside)}});
  }
  report["conflicts"] = conflicts;
  job.context.print_text(report, text);
  const std::string& where = job.destination.directory.native();
  std::string summary = plan.steps.empty() ? "nothing to change in " + where
                        : job.is_dry_run() ? "a dry run, so nothing was changed in " + where
                                           : fmt::format("applied task {} to {}", job.short_id(), where);
  if (conflicts > 0)
    summary += fmt::format("; {} conflict{} to resolve", conflicts, conflicts == 1 ? "" : "s");
  say(summary);
  return conflicts;
}

int merge_files(const Application& job, apply::Timeline timeline, apply::LocalFiles& local,
                apply::Contents& contents) {
  spare_missing_files(timeline, job.missing);
  const std::size_t applied = job.context.has("--again") ? 0 : job.results.applied;
  const apply::Plan plan = apply::plan_merge(apply::choose_bases(timeline, applied, local, contents, job.git),
                                             job.short_id(), local, contents, job.git);
  if (!job.is_dry_run()) {
    apply::carry_out(plan, local, contents);
    for (const std::string& run : job.results.runs) job.records.note_applied(run, local.directory());
  }
  const std::size_t conflicts = report_merge(job, plan);
  const std::string& lost = job.results.lost_turn;
  if (!lost.empty()) {
    say(fmt::format("the earlier turn {} is gone; if you applied it, what later turns undid is still here",
                    lost.substr(0, 8)));
  }
  const bool is_incomplete = job.missing.say_those_in({Omission::Part::patch}) || !lost.empty();
  return conflicts > 0 ? kHasConflicts : is_incomplete ? kIsIncomplete : 0;
}

int commit_to_branch(const Application& job, apply::Contents& contents) {
  const std::string name = job.context.text("--branch");
  const apply::Branch branch = apply::make_branch(
      {name, job.short_id(), is_clone(job.task), job.is_dry_run()}, job.manifest(), contents, job.git);
  const MissingParts::Parts parts{Omission::Part::patch, Omission::Part::commits};
  Json report = report_of(job, parts);
  report["branch"] = branch.commits.empty() ? Json() : Json(name);
  report["base"] = null_if_empty(branch.base);
  Json& left_out = report["left_out"] = Json::array();
  for (const auto& [path, why] : branch.left_out) left_out.push_back(path);
  Json& commits = report["commits"] = Json::array();
  std::string text;
  for (const apply::Branch::Commit& commit : branch.commits) {
    commits.push_back({{"id", commit.id}, {"subject", commit.subject}});
    text += commit.id.substr(0, 12) + "  " + printable(commit.subject) + "\n";
  }
  job.context.print_text(report, text);
  const std::string& where = job.destination.directory.native();
  say(branch.commits.empty() ? "nothing to commit, so no branch was made"
      : job.is_dry_run()     ? "a dry run, so no branch was made in " + where
                             : fmt::format("made the branch {} in {}", name, where));
  for (const auto& [path, why] : branch.left_out)
    say(fmt::format("left out, since {}: {}; without --branch it is merged", why, quote(path)));
  return job.missing.say_those_in(parts) || !branch.left_out.empty() ? kIsIncomplete : 0;
}

void apply_result(Context& context) {
  context.refuse_both("--branch", "--again");
  const auto asked_for = context.parsed("--attempt", parse_integer, 1, 1'000'000);
  Api& api = context.api();
  Lineage lineage(api, fetch_task(api, context.text("ID")));
  const Json& task = lineage.task();
  const std::int64_t attempt =
      asked_for.value_or(std::max<std::int64_t>(task.at("attempts").get<std::int64_t>(), 1));
  const MissingParts missing(task, attempt);
  require_changes(api, task, attempt, missing);

  const apply::Records records(current_environment());
  const Destination destination = find_destination(context, lineage, records);
  const fs::path& directory = destination.directory;
  const Directory lock(directory);
  ::flock(lock.fd(), LOCK_EX);  // A second apply waits. A file system that has no locks does without.
  const Lineage::Results results = lineage.download(attempt, records, directory, !context.has("--branch"));
  if (!results.lost_link.empty() && !context.has("--force")) refuse_lost_link(results.lost_link);
  const apply::Git git(directory, current_environment());
  const Application job{context, task, missing, destination, results, records, git};

  std::vector<const layer::Layer*> layers;
  layers.reserve(results.layers.size());
  for (const layer::Layer& layer : results.layers) layers.push_back(&layer);
  apply::LocalFiles local(directory, job.manifest().hash);
  apply::Contents contents(layers, local);
  apply::Timeline timeline = apply::timeline_of(layers);
  apply::require_outside_repository_data(timeline, directory);
  if (is_clone(task) && !context.has("--branch") && git.find_line({"rev-parse", "--git-dir"}))
    apply::convert_as_checkout_does(timeline, git, local, contents);
  if (!destination.is_on_record && results.applied == 0 && !context.has("--force")) {
    apply::require_same_project(apply::weigh_evidence(timeline, local, contents), job.manifest().head,
                                is_clone(task), directory, git);
  }
  const int status = context.has("--branch") ? commit_to_branch(job, contents)
                                             : merge_files(job, std::move(timeline), local, contents);
  if (status != 0) throw ExitWith{status};
}

}  // namespace

Subcommand apply_command() {
  return command("apply", "Merge what a task changed into your files", "trimus apply 3f9a", apply_result,
                 {kTaskId,
                  {"--dry-run", "Show what it would do, and change nothing"},
                  {"--branch NAME", "Make the run's commits on this new branch, and leave your files alone"},
                  {"--dir DIR", "Merge here (default: the directory that was sent, else this one)"},
                  {"--force", "Go on though the directory does not look like the one that was sent"},
                  {"--again", "Also bring back the changes that you undid after an earlier apply"},
                  kAttempt,
                  kCompany,
                  kJson});
}

}  // namespace trimus::cli
