#include "coordinator/a2a/server/methods.h"

#include "coordinator/a2a/server/skills.h"
#include "coordinator/a2a/wire/proto_json.h"

namespace trimus::a2a {
namespace {

using coordinator::Call;
using coordinator::TaskOperations;
using Until = Subscription::Until;

void cut_history(Task& task, HistoryLength length) {
  if (length && *length < task.history.size())
    task.history.erase(task.history.begin(), task.history.end() - static_cast<std::ptrdiff_t>(*length));
}

Task await_rest(const Call& call, const std::string& task_id) {
  try {
    Subscription subscription(call, task_id, Until::ended_or_interrupted);
    while (!subscription.is_over() && !call.request.client_is_gone()) subscription.next();
    return TaskOperations(call.services, call.caller()).get(task_id);
  } catch (const http::Error& error) {
    // A caller that sent again would run the work twice.
    throw http::Error(error.status(), error.code(),
                      "the message was accepted as the task " + task_id + ", but " + error.what());
  }
}

Json send(const Call& call, const TaskOperations& operations, Json& params) {
  SendRequest request = read_send_request(Field(params));
  Task task = operations.send(request);
  if (!request.return_immediately) {
    // The wait may last for hours.
    params = nullptr;
    request = {.history_length = request.history_length};
    call.request.give_back_memory();
    task = await_rest(call, task.id);
  }
  cut_history(task, request.history_length);
  return encode_event(std::move(task));
}

Answer send_streaming(const Call& call, const TaskOperations& operations, const SendRequest& request) {
  auto subscription =
      std::make_shared<Subscription>(call, operations.send(request).id, Until::ended_or_interrupted);
  cut_history(subscription->snapshot(), request.history_length);
  return {.stream = std::move(subscription)};
}

Json get(const TaskOperations& operations, const Field& params) {
  const HistoryLength length = read_history_length(params);
  Task task = operations.get(proto::required_text(params, "id"));
  cut_history(task, length);
  return encode(task);
}

Json list(const TaskOperations& operations, const ListRequest& request) {
  TaskPage page = operations.list(request);
  for (Task& task : page.tasks) cut_history(task, request.history_length);
  return encode(page);
}

Answer subscribe(const Call& call, const Field& params) {
  auto subscription = std::make_shared<Subscription>(call, proto::required_text(params, "id"), Until::ended);
  if (is_terminal(subscription->snapshot().status.state))
    throw Error(Fault::unsupported_operation,
                "the task has ended, so nothing more will happen; get it instead");
  return {.stream = std::move(subscription)};
}

}  // namespace

Answer invoke(const Call& call, Method method, Json params) {
  const TaskOperations operations(call.services, call.caller());
  const Field field(params);
  try {
    switch (method) {
      case Method::send:
        return {.result = send(call, operations, params)};
      case Method::send_streaming:
        return send_streaming(call, operations, read_send_request(field));
      case Method::get:
        return {.result = get(operations, field)};
      case Method::list:
        return {.result = list(operations, read_list_request(field))};
      case Method::cancel:
        return {.result = encode(operations.cancel(proto::required_text(field, "id")))};
      case Method::subscribe:
        return subscribe(call, field);
      case Method::extended_card:
        return {.result = extended_card(call.services, call.caller())};
      case Method::push_config:
        break;
    }
  } catch (const InvalidInput& error) {
    throw Error(Fault::invalid_params, error.what());
  }
  throw push_not_supported();
}

}  // namespace trimus::a2a
