#pragma once

#include "coordinator/store/sql.h"

namespace trimus::coordinator {

// A coordinator's memory, as the store keeps it in step with what other coordinators commit. Neither
// function runs beside a job or a hook, and neither may call the Store.
struct Follower {
  // Forgets what it knew, and reads it all.
  std::function<void(Snapshot&)> load;
  // One line of Transaction::tell_others. If it throws, `load` follows.
  std::function<void(std::string_view)> hear;
};

// One coordinator's place in the table that has a row for each recent commit that had events. Not
// synchronised.
class EventLog {
 public:
  // The follower has everything to load. An empty one ends the following.
  void follow(Follower follower);
  // Brings the follower to the state that `db` sees: by the rows that it has missed, or else by a load.
  void catch_up(Snapshot& db);
  // Adds a row, after catch_up in the same transaction. Its commit moves the place past it.
  void append(Transaction& db, std::string_view events);

 private:
  // The mark is random, so a database that went back in time and forward again is not taken for the same.
  struct Place {
    std::int64_t seq = 0;
    std::string mark;
  };

  bool replay(Snapshot& db);

  Follower follower_;
  std::optional<Place> place_;  // Of the last row that the follower knows of.
};

// Makes every follower load again.
void break_event_log(Transaction& db);

}  // namespace trimus::coordinator
