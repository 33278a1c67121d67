#include "coordinator/a2a/server/task_operations.h"

#include <fmt/core.h>

#include "coordinator/a2a/server/incoming_message.h"
#include "coordinator/a2a/server/skills.h"
#include "coordinator/a2a/server/turn_stream.h"
#include "coordinator/a2a/server/turn_views.h"
#include "shared/text/strings.h"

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

a2a::AgentCard TaskOperations::public_card() {
  std::vector<Agent> skills =
      services_.store.read([&](Snapshot& db) { return list_published_agents(db, shown_); });
  std::erase_if(skills, [](const Agent& agent) { return !agent.publication.value().is_public; });
  return card_with(skills, services_.a2a_url);
}

a2a::AgentCard TaskOperations::extended_card(const Caller& caller) {
  return card_with(services_.store.read([&](Snapshot& db) { return skills_of(db, caller); }),
                   services_.a2a_url);
}

void TaskOperations::confirm(const Caller& caller) {
  services_.store.read([&](Snapshot& db) { confirm_caller(db, caller); });
}

a2a::Task TaskOperations::send(const Caller& caller, const a2a::SendRequest& request) {
  return get(caller, take_message(services_, caller, request).a2a_task.str());
}

std::unique_ptr<a2a::EventStream> TaskOperations::watch(const Caller& caller, const std::string& task_id) {
  return follow_turns(services_, caller, task_id);
}

a2a::Task TaskOperations::get(const Caller& caller, const std::string& task_id) {
  return services_.store.read(
      [&](Snapshot& db) { return a2a_task_view(db, latest_turn(db, caller, task_id), services_.a2a_url); });
}

a2a::TaskPage TaskOperations::list(const Caller& caller, const a2a::ListRequest& request) {
  TurnFilter filter{.changed_since = request.changed_since};
  if (!request.context_id.empty()) filter.context = request.context_id;
  if (request.state && request.state != a2a::State::unspecified)
    filter.state = a2a::to_string(*request.state);
  const auto after = read_page_token(request.page_token);
  const TaskDetail detail{.history = request.history_length != 0U,
                          .artifacts = request.include_artifacts,
                          .turns = kTurnsInList,
                          .inline_bytes = kInlineBytesInList};
  return services_.store.read([&](Snapshot& db) {
    a2a::TaskPage page{.page_size = request.page_size,
                       .total_size = count_latest_turns(db, owner_of(caller), filter)};
    std::vector<Turn> turns = list_latest_turns(db, owner_of(caller), filter, after, request.page_size + 1);
    if (turns.size() > request.page_size) {
      turns.pop_back();
      page.next_page_token = page_token_after(turns.back());
    }
    for (const Turn& turn : turns) page.tasks.push_back(a2a_task_view(db, turn, services_.a2a_url, detail));
    return page;
  });
}

a2a::Task TaskOperations::cancel(const Caller& caller, const std::string& task_id) {
  const Turn turn = services_.store.read([&](Snapshot& db) { return latest_turn(db, caller, task_id); });
  if (a2a::is_terminal(state_of(turn)))
    throw a2a::Error(a2a::Fault::task_not_cancelable, "the task has ended already");
  Watchers::Watch ending(services_.event_bus.endings(), turn.task);
  if (!has_ended(services_.lifecycle.cancel(caller.company, turn.task).status.state)) {
    ending.wait_until(Clock::now() + kPatienceWithCancel);
  } else {
    services_.store.write([&](Transaction& db) {
      const Turn latest = latest_turn(db, caller, task_id);
      if (state_of(latest) != a2a::State::input_required) return;
      withdraw_question(db, latest, wall_now());
      services_.event_bus.publish(db, events::LogChanged{latest.task});
    });
  }
  return get(caller, task_id);
}

}  // namespace trimus::coordinator
