#pragma once

#include "coordinator/tasks/lifecycle.h"
#include "coordinator/tasks/retention.h"

namespace trimus::coordinator {

// What happens because time passes, not because somebody asked. One thread at a time may call it.
class Housekeeping {
 public:
  Housekeeping(Store& store, Scheduler& scheduler, Lifecycle& lifecycle, const RetentionPeriods& periods,
               Deadline start);

  // How often to call tick.
  Clock::duration interval() const;
  // Lapses offers, expires leases and deletes old tasks and files. After a StoreError the next call tries
  // again.
  void tick(Deadline now, Timestamp wall_time);
  // So that a restarted coordinator can say when an absent worker was last there.
  void save_presence(Deadline now);

 private:
  void watch_disk();

  Store& store_;
  Scheduler& scheduler_;
  Lifecycle& lifecycle_;
  Retention retention_;
  Continuity continuity_;
  Deadline next_presence_;
  bool is_disk_full_ = false;
  std::uint64_t full_ticks_ = 0;  // Those before which the disk was full at some time.
};

}  // namespace trimus::coordinator
