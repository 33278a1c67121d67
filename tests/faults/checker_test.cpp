// Every rule of the checker, shown to fail on a history that was doctored to break it.
#include "tests/faults/checker.h"

#include <gmock/gmock.h>

#include <functional>
#include <set>

#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "tests/faults/task_output.h"
#include "tests/faults/workspaces.h"

namespace trimus::faults {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::size_t kSampleStdoutSize = 800;

Timestamp at(milliseconds time) { return Timestamp(1000h + time); }
Span during(milliseconds from, milliseconds to) { return {at(from), at(to)}; }
Digest digest(const std::string& bytes) { return {bytes.size(), sha256_hex(bytes)}; }

StoredRun stored_run(const std::string& id, const std::string& worker, const Ending& ending, Span span) {
  const TaskOutput output = output_of(id, kSampleStdoutSize);
  return {id, worker, ending, span, digest(output.out), digest(output.err), id};
}

// One task. Worker a is frozen past its lease, b takes the retry and succeeds, and a thaws and stops.
struct Story : History {
  Story() {
    const Ending success{"succeeded", 0};
    submissions["key"] = {.plan = {.max_attempts = 2, .stdout_size = kSampleStdoutSize},
                          .acknowledged_ids = {"task", "task"},
                          .first_seen_ending = success};
    faults = {{{FaultKind::freeze, "a"}, during(1s, 20s)}};
    executions = {{"task", "old", during(100ms, 21s)},
                  {"task", "new", during(7s, 10s), at(10s), at(10s), true}};
    tasks = {{.id = "task",
              .key = "key",
              .ending = success,
              .runs = {stored_run("old", "a", {"lost", {}, "worker_lost"}, during(0s, 5s)),
                       stored_run("new", "b", success, during(6s, 15s))}}};
    allowed_when_idle = {{"descriptor of a: pipe", 2}};
    found_when_idle = {{"descriptor of a: pipe", 2}};
  }

  Submission& submission() { return submissions.at("key"); }
  StoredTask& task() { return tasks.front(); }
  StoredRun& old_run() { return task().runs.front(); }
  StoredRun& new_run() { return task().runs.back(); }
  void add(FaultKind kind, const std::string& host, Span span) { faults.push_back({{kind, host}, span}); }
  void end_as(const Ending& ending) {
    submission().first_seen_ending = task().ending = new_run().ending = ending;
  }
  void drop_retry() {
    task().runs.pop_back();
    executions.pop_back();
    end_as(old_run().ending);
  }
  // Both runs then find the files, make their edits and deliver them.
  void send_files() {
    const WorkspacePlan plan{.variation = 2, .result_size = 10, .has_artifacts = true};
    submission().plan.workspace = plan;
    uploads = {{.sent = digest("layer"), .acknowledged = 5, .found = digest("layer")}};
    stored_bytes = {.records = {{"large", {"complete", 500, true}}, {"small", {"complete", 5, false, 5}}},
                    .blobs = {{"large", 500}}};
    for (Execution& execution : executions) {
      execution.found = fingerprint(listing_of(files_sent(plan)));
      execution.edited = true;
    }
    for (StoredRun& run : task().runs) {
      const auto [patch, changes, artifacts] = results_expected(plan, run.id);
      run.results.files = {{"patch", patch}, {"changes", changes}, {"artifacts", artifacts}};
    }
  }
  std::map<std::string, Listing>& new_files() { return new_run().results.files; }
  void kill_new_run() {
    add(FaultKind::kill, "b", during(10s, 14s));
    end_as({"lost", {}, "worker_restarted"});
  }
  void name_patch_as_missing() {
    new_files().erase("patch");
    new_files().erase("changes");
    new_run().results.incomplete["patch"] = "the patch is missing";
  }
  void shorten_log() {
    new_run().out = digest(output_of("new", kSampleStdoutSize).out.substr(0, kSampleStdoutSize - 1));
  }
};

std::set<std::string> rules_broken_by(const History& history) {
  std::set<std::string> rules;
  for (const Violation& violation : check(history)) rules.insert(violation.rule);
  return rules;
}

struct Doctoring {
  const char* rule;
  std::function<void(Story&)> change;
};

// Through a file, so that a field which is not saved cannot go unnoticed.
void expect_each_breaks_only_its_rule(const std::vector<Doctoring>& cases, const Story& original = {}) {
  const TemporaryDirectory directory;
  for (const auto& [rule, change] : cases) {
    Story story = original;
    change(story);
    story.save(directory.path() / "history.json");
    EXPECT_THAT(rules_broken_by(History::load(directory.path() / "history.json")), ElementsAre(rule));
  }
}

const Ending kRestarted{"lost", {}, "worker_restarted"};

TEST(Checker, AcceptsWhatTheFaultsExplain) {
  const std::function<void(Story&)> changes[] = {
      [](Story&) {},
      [](Story& s) { s.old_run().out = digest(""); },
      [](Story& s) { s.submission().plan.setting = Setting::workspace; },
      [](Story& s) { s.add(FaultKind::freeze, kCoordinator, during(3s, 4s)); },
      [](Story& s) { s.add(FaultKind::kill, kCoordinator, during(1s, 2s)); },
      [](Story& s) {
        s.add(FaultKind::kill, "b", during(10s, 14s));
        s.end_as(kRestarted);
        s.shorten_log();
      },
      [](Story& s) {
        s.add(FaultKind::fill_disk, "b", during(8s, 20s));
        s.add(FaultKind::kill, "b", during(13s, 14s));
        s.shorten_log();
      },
      [](Story& s) {
        s.add(FaultKind::fill_disk, "b", during(8s, 20s));
        s.end_as({"failed", 0, "disk_full"});
      },
      [](Story& s) {
        s.drop_retry();
        s.task().cancel_requested = true;
        s.submission().first_seen_ending = s.task().ending = {"cancelled", {}, "cancelled"};
      },
  };
  for (const auto& change : changes) {
    Story story;
    change(story);
    EXPECT_THAT(rules_broken_by(story), IsEmpty()) << "change " << &change - changes;
  }
}

TEST(Checker, FindsWhatWasAcknowledgedAndNotKept) {
  expect_each_breaks_only_its_rule({
      {"promise 1: never acknowledged", [](Story& s) { s.submissions["other"] = {}; }},
      {"promise 1: an acknowledged task is gone",
       [](Story& s) { s.submissions["other"].acknowledged_ids = {"x"}; }},
      {"promise 1: one key, two tasks", [](Story& s) { s.submission().acknowledged_ids.back() = "twin"; }},
      {"promise 1: a task that no reply named",
       [](Story& s) { s.tasks.push_back({.id = "twin", .key = "key"}); }},
      {"promise 1: other content was no conflict",
       [](Story& s) { s.submission().other_content_was_accepted = true; }},
      {"promise 1: an acknowledged cancel is gone",
       [](Story& s) { s.submission().cancel_was_acknowledged = true; }},
      {"promise 1: an ending changed",
       [](Story& s) { s.submission().first_seen_ending = s.old_run().ending; }},
  });
}

TEST(Checker, FindsAStartTooMany) {
  expect_each_breaks_only_its_rule({
      {"promise 2: too many starts", [](Story& s) { s.submission().plan.max_attempts = 1; }},
      {"promise 2: a start before a confirm", [](Story& s) { s.executions.back().life.from = at(5999ms); }},
      {"promise 2: a start before a confirm", [](Story& s) { s.executions.push_back({"unknown", "run"}); }},
      {"promise 2: a run started twice",
       [](Story& s) {
         s.submission().plan.max_attempts = 3;
         s.executions.push_back(s.executions.back());
       }},
  });
}

TEST(Checker, FindsAMishandledLease) {
  const char* too_soon = "promise 3: a lease lapsed too soon after an outage";
  expect_each_breaks_only_its_rule({
      {"promise 3: a task never ended", [](Story& s) { s.end_as({"running"}); }},
      {"promise 3: an ending that is not the last run's",
       [](Story& s) { s.submission().first_seen_ending = s.task().ending = s.old_run().ending; }},
      {"promise 3: attempts were left unused",
       [](Story& s) {
         s.drop_retry();
         s.old_run().span.to = at(kLostAfter);
       }},
      {"promise 3: a retry without cause", [](Story& s) { s.new_run().span.from = at(4s); }},
      {"promise 3: a lease was cut short", [](Story& s) { s.old_run().span.to = at(2s); }},
      {"promise 3: a lease was cut short",
       [](Story& s) {
         s.drop_retry();
         s.submission().plan.max_attempts = 1;
       }},
      {"promise 3: a healthy worker's lease lapsed", [](Story& s) { s.faults.front().fault.host = "b"; }},
      {too_soon, [](Story& s) { s.add(FaultKind::kill, kCoordinator, during(1s, 4s)); }},
      {too_soon, [](Story& s) { s.add(FaultKind::freeze, kCoordinator, during(1s, 4s)); }},
      {too_soon, [](Story& s) { s.refusals.push_back(during(3s, 3010ms)); }},
      {"promise 3: a superseded run was not stopped",
       [](Story& s) { s.executions.front().life.to = at(100s); }},
  });
}

TEST(Checker, FindsAnOutcomeThatWasLostOrMadeUp) {
  const char* made_up = "promise 4: an outcome that the program did not give";
  const char* no_cause = "promise 4: a run ended without cause";
  expect_each_breaks_only_its_rule({
      {made_up, [](Story& s) { s.submission().plan.exit_code = 3; }},
      {made_up, [](Story& s) { s.executions.back().finished_at.reset(); }},
      {no_cause, [](Story& s) { s.end_as(kRestarted); }},
      {no_cause, [](Story& s) { s.end_as({"cancelled", {}, "cancelled"}); }},
      {no_cause, [](Story& s) { s.end_as({"failed", {}, "disk_full"}); }},
      {"promise 4: a restart lost a result",
       [](Story& s) {
         s.add(FaultKind::kill, "b", during(13s, 14s));
         s.end_as(kRestarted);
       }},
  });
}

TEST(Checker, FindsWhatOutlivesItsRun) {
  expect_each_breaks_only_its_rule({
      {"promise 5: a process outlived its run's report",
       [](Story& s) { s.executions.back().life.to = at(15001ms); }},
      {"leak: held while idle", [](Story& s) { ++s.found_when_idle["descriptor of a: pipe"]; }},
      {"leak: held while idle", [](Story& s) { s.found_when_idle["container of a"] = 1; }},
      {"leak: left after a stop", [](Story& s) { s.found_when_stopped = s.allowed_when_idle; }},
  });
}

TEST(Checker, FindsALogThatIsOffByOneByte) {
  const char* foreign = "logs: bytes that were not written";
  const TaskOutput written = output_of("new", kSampleStdoutSize);
  std::string flipped = written.out;
  flipped[400] = static_cast<char>(flipped[400] ^ 1);
  expect_each_breaks_only_its_rule({
      {foreign, [&](Story& s) { s.new_run().out = digest(flipped); }},
      {foreign, [&](Story& s) { s.new_run().out = digest(written.out + written.out.back()); }},
      {foreign, [&](Story& s) { s.new_run().err = digest(written.out.substr(0, written.err.size())); }},
      {foreign, [](Story& s) { s.old_run().out = s.new_run().out; }},
      {"logs: bytes are missing", [](Story& s) { s.shorten_log(); }},
      {"logs: bytes are missing",
       [](Story& s) {
         s.executions.front().written_at = at(500ms);
         s.old_run().out = digest("");
       }},
      {"logs: bytes are missing", [](Story& s) { s.new_run().err = digest(""); }},
      {"logs: bytes are missing",
       [](Story& s) {
         s.add(FaultKind::kill, "b", during(10s, 14s));
         s.shorten_log();
       }},
  });
}

TEST(Checker, FindsAnArtifactThatIsMissingOrAnothers) {
  const auto with_workspace = [](Story& s) -> std::optional<std::string>& {
    s.submission().plan.setting = Setting::workspace;
    return s.new_run().artifact;
  };
  expect_each_breaks_only_its_rule({
      {"artifacts: a success without its file", [&](Story& s) { with_workspace(s).reset(); }},
      {"artifacts: bytes that were not written", [&](Story& s) { with_workspace(s) = "old"; }},
  });
}

Story story_with_files() {
  Story story;
  story.send_files();
  return story;
}

TEST(Checker, AcceptsTheGapsInFilesThatTheFaultsExplain) {
  const std::function<void(Story&)> changes[] = {
      [](Story&) {},
      [](Story& s) { s.uploads.push_back({.sent = digest("unfinished"), .acknowledged = 3}); },
      [](Story& s) { s.kill_new_run(); },
      [](Story& s) {
        s.kill_new_run();
        s.name_patch_as_missing();
      },
      [](Story& s) {
        s.add(FaultKind::fill_disk, "b", during(8s, 20s));
        s.name_patch_as_missing();
      },
      [](Story& s) {
        s.executions.front().edited = false;
        s.old_run().results.files = {{"patch", {{"src/0.txt", listed_file("half written")}}}};
      },
      [](Story& s) {
        s.executions.erase(s.executions.begin());
        s.old_run().out = s.old_run().err = digest("");
        s.old_run().results.files = {{"patch", {}}};
      },
      [](Story& s) { s.stored_bytes.records["large"] = {"receiving", 400, true}; },
      [](Story& s) { s.stored_bytes.records["removed"] = {"discarded", 400, true}; },
  };
  for (const auto& change : changes) {
    Story story = story_with_files();
    change(story);
    EXPECT_THAT(rules_broken_by(story), IsEmpty()) << "change " << &change - changes;
  }
}

TEST(Checker, FindsAnUploadThatWasAcknowledgedAndNotKept) {
  const char* not_whole = "uploads: an acknowledged upload is not whole";
  expect_each_breaks_only_its_rule(
      {
          {not_whole, [](Story& s) { s.uploads.front().found = digest(""); }},
          {not_whole, [](Story& s) { s.uploads.front().found = digest("later"); }},
          {"uploads: an acknowledged part is gone", [](Story& s) { s.uploads.front().went_back = true; }},
      },
      story_with_files());
}

TEST(Checker, FindsARunThatWasGivenOtherFiles) {
  const char* other = "workspaces: a run found other files than were sent";
  const auto find = [](Story& s, const std::string& path, const std::string& what) {
    Listing found = listing_of(files_sent(s.submission().plan.workspace.value()));
    found[path] = what;
    s.executions.back().found = fingerprint(found);
  };
  expect_each_breaks_only_its_rule(
      {
          {other, [&](Story& s) { find(s, "ignored", kListedDirectory); }},
          {other,
           [&](Story& s) { find(s, "src/1.txt", s.old_run().results.files["patch"].at("src/1.txt")); }},
          {other, [](Story& s) { s.executions.back().found = fingerprint(listing_of(files_sent({}))); }},
          {"workspaces: a run could not edit its files",
           [](Story& s) { s.executions.back().edited = false; }},
      },
      story_with_files());
}

TEST(Checker, FindsAnEditThatWasLostOrMadeUp) {
  const char* made_up = "results: a change that the run did not make";
  const char* lost = "results: an edit was lost in silence";
  const char* no_cause = "results: an edit is missing without cause";
  expect_each_breaks_only_its_rule(
      {
          {made_up, [](Story& s) { s.new_files()["patch"] = s.old_run().results.files["patch"]; }},
          {made_up, [](Story& s) { s.new_files()["artifacts"] = s.old_run().results.files["artifacts"]; }},
          {made_up, [](Story& s) { s.new_files()["changes"]["ignored"] = kListedDirectory; }},
          // As if half a checkout had been taken for the run's work.
          {made_up,
           [](Story& s) {
             s.executions.front() = {"task", "old", during(100ms, 21s)};
             s.old_run().results.files = {{"patch", {{"src/2.txt", kListedAbsent}}}};
           }},
          {lost, [](Story& s) { s.new_files().erase("patch"); }},
          {lost, [](Story& s) { s.new_files().erase("artifacts"); }},
          {lost, [](Story& s) { s.new_files()["changes"].erase("empty"); }},
          {lost, [](Story& s) { s.old_run().results = {}; }},
          {lost,
           [](Story& s) {
             s.kill_new_run();
             s.name_patch_as_missing();
             s.new_files().erase("artifacts");
           }},
          {no_cause, [](Story& s) { s.name_patch_as_missing(); }},
          {no_cause,
           [](Story& s) {
             s.add(FaultKind::kill, "b", during(13s, 14s));
             s.name_patch_as_missing();
           }},
      },
      story_with_files());
}

TEST(Checker, FindsABlobOrARecordThatLacksTheOther) {
  const char* no_bytes = "blobs: a record without its bytes";
  expect_each_breaks_only_its_rule(
      {
          {"blobs: a blob without its record", [](Story& s) { s.stored_bytes.records.erase("large"); }},
          {no_bytes, [](Story& s) { s.stored_bytes.blobs.clear(); }},
          {no_bytes, [](Story& s) { ++s.stored_bytes.blobs["large"]; }},
          {no_bytes, [](Story& s) { s.stored_bytes.records["large"] = {"receiving", 501, true}; }},
          {no_bytes, [](Story& s) { s.stored_bytes.records["small"].bytes_in_rows = 0; }},
      },
      story_with_files());
}

}  // namespace
}  // namespace trimus::faults
