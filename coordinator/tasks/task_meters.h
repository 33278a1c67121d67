#pragma once

#include <map>
#include <mutex>

#include "coordinator/model/histogram.h"
#include "coordinator/store/denials.h"

namespace trimus::coordinator {

// Counts what happens to each company's tasks. Any thread may call it. A reason that this version does not
// know is counted as "other", so nothing that a task or a worker says can make it grow.
class TaskMeters {
 public:
  using Counts = std::map<std::string_view, std::uint64_t>;  // The words are static.
  struct Totals {
    std::uint64_t submitted = 0;
    Counts tasks_ended;   // By state. Every final one is there.
    Counts runs_ended;    // The same.
    Counts run_failures;  // By reason. Only those that have occurred are there.
    Counts denials;       // By reason. Every one is there.
  };
  struct Reading {
    Totals totals;
    Histogram::Reading waits;
    Histogram::Reading run_times;
  };

  // What the store has committed.
  void task_submitted(const Task& task);
  void task_ended(const Task& task);
  void run_started(const Task& task, const Run& run);
  void run_ended(const Run& run);
  // A worker reports a run's totals, and may repeat itself. Only their growth counts.
  void denials_grew(const CompanyId& company, const DenialCounts& before, const DenialCounts& after);

  Reading read(const CompanyId& company) const;

 private:
  struct Meters {
    Meters();
    Totals totals;
    Histogram waits;
    Histogram run_times;
  };

  mutable std::mutex mutex_;
  mutable std::map<CompanyId, Meters> companies_;  // Reading an idle company makes its zeros.
};

}  // namespace trimus::coordinator
