#pragma once

#include <chrono>

#include "coordinator/tasks/file_upkeep.h"
#include "shared/time/clock.h"

namespace trimus::coordinator {

struct RetentionPeriods {
  std::chrono::seconds tasks = std::chrono::days(30);  // From a task's end.
  std::chrono::seconds audit = std::chrono::days(400);
};

// Deletes what is too old to keep, and gives its space back to the file system. Each step is one short write,
// so other writes get their turns in between. One thread at a time may call it.
class Retention {
 public:
  Retention(Store& store, const RetentionPeriods& periods, Deadline start);

  // Takes a bounded number of steps, if any are due. After a StoreError it waits for the next round.
  void tick(Deadline now, Timestamp wall_time);

 private:
  Store& store_;
  const RetentionPeriods periods_;
  Deadline next_round_;
  StrayBlobs stray_blobs_;
  LargeFileMover mover_;
};

}  // namespace trimus::coordinator
