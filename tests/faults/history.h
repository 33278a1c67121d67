#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shared/time/clock.h"
#include "tests/faults/census.h"
#include "tests/faults/listing.h"
#include "tests/faults/plan.h"

// All that was seen of a fault run, from four sides: the client, the tasks themselves, the harness, and at
// the end the coordinator. Every time is by this machine's one wall clock.
namespace trimus::faults {

struct Span {
  Timestamp from;
  Timestamp to;

  bool overlaps(const Span& other) const { return from <= other.to && other.from <= to; }
};

// Of a task or a run, in the API's words.
struct Ending {
  std::string state;
  std::optional<int> exit_code;
  std::string reason;

  bool operator==(const Ending&) const = default;
};

// What the client was told about one idempotency key.
struct Submission {
  TaskPlan plan;
  std::vector<std::string> acknowledged_ids;
  bool other_content_was_accepted = false;
  bool cancel_was_acknowledged = false;
  std::optional<Ending> first_seen_ending;
};

// One start of the task program, by its own account.
struct Execution {
  std::string task;
  std::string run;
  Span life;  // Until the last sign of any of its processes.
  std::optional<Timestamp> finished_at;
  std::optional<Timestamp> written_at;  // All of its output.
  bool saved_artifact = false;
  std::optional<std::string> found;  // The fingerprint of the workspace that it was given.
  bool edited = false;               // It has made all its edits there.
};

struct InflictedFault {
  Fault fault;
  Span span;
  // Packets or replies that it dropped, or complaints about the disk. A kill or a freeze has none.
  std::size_t bites = 0;
};

struct Digest {
  std::size_t size = 0;
  std::string sha256;

  bool operator==(const Digest&) const = default;
};

// One layer of one submitter.
struct Upload {
  int submitter = 0;
  Digest sent;
  std::size_t acknowledged = 0;  // The most bytes that any reply counted.
  bool went_back = false;        // A later reply counted fewer.
  Digest found;                  // At the end.
};

// What a run left of a workspace that was sent.
struct StoredResults {
  std::map<std::string, Listing> files;           // By kind.
  std::map<std::string, std::string> incomplete;  // A message, by part.
};

struct StoredRun {
  std::string id;
  std::string worker;
  Ending ending;
  Span span;  // To the end of the history, if it has not ended.
  Digest out;
  Digest err;
  std::optional<std::string> artifact;  // Its content.
  StoredResults results;
};

struct StoredTask {
  std::string id;
  std::string key;
  Ending ending;
  bool cancel_requested = false;
  std::vector<StoredRun> runs;
};

struct FileRecord {
  std::string state;
  std::uint64_t received = 0;
  bool is_in_blob = false;
  std::uint64_t bytes_in_rows = 0;
};

// Both are by the file's id.
struct StoredBytes {
  std::map<std::string, FileRecord> records;
  std::map<std::string, std::uint64_t> blobs;  // Their sizes.
};

struct History {
  std::map<std::string, Submission> submissions;
  std::vector<Span> refusals;  // Calls that the coordinator refused because it could not use its store.
  std::vector<Upload> uploads;
  std::vector<Execution> executions;
  std::vector<InflictedFault> faults;
  std::vector<StoredTask> tasks;  // Read from a coordinator that was killed and started once more.
  StoredBytes stored_bytes;       // Read before that start, which would tidy up.
  Census allowed_when_idle;
  Census found_when_idle;
  Census found_when_stopped;

  bool struck(const std::string& host, FaultKind kind, const Span& span) const;

  static History load(const std::filesystem::path& file);
  void save(const std::filesystem::path& file) const;
};

// Reads what the task programs have recorded.
std::vector<Execution> read_ledger(const std::filesystem::path& file);

}  // namespace trimus::faults
