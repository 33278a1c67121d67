#include "tests/faults/history.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "shared/json/json.h"
#include "shared/os/files.h"
#include "shared/text/units.h"

namespace nlohmann {

template <class Value>
struct adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) {
    if (value) out = *value;
  }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};

template <>
struct adl_serializer<std::chrono::milliseconds> {
  static void to_json(json& out, std::chrono::milliseconds length) { out = length.count(); }
  static void from_json(const json& in, std::chrono::milliseconds& length) {
    length = std::chrono::milliseconds(in.get<std::int64_t>());
  }
};

template <>
struct adl_serializer<trimus::Timestamp> {
  static void to_json(json& out, trimus::Timestamp time) { out = trimus::format_timestamp(time); }
  static void from_json(const json& in, trimus::Timestamp& time) {
    time = trimus::parse_timestamp(in.get<std::string>());
  }
};

template <>
struct adl_serializer<trimus::faults::FaultKind> {
  static void to_json(json& out, trimus::faults::FaultKind kind) {
    out = trimus::faults::kFaultKinds.name_of(kind);
  }
  static void from_json(const json& in, trimus::faults::FaultKind& kind) {
    kind = trimus::faults::kFaultKinds.parse(in.get<std::string>());
  }
};

}  // namespace nlohmann

namespace trimus::faults {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkspacePlan, submitter, project, bulk_size, variation, result_size,
                                   has_artifacts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TaskPlan, setting, max_attempts, length, stdout_size, exit_code,
                                   leaves_straggler, cancel_after, repeat_after, workspace)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fault, kind, host)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Span, from, to)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ending, state, exit_code, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Submission, plan, acknowledged_ids, other_content_was_accepted,
                                   cancel_was_acknowledged, first_seen_ending)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Execution, task, run, life, finished_at, written_at, saved_artifact, found,
                                   edited)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InflictedFault, fault, span, bites)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Digest, size, sha256)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Upload, submitter, sent, acknowledged, went_back, found)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredResults, files, incomplete)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredRun, id, worker, ending, span, out, err, artifact, results)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredTask, id, key, ending, cancel_requested, runs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileRecord, state, received, is_in_blob, bytes_in_rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredBytes, records, blobs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(History, submissions, refusals, uploads, executions, faults, tasks,
                                   stored_bytes, allowed_when_idle, found_when_idle, found_when_stopped)

bool History::struck(const std::string& host, FaultKind kind, const Span& span) const {
  return std::ranges::any_of(faults, [&](const InflictedFault& inflicted) {
    return inflicted.fault.host == host && inflicted.fault.kind == kind && inflicted.span.overlaps(span);
  });
}

History History::load(const fs::path& file) { return parse_json(read_file(file, kGiB)).get<History>(); }

void History::save(const fs::path& file) const { replace_file(file, to_pretty_text(*this) + "\n", 0644); }

std::vector<Execution> read_ledger(const fs::path& file) {
  std::vector<Execution> executions;
  std::map<std::string, std::size_t> latest;
  std::ifstream ledger(file);
  std::string event;
  std::string task;
  std::string run;
  for (std::int64_t time = 0; ledger >> event >> task >> run >> time;) {
    const Timestamp at{milliseconds(time)};
    if (event == "start") {
      latest[run] = executions.size();
      executions.push_back({task, run, {at, at}});
    }
    Execution& execution = executions.at(latest.at(run));
    execution.life.to = std::max(execution.life.to, at);
    if (event == "saved") execution.saved_artifact = true;
    if (event.starts_with("found=")) execution.found = event.substr(event.find('=') + 1);
    if (event == "edited") execution.edited = true;
    if (event == "written") execution.written_at = at;
    if (event == "finish") execution.finished_at = at;
  }
  if (!ledger.eof()) throw std::runtime_error("cannot read the ledger " + file.string());
  return executions;
}

}  // namespace trimus::faults
