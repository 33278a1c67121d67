// The events of one task, for one subscriber.
#include <deque>

#include "coordinator/a2a/server/disclosure.h"
#include "coordinator/a2a/server/task_operations.h"
#include "coordinator/a2a/server/turn_artifacts.h"
#include "coordinator/a2a/wire/errors.h"
#include "coordinator/a2a/wire/extension.h"
#include "shared/text/utf8.h"

namespace trimus::coordinator {
namespace {

class TurnStream {
 public:
  TurnStream(const Services& services, Snapshot& db, Turn turn)
      : services_(services), told_(std::move(turn)) {
    const TurnRecord record = TurnRecord::load(db, told_);
    offset_ = record.run ? record.run->log.size : 0;
    ready_.emplace_back(a2a_task_view(db, told_, services_.a2a_url));
  }

  std::optional<a2a::StreamEvent> operator()(Deadline deadline) {
    while (ready_.empty()) {
      Watchers::Watch watch(services_.event_bus.logs(), told_.task, deadline);
      const bool moved = services_.store.read([&](Snapshot& db) { return advance(db); });
      if (moved ? ready_.empty() && Clock::now() >= deadline : !watch.wait()) return std::nullopt;
    }
    a2a::StreamEvent event = std::move(ready_.front());
    ready_.pop_front();
    return event;
  }

 private:
  // One step, if there is one to take. A subscriber that lags still sees each state in its order.
  bool advance(Snapshot& db) {
    const auto turn = find_turn(db, told_.owner, told_.task);
    if (!turn) throw a2a::Error(a2a::Fault::task_not_found, "the task has been deleted");
    const TurnRecord record = TurnRecord::load(db, *turn);
    if (record.run && state_of(told_) == a2a::State::submitted) {
      tell_working(record.run->started_at);
      return true;
    }
    if (is_active(told_) && record.run && offset_ < record.run->log.size && tell_progress(db, *record.run))
      return true;
    if (turn->state != told_.state) {
      const std::vector<Omission> missing = omissions_of(db, record, TaskDetail().inline_bytes);
      if (is_active(told_)) tell_artifacts(db, record, missing);
      ready_.emplace_back(status_view(db, record, missing));
      told_ = *turn;
      return true;
    }
    auto answer = find_next_turn(db, told_);
    if (!answer) return false;
    told_ = std::move(*answer);
    offset_ = 0;
    unfinished_.clear();
    tell_working(find_task(db, told_.owner.company, told_.task).value().created_at);
    return true;
  }

  void tell_working(Timestamp since, std::optional<a2a::Message> message = {}) {
    told_.state = a2a::to_string(a2a::State::working);
    told_.changed_at = since;
    a2a::StatusUpdate update{told_.a2a_task.str(), told_.context, {a2a::State::working, std::nullopt, since}};
    update.status.message = std::move(message);
    update.metadata = {{"trimus", {{"turn", told_.task.str()}, {"skill", told_.skill}}}};
    ready_.emplace_back(std::move(update));
  }

  bool tell_progress(Snapshot& db, const Run& run) {
    const std::vector<LogChunk> chunks = read_log_as_caller(db, run, offset_);
    for (const LogChunk& chunk : chunks) {
      offset_ = chunk.end();
      if (chunk.stream == Stream::event) continue;
      std::string& held = unfinished_[chunk.stream];
      std::string text =
          held + (chunk.stream == Stream::notice ? without_blanked_notices(chunk.data) : chunk.data);
      held = text.substr(text.size() - unfinished_tail(text));
      text.resize(text.size() - held.size());
      if (text.empty()) continue;
      a2a::Message message = agent_message(told_, std::to_string(chunk.offset), std::move(text));
      message.metadata = {{"trimus", {{"stream", to_string(chunk.stream)}}}};
      tell_working(told_.changed_at, std::move(message));
    }
    return !chunks.empty();
  }

  void tell_artifacts(Snapshot& db, const TurnRecord& record, const std::vector<Omission>& missing) {
    TurnArtifacts artifacts(db, services_.a2a_url, TaskDetail().inline_bytes);
    artifacts.add_all(record);
    artifacts.add_omissions(missing);
    for (a2a::Artifact& artifact : artifacts.take()) {
      ready_.emplace_back(a2a::ArtifactUpdate{.task_id = told_.a2a_task.str(),
                                              .context_id = told_.context,
                                              .artifact = std::move(artifact),
                                              .last_chunk = true});
    }
  }

  const Services& services_;
  Turn told_;  // As the subscriber knows it, once it has all that is ready.
  std::uint64_t offset_ = 0;
  std::map<Stream, std::string> unfinished_;  // The start of a character that the next chunk ends.
  std::deque<a2a::StreamEvent> ready_;
};

}  // namespace

EventStream TaskOperations::watch(const std::string& task_id) const {
  return services_.store.read([&](Snapshot& db) {
    return EventStream(TurnStream(services_, db, latest_turn(db, caller_, task_id)));
  });
}

}  // namespace trimus::coordinator
