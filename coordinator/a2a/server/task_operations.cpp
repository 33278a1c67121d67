#include "coordinator/a2a/server/task_operations.h"

#include <fmt/core.h>

#include "coordinator/a2a/server/turn_views.h"
#include "coordinator/a2a/wire/errors.h"

namespace trimus::coordinator {
namespace {

constexpr std::chrono::seconds kPatienceWithCancel{5};
// A page has up to a hundred tasks.
constexpr std::size_t kTurnsInList = 5;
constexpr std::uint64_t kInlineBytesInList = 64 * kKiB;

std::string page_token_after(const Turn& turn) {
  return fmt::format("{}.{}", turn.changed_at.time_since_epoch().count(), turn.a2a_task.str());
}

std::optional<TurnCursor> read_page_token(const std::string& token) {
  if (token.empty()) return std::nullopt;
  try {
    const std::size_t dot = token.find('.');
    if (dot == token.npos) throw InvalidInput("not two pieces");
    const Json time = token.substr(0, dot);
    return TurnCursor{Timestamp(std::chrono::milliseconds(Field(time).count())),
                      TaskId::parse(token.substr(dot + 1))};
  } catch (const InvalidInput&) {
    throw InvalidInput("pageToken: this is no page's nextPageToken; leave it out to start again");
  }
}

}  // namespace

void TaskOperations::confirm() const {
  services_.store.read([&](Snapshot& db) { confirm_caller(db, caller_); });
}

a2a::Task TaskOperations::get(const std::string& task_id) const {
  return services_.store.read(
      [&](Snapshot& db) { return a2a_task_view(db, latest_turn(db, caller_, task_id), services_.a2a_url); });
}

a2a::TaskPage TaskOperations::list(const a2a::ListRequest& request) const {
  TurnFilter filter{.changed_since = request.changed_since};
  if (!request.context_id.empty()) filter.context = request.context_id;
  if (request.state) filter.state = a2a::to_string(*request.state);
  const auto after = read_page_token(request.page_token);
  const TaskDetail detail{.history = request.history_length != 0U,
                          .artifacts = request.include_artifacts,
                          .turns = kTurnsInList,
                          .inline_bytes = kInlineBytesInList};
  return services_.store.read([&](Snapshot& db) {
    a2a::TaskPage page{.page_size = request.page_size,
                       .total_size = count_latest_turns(db, owner_of(caller_), filter)};
    std::vector<Turn> turns = list_latest_turns(db, owner_of(caller_), filter, after, request.page_size + 1);
    if (turns.size() > request.page_size) {
      turns.pop_back();
      page.next_page_token = page_token_after(turns.back());
    }
    for (const Turn& turn : turns) page.tasks.push_back(a2a_task_view(db, turn, services_.a2a_url, detail));
    return page;
  });
}

a2a::Task TaskOperations::cancel(const std::string& task_id) const {
  const Turn turn = services_.store.read([&](Snapshot& db) { return latest_turn(db, caller_, task_id); });
  if (a2a::is_terminal(state_of(turn)))
    throw a2a::Error(a2a::Fault::task_not_cancelable, "the task has ended already");
  Watchers::Watch ending(services_.event_bus.endings(), turn.task, Clock::now() + kPatienceWithCancel);
  if (!has_ended(services_.lifecycle.cancel(caller_.company, turn.task).status.state)) {
    ending.wait();
  } else {
    services_.store.write([&](Transaction& db) {
      const Turn latest = latest_turn(db, caller_, task_id);
      if (state_of(latest) != a2a::State::input_required) return;
      withdraw_question(db, latest, wall_now());
      services_.event_bus.publish(db, events::LogChanged{latest.task});
    });
  }
  return get(task_id);
}

}  // namespace trimus::coordinator
