// A caller's message, on its way to becoming a turn.
#include <fmt/core.h>

#include <algorithm>

#include "coordinator/a2a/server/disclosure.h"
#include "coordinator/a2a/server/skills.h"
#include "coordinator/a2a/server/task_input.h"
#include "coordinator/a2a/server/task_operations.h"
#include "coordinator/a2a/server/turn_output.h"
#include "coordinator/a2a/server/turn_views.h"
#include "coordinator/a2a/wire/errors.h"
#include "coordinator/model/refusals.h"
#include "shared/log/log.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

a2a::Error unsupported(const std::string& message) { return {a2a::Fault::unsupported_operation, message}; }

// Where a message belongs.
struct Placing {
  std::string context;
  std::string skill;
  std::optional<Turn> previous;  // The last of that skill in that context.
  bool is_answer = false;
  bool runs_command = false;

  bool same_as(const Placing& other) const {
    const auto last = [](const Placing& placing) {
      return placing.previous ? placing.previous->task.str() : "";
    };
    return skill == other.skill && last(*this) == last(other);
  }
};

void refuse_loop(Snapshot& db, const Caller& caller, const std::vector<std::string>& via) {
  if (via.size() > kMaxDelegations) {
    throw unsupported(fmt::format("{}: the task has been delegated more than {} times",
                                  reason::kDelegationLoop, kMaxDelegations));
  }
  if (via.empty() || std::ranges::count(via, hop_id(db, caller.company)) == 0) return;
  throw unsupported(fmt::format(
      "{}: the task has come back to an instance that delegated it; one of the agents on its way must "
      "run it instead of passing it on",
      reason::kDelegationLoop));
}

Placing place_answer(Snapshot& db, const Caller& caller, const a2a::Message& message) {
  Turn asked = latest_turn(db, caller, message.task_id);
  if (!message.context_id.empty() && message.context_id != asked.context)
    throw InvalidInput("message.contextId: the task is of another context; leave this out");
  const a2a::State state = state_of(asked);
  if (a2a::is_terminal(state))
    throw unsupported("the task has ended; to go on from it, send its contextId without a taskId");
  if (state != a2a::State::input_required)
    throw unsupported("the task is not waiting for input; wait until it asks or ends, or cancel it");
  return {asked.context, asked.skill, asked, true};
}

Placing place_new_task(Snapshot& db, const Caller& caller, const std::string& context,
                       std::optional<std::string> skill) {
  if (!skill) {
    if (const auto last = find_last_in_context(db, owner_of(caller), context, std::nullopt))
      skill = last->skill;
  }
  Placing placing{context, choose_skill(db, caller, skill).name};
  placing.previous = find_last_in_context(db, owner_of(caller), context, placing.skill);
  if (placing.previous && is_active(*placing.previous)) {
    throw unsupported(fmt::format(
        "task {} of this context has not ended, and a conversation does not branch; wait for it, or "
        "use another context",
        placing.previous->a2a_task.str()));
  }
  return placing;
}

bool found_no_conversation(const Task& task) {
  return task.status.failure && task.status.failure->reason == reason::kConversationUnavailable;
}

// Its conflicts advise a new task, which a caller would otherwise try in the same context.
Draft draft_next_turn(Store& store, const Task& earlier, const Caller& caller, const Json& request) {
  try {
    return draft_reply(store, earlier, caller.as_token(), Field(request));
  } catch (const http::Error& error) {
    if (error.status() != 409) throw;
    throw unsupported(fmt::format("{} (over A2A, send neither taskId nor contextId)", error.what()));
  }
}

// The task that a caller's `changes` came from is on its side, so here they are one more of its uploads.
Draft draft_first_turn(Store& store, const Caller& caller, Json request) {
  const WorkspaceSpec workspace = WorkspaceSpec::read(Field(request).section("workspace"));
  if (workspace.changes) {
    if (!workspace.has_source())
      throw InvalidInput("workspace.changes: needs the files that they were made to");
    request["workspace"].erase("changes");
  }
  Draft draft = draft_request(store, caller.company, caller.as_token(), Field(request));
  if (workspace.changes) draft.spec.workspace = workspace;
  return draft;
}

// A reply repeats these fields of the turn before it, unless the message has its own.
void replace_fields(TaskSpec& spec, const Json& fields) {
  if (fields.empty()) return;
  Json json = spec.to_json();
  json.update(fields);
  spec = TaskSpec::read(Field(json));
}

class IncomingMessage {
 public:
  IncomingMessage(const Services& services, const Caller& caller, const a2a::SendRequest& request)
      : services_(services),
        caller_(caller),
        message_(request.message),
        input_(TaskInput::read(request)),
        key_(message_key(message_, input_)),
        context_(message_.context_id.empty() ? Id<struct ContextTag>::generate().str()
                                             : message_.context_id) {}

  std::optional<Turn> find_repeat() const {
    return services_.store.read(
        [&](Snapshot& db) { return find_turn_by_message(db, owner_of(caller_), key_); });
  }

  Turn submit() const {
    const Placing placing = services_.store.read([&](Snapshot& db) { return place(db); });
    try {
      return submit_at(placing);
    } catch (const InvalidInput& refusal) {
      if (is_about_callers_input(refusal.what())) throw;
      throw unsupported(keep_private(refusal, placing));
    } catch (const http::Error& refusal) {
      const int status = refusal.status();
      if (status == 400 && is_about_callers_input(refusal.what())) throw InvalidInput(refusal.what());
      if (status == 401 || status == 429 || status == 503 || is_about_callers_input(refusal.what())) throw;
      if (status == 403) throw forbidden(keep_private(refusal, placing));
      throw unsupported(keep_private(refusal, placing));
    }
  }

 private:
  // Gives what the caller is told instead. No task is made, so only the coordinator's log can keep the cause.
  std::string keep_private(const std::exception& refusal, const Placing& placing) const {
    log::warn("refused a caller's task for the agent {} of {}: {}", placing.skill, caller_.company.str(),
              printable(refusal.what()));
    return fmt::format(
        "the skill {0} cannot take tasks as it is set up; its admin can see why with `trimus run --agent "
        "{0}`",
        placing.skill);
  }

  Turn submit_at(const Placing& placing) const {
    Draft draft = make_draft(placing);
    draft.spec.via = input_.via;
    const std::string kept_text = to_text(a2a::encode(abridged(message_)));
    std::optional<Turn> turn;
    services_.lifecycle.submit(
        caller_.company, std::move(draft), Clock::now(),
        [&](Transaction& db, const Task& task) { turn = record(db, placing, task, kept_text); });
    return turn.value();
  }

  Placing place(Snapshot& db) const {
    refuse_loop(db, caller_, input_.via);
    Placing placing = message_.task_id.empty() ? place_new_task(db, caller_, context_, input_.skill)
                                               : place_answer(db, caller_, message_);
    if (input_.skill && to_lower(trim(*input_.skill)) != placing.skill)
      throw InvalidInput("skill: an answer goes to the skill that asked, " + placing.skill +
                         "; leave this out");
    const Agent agent = choose_skill(db, caller_, placing.skill);
    // Drafting would let an admin's token through.
    if (input_.moves_files() && !takes_files(agent)) {
      throw a2a::Error(
          a2a::Fault::content_type_not_supported,
          fmt::format("the skill {} takes no files, workspace or artifact patterns; send text alone, "
                      "or ask its admin to set accepts_workspaces",
                      agent.name));
    }
    placing.runs_command = parse_json(agent.definition).at("adapter_config").contains("command");
    return placing;
  }

  // A turn that failed before it reached the conversation leaves that where it was.
  std::optional<Task> task_to_continue(const Placing& placing) const {
    if (!placing.previous) return std::nullopt;
    return services_.store.read([&](Snapshot& db) {
      auto task = find_task(db, caller_.company, placing.previous->task);
      if (!task || placing.is_answer || (task->result && task->result->resumable)) return task;
      // Or the context would fail for ever. An instance's reply must never start afresh unawares.
      if (found_no_conversation(*task) && !input_.from_trimus) return std::optional<Task>();
      return task->reply_to ? find_task(db, caller_.company, *task->reply_to) : std::nullopt;
    });
  }

  Draft make_draft(const Placing& placing) const {
    refuse_oversized_fields(input_.fields, services_.limits);
    Json request = input_.fields;
    // A model refuses an empty prompt.
    const bool needs_words = !placing.runs_command && !input_.files.empty() && trim(input_.prompt).empty();
    request["prompt"] = needs_words ? "The sender has put files in your working directory." : input_.prompt;
    if (!input_.files.empty()) request["workspace"]["upload"] = upload_files(services_, caller_, input_);
    if (const auto earlier = task_to_continue(placing)) {
      Json replaced = Json::object();
      for (const char* key : {"artifacts", "issue"}) {
        if (request.erase(key) > 0) replaced[key] = input_.fields.at(key);
      }
      if (request.value("workspace", Json()).empty()) request.erase("workspace");
      Draft draft = draft_next_turn(services_.store, *earlier, caller_, request);
      replace_fields(draft.spec, replaced);
      return draft;
    }
    request["agent"] = placing.skill;
    request["interactive"] = true;
    return draft_first_turn(services_.store, caller_, std::move(request));
  }

  Turn record(Transaction& db, const Placing& placing, const Task& task, const std::string& message) const {
    // All that was read before this write may have changed since.
    confirm_caller(db, caller_);
    const Placing current = place(db);
    if (!current.same_as(placing) || find_turn_by_message(db, owner_of(caller_), key_))
      throw unsupported("another message reached this context first; wait for its task, and send this again");
    const auto& previous = current.previous;
    Turn turn{.owner = owner_of(caller_),
              .task = task.id,
              .a2a_task = placing.is_answer ? previous.value().a2a_task : task.id,
              .number = placing.is_answer ? previous.value().number + 1 : 1,
              .context = placing.context,
              .skill = placing.skill,
              .for_trimus = input_.from_trimus};
    insert_turn(db, turn, key_, message);
    if (previous) {
      // The conversation has moved on, so that question can never be answered.
      if (!placing.is_answer && state_of(*previous) == a2a::State::input_required)
        withdraw_question(db, *previous, wall_now());
      services_.event_bus.publish(db, events::LogChanged{previous->task});
    }
    return turn;
  }

  const Services& services_;
  const Caller& caller_;
  const a2a::Message& message_;
  const TaskInput input_;
  const std::string key_;
  const std::string context_;
};

Turn take_message(const Services& services, const Caller& caller, const a2a::SendRequest& request) {
  const IncomingMessage intake(services, caller, request);
  if (auto earlier = intake.find_repeat()) return std::move(*earlier);
  // A refusal may be because this message's twin got in first.
  try {
    return intake.submit();
  } catch (const a2a::Error&) {
    if (auto twin = intake.find_repeat()) return std::move(*twin);
    throw;
  } catch (const http::Error& error) {
    if (auto twin = intake.find_repeat()) return std::move(*twin);
    if (error.status() == 409) throw unsupported(error.what());
    throw;
  }
}

}  // namespace

a2a::Task TaskOperations::send(const a2a::SendRequest& request) const {
  return get(take_message(services_, caller_, request).a2a_task.str());
}

}  // namespace trimus::coordinator
