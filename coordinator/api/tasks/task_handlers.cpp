// Tasks and their logs.
#include <fmt/core.h>

#include "coordinator/api/common/parameters.h"
#include "coordinator/api/tasks/routes.h"
#include "coordinator/api/tasks/task_views.h"
#include "coordinator/http/audit.h"
#include "coordinator/http/paging.h"
#include "coordinator/http/task_wait.h"
#include "coordinator/store/logs.h"
#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kMostTasksInArray = 1000;

Field task_body(Call& call, Call::Shape shape = Call::Shape::object) {
  constexpr std::size_t kRoomForPromptsKey = 16;
  const TaskSizeLimits& limits = call.services.limits.task;
  Field body = call.body_within(
      limits.prompt_bytes + limits.task_bytes + kRoomForPromptsKey,
      fmt::format("the task is too large: `prompt` may have {} (limits.prompt_size), and the other fields {} "
                  "(limits.task_size)",
                  format_size(limits.prompt_bytes), format_size(limits.task_bytes)),
      shape);
  if (body.json().is_object()) refuse_oversized_fields(body.json(), call.services.limits);
  return body;
}

http::Response submit(const Call& call, Draft draft) {
  const auto [task, is_new, spec] =
      call.services.lifecycle.submit(call.company(), std::move(draft), Clock::now(),
                                     [&](Transaction& db, const Task& /*task*/) { call.confirm_token(db); });
  if (!is_new) return http::json_response(task_view(call.services, call.token(), task.company, task.id));
  return http::json_response(new_task_view(call, task, spec), 201);
}

void refuse_fields(const Field& body) {
  for (const auto& [key, value] : body.entries()) value.fail("unknown key; this route takes none");
}

// Names and summaries are stored printable, so no other text could match.
std::optional<std::string> text_to_match(const Field& query, std::string_view key) {
  constexpr std::size_t kMostBytes = 200;
  const auto field = query.find(key);
  if (!field) return std::nullopt;
  const std::string text(trim(field->text()));
  if (text.size() > kMostBytes) field->fail(fmt::format("must be at most {} bytes", kMostBytes));
  return text.empty() ? std::nullopt : std::optional(printable(text));
}

// The part of a log that is asked for.
struct LogQuery {
  std::optional<int> attempt;
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> tail;
  std::optional<std::uint64_t> max_bytes;
};

LogQuery read_log_query(const Field& query) {
  LogQuery wanted;
  if (const auto field = query.find("attempt"))
    wanted.attempt = static_cast<int>(field->integer(1, 1'000'000));
  if (const auto field = query.find("offset")) wanted.offset = field->count();
  if (const auto field = query.find("tail")) {
    if (query.find("offset")) field->fail("give this or `offset`, not both");
    wanted.tail = field->count();
  }
  if (const auto field = query.find("max_bytes"))
    wanted.max_bytes = static_cast<std::uint64_t>(field->integer(1, kMiB));
  return wanted;
}

struct LogPage {
  Task task;
  int attempt = 1;
  std::vector<LogChunk> chunks;
  std::uint64_t next_offset = 0;
  std::uint64_t size = 0;
  bool complete = false;
};

LogPage read_page(Snapshot& db, const CompanyId& company, const TaskId& id, const LogQuery& wanted) {
  LogPage page{.task = existing_task(db, company, id)};
  page.attempt = wanted.attempt.value_or(std::max(page.task.attempts, 1));
  const auto run = find_attempt(db, page.task, page.attempt);
  if (run) page.size = run->log.size;
  const std::uint64_t offset = wanted.tail ? page.size - std::min(page.size, *wanted.tail) : wanted.offset;
  if (run)
    page.chunks =
        wanted.max_bytes ? read_log(db, *run, offset, *wanted.max_bytes) : read_log(db, *run, offset);
  page.next_offset = page.chunks.empty() ? offset : page.chunks.back().end();
  page.complete =
      run ? has_ended(run->status.state) && page.next_offset >= page.size : has_ended(page.task.status.state);
  return page;
}

http::Response submit_array(const Call& call, const Json& tasks) {
  if (tasks.empty() || tasks.size() > kMostTasksInArray)
    throw InvalidInput(
        fmt::format("the body must be a JSON object, or an array of 1 to {} of them", kMostTasksInArray));
  const TaskSizeLimits& limits = call.services.limits.task;
  std::vector<Draft> drafts;
  std::size_t of_agents = 0;
  for (const Json& task : tasks) {
    drafts.push_back(for_item(drafts.size(), [&] {
      if (!task.is_object()) throw InvalidInput("a task must be a JSON object");
      refuse_oversized_fields(task, call.services.limits);
      return draft_request(call.services.store, call.company(), call.token(), Field(task));
    }));
    // Each gets a copy of what its agent defines, so a small request could make a very large write.
    if (const TaskSpec& spec = drafts.back().spec; spec.agent) of_agents += to_text(spec.to_json()).size();
    if (const std::size_t most = limits.prompt_bytes + limits.task_bytes; of_agents > most) {
      throw http::Error(
          413, "too_large",
          fmt::format("with what their agents define, the tasks are over {}; submit fewer at a time",
                      format_size(most)));
    }
  }
  const std::vector<Lifecycle::Submission> all = call.services.lifecycle.submit_all(
      call.company(), std::move(drafts), Clock::now(), [&](Transaction& db) { call.confirm_token(db); });
  const auto view = [](const Lifecycle::Submission& one) -> Json {
    return {{"id", one.task.id.str()}, {"state", to_string(one.task.status.state)}, {"is_new", one.is_new}};
  };
  return http::json_response({{"items", json_array(all, view)}},
                             std::ranges::any_of(all, &Lifecycle::Submission::is_new) ? 201 : 200);
}

http::Response submit_task(Call& call) {
  const Field body = task_body(call, Call::Shape::object_or_array);
  if (body.json().is_array()) return submit_array(call, body.json());
  return submit(call, draft_request(call.services.store, call.company(), call.token(), body));
}

http::Response get_tasks(Call& call) {
  const Field query = call.query();
  const Paging paging(query);
  TaskFilter filter{.agent = text_to_match(query, "agent"),
                    .worker_name = text_to_match(query, "worker"),
                    .text = text_to_match(query, "search"),
                    .before_seq = paging.after_number(),
                    .limit = paging.fetch_count(),
                    .among_agents = call.token().agents};
  if (const auto state = query.find("state")) filter.state = state->parsed(parse_state);
  if (const auto tags = query.find("tag")) filter.tags = read_wanted_tags(*tags);
  return paging.reply(
      call.services.store.read([&](Snapshot& db) { return list_tasks(db, call.company(), filter); }),
      [](const Task& task) { return std::to_string(task.seq); },
      [&](const Task& task) { return task_summary_view(task, call.services.scheduler); });
}

http::Response get_task(Call& call) {
  const Deadline deadline = call.wait_deadline();
  const Task task = task_in_path(call);
  const auto look = [&services = call.services, viewer = call.token(), company = task.company,
                     id = task.id](bool must_answer) -> std::optional<http::Response> {
    const auto is_over = [&](Snapshot& db) { return has_ended(existing_task(db, company, id).status.state); };
    if (!must_answer && !services.store.read(is_over)) return std::nullopt;
    return http::json_response(task_view(services, viewer, company, id));
  };
  return wait_for_task(call.services.event_bus.endings(), task.id, deadline, look);
}

http::Response cancel_task(Call& call) {
  const Task task = task_in_path(call);
  if (call.token().role < Role::admin && task.submitted_by != call.token().id) {
    throw forbidden("a member can cancel only its own tasks; ask whoever submitted it, or an admin");
  }
  refuse_fields(call.body());
  call.services.lifecycle.cancel(call.company(), task.id, [&](Transaction& db) {
    if (task.submitted_by == call.token().id) return;
    audit(db, call,
          {"task.cancel", task.id.str(), {call.company()}, "submitted by " + task.submitted_by.str()});
  });
  return http::json_response(task_view(call.services, call.token(), task.company, task.id));
}

http::Response retry_task(Call& call) {
  const Task old = task_in_path(call);
  call.expect_stored(old);
  refuse_fields(call.body());
  return submit(call, draft_retry(call.services.store, old, call.token()));
}

http::Response reply_to_task(Call& call) {
  const Task earlier = task_in_path(call);
  call.expect_stored(earlier);
  return submit(call, draft_reply(call.services.store, earlier, call.token(), task_body(call)));
}

http::Response get_log(Call& call) {
  const Deadline deadline = call.wait_deadline();
  LogQuery wanted = read_log_query(call.query());
  const Task task = task_in_path(call);
  auto look = [&services = call.services, company = task.company, id = task.id,
               wanted](bool must_answer) mutable -> std::optional<http::Response> {
    const LogPage page =
        services.store.read([&](Snapshot& db) { return read_page(db, company, id, wanted); });
    if (page.chunks.empty() && !page.complete && !must_answer) {
      // The end moves on during a wait, and what arrives must not be skipped.
      if (wanted.tail)
        wanted = {.attempt = page.attempt, .offset = page.next_offset, .max_bytes = wanted.max_bytes};
      return std::nullopt;
    }
    return http::json_response({{"attempt", page.attempt},
                                {"chunks", json_of(page.chunks)},
                                {"next_offset", page.next_offset},
                                {"size", page.size},
                                {"complete", page.complete},
                                {"task", task_summary_view(page.task, services.scheduler)}});
  };
  return wait_for_task(call.services.event_bus.logs(), task.id, deadline, std::move(look));
}

}  // namespace

std::vector<Route> task_routes() {
  const std::string tasks = kCompanyPath + "/tasks";
  return {
      {"POST", tasks, Role::member, submit_task},
      {"GET",
       tasks,
       Role::viewer,
       get_tasks,
       {"state", "tag", "agent", "worker", "search", "cursor", "limit"}},
      {"GET", tasks + "/:id", Role::viewer, get_task, {"wait"}},
      {"POST", tasks + "/:id/cancel", Role::member, cancel_task},
      {"POST", tasks + "/:id/retry", Role::member, retry_task},
      {"POST", tasks + "/:id/reply", Role::member, reply_to_task},
      {"GET", tasks + "/:id/log", Role::viewer, get_log, {"attempt", "offset", "tail", "max_bytes", "wait"}},
  };
}

}  // namespace trimus::coordinator
