// The checker's rules about files.
#include <fmt/core.h>

#include <algorithm>

#include "tests/faults/checker.h"
#include "tests/faults/workspaces.h"

namespace trimus::faults {
namespace {

class WorkspaceChecker {
 public:
  explicit WorkspaceChecker(const History& history) : history_(history) {
    for (const Execution& execution : history.executions) executions_[execution.run] = &execution;
  }

  std::vector<Violation> run() && {
    for (const Upload& upload : history_.uploads) check_upload(upload);
    for (const StoredTask& task : history_.tasks) {
      const auto submission = history_.submissions.find(task.key);
      if (submission == history_.submissions.end() || !submission->second.plan.workspace) continue;
      for (const StoredRun& run : task.runs) check_run(*submission->second.plan.workspace, task, run);
    }
    check_blobs(history_.stored_bytes);
    return std::move(violations_);
  }

 private:
  void require(bool holds, const char* rule, const std::string& detail = {}) {
    if (!holds) violations_.push_back({rule, detail.empty() ? subject_ : subject_ + ": " + detail});
  }

  void check_upload(const Upload& upload) {
    subject_ = fmt::format("upload {} of submitter {}", upload.sent.sha256, upload.submitter);
    require(!upload.went_back, "uploads: an acknowledged part is gone");
    require(upload.acknowledged < upload.sent.size || upload.found == upload.sent,
            "uploads: an acknowledged upload is not whole",
            fmt::format("{} bytes, of {}", upload.found.size, upload.sent.size));
  }

  const std::string& fingerprint_of(const WorkspacePlan& plan) {
    std::string& known = fingerprints_[{plan.project, plan.variation}];
    if (known.empty()) known = fingerprint(listing_of(files_sent(plan)));
    return known;
  }

  void check_run(const WorkspacePlan& plan, const StoredTask& task, const StoredRun& run) {
    subject_ = fmt::format("task {}, run {} on {}", task.id, run.id, run.worker);
    const Execution* execution = executions_[run.id];
    const bool has_looked = execution != nullptr && execution->found;
    const bool has_edited = execution != nullptr && execution->edited;
    const Span since_start{run.span.from, Timestamp::max()};
    const bool had_no_room = history_.struck(run.worker, FaultKind::fill_disk, since_start);
    if (has_looked)
      require(execution->found == fingerprint_of(plan), "workspaces: a run found other files than were sent");
    if (execution != nullptr && execution->written_at)
      require(has_edited || had_no_room, "workspaces: a run could not edit its files");

    const bool was_cut_off =
        run.ending.state != "succeeded" &&
        (task.cancel_requested || history_.struck(run.worker, FaultKind::kill, since_start));
    const Results expected = results_expected(plan, run.id);
    const struct {
      const char* kind;
      const char* part;  // Of `result.incomplete`.
      const Listing& edits;
    } files[] = {{"patch", "patch", expected.patch},
                 {"changes", "patch", expected.changes},
                 {"artifacts", "artifacts", expected.artifacts}};
    for (const auto& [kind, part, edits] : files) {
      const Listing delivered = run.results.files.contains(kind) ? run.results.files.at(kind) : Listing();
      for (const auto& [path, what] : delivered) {
        // A program that was stopped among its edits may have left any of those files half written.
        require(has_looked && edits.contains(path) && (!has_edited || edits.at(path) == what),
                "results: a change that the run did not make", fmt::format("{}: {} is {}", kind, path, what));
      }
      const auto is_delivered = [&](const auto& edit) { return delivered.contains(edit.first); };
      if (!has_edited || std::ranges::all_of(edits, is_delivered)) continue;
      const auto gap = run.results.incomplete.find(part);
      if (gap == run.results.incomplete.end()) {
        require(false, "results: an edit was lost in silence",
                fmt::format("{} of a run that ended {} {}", kind, run.ending.state, run.ending.reason));
      } else {
        require(had_no_room || was_cut_off, "results: an edit is missing without cause", gap->second);
      }
    }
  }

  void check_blobs(const StoredBytes& stored) {
    for (const auto& [id, size] : stored.blobs) {
      subject_ = "blob " + id;
      require(stored.records.contains(id), "blobs: a blob without its record");
    }
    for (const auto& [id, record] : stored.records) {
      subject_ = "file " + id;
      const std::uint64_t in_blob = stored.blobs.contains(id) ? stored.blobs.at(id) : 0;
      const std::uint64_t held = record.is_in_blob ? in_blob : record.bytes_in_rows;
      // A crash may leave more of an unfinished one than was acknowledged.
      require(record.state == "discarded" || held == record.received ||
                  (record.state != "complete" && held > record.received),
              "blobs: a record without its bytes", fmt::format("{} bytes, of {}", held, record.received));
    }
  }

  const History& history_;
  std::map<std::string, const Execution*> executions_;       // By run.
  std::map<std::pair<int, int>, std::string> fingerprints_;  // By project and variation.
  std::string subject_;
  std::vector<Violation> violations_;
};

}  // namespace

std::vector<Violation> check_workspaces(const History& history) { return WorkspaceChecker(history).run(); }

}  // namespace trimus::faults
