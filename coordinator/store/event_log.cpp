#include "coordinator/store/event_log.h"

#include "coordinator/store/migrations.h"
#include "shared/base/invalid_input.h"
#include "shared/log/log.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// Further behind than this, a load is about as quick.
constexpr std::int64_t kKeptRows = 10'000;
constexpr std::int64_t kRowsBetweenTrims = 100;
constexpr std::size_t kEventPageRows = 500;

std::string insert_row(Transaction& db, std::int64_t seq, std::string_view events) {
  std::string mark = to_hex(random_bytes(8));
  db.execute("INSERT INTO news_log (seq, mark, news) VALUES ($1, $2, $3)", seq, mark, events);
  db.execute(db.engine().signal_listeners);
  return mark;
}

}  // namespace

void EventLog::follow(Follower follower) {
  follower_ = std::move(follower);
  place_.reset();
}

void EventLog::catch_up(Snapshot& db) {
  if (!follower_.load) return;
  if (place_) {
    if (!db.engine().is_shared || replay(db)) return;
    place_.reset();
    log::warn("this coordinator has missed too much of what the others did, and reads the store again");
  }
  known_schema_version(db);
  Rows last = db.query("SELECT seq, mark FROM news_log ORDER BY seq DESC LIMIT 1");
  try {
    follower_.load(db);
  } catch (const InvalidInput& error) {
    throw StoreError(std::string("the store holds what this coordinator cannot read: ") + error.what());
  }
  place_ = last.empty() ? Place{} : Place{last.front().take<std::int64_t>(), last.front().text()};
}

// False if the rows do not lead on from the place.
bool EventLog::replay(Snapshot& db) {
  for (;;) {
    Rows page = db.query(
        "SELECT seq, mark, CASE WHEN seq > $1 THEN news END FROM news_log "
        "WHERE seq >= $1 ORDER BY seq LIMIT $2",
        place_->seq, kEventPageRows);
    if (page.empty()) return place_->seq == 0;
    bool is_on_track = false;
    for (Row& row : page) {
      Place place{row.take<std::int64_t>(), row.text()};
      if (!std::exchange(is_on_track, true)) {
        if (place.mark != place_->mark) return false;
        continue;
      }
      try {
        for (const std::string& line : split(row.text(), '\n')) {
          if (!line.empty()) follower_.hear(line);
        }
      } catch (const std::exception& error) {
        log::error("cannot follow what another coordinator did: {}", error.what());
        return false;
      }
      place_ = std::move(place);
    }
    if (page.size() < kEventPageRows) return true;
  }
}

void EventLog::append(Transaction& db, std::string_view events) {
  const std::int64_t seq = place_.value().seq + 1;
  db.after_commit([this, place = Place{seq, insert_row(db, seq, events)}] { place_ = place; });
  if (seq % kRowsBetweenTrims == 0) db.execute("DELETE FROM news_log WHERE seq <= $1", seq - kKeptRows);
}

void break_event_log(Transaction& db) {
  if (!db.engine().is_shared) return;
  db.execute("DELETE FROM news_log");
  insert_row(db, 1, "");
}

}  // namespace trimus::coordinator
