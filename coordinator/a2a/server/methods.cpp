#include "coordinator/a2a/server/methods.h"

#include "coordinator/a2a/wire/card_security.h"
#include "coordinator/a2a/wire/proto_json.h"

namespace trimus::a2a {
namespace {

using Until = Subscription::Until;

void cut_history(Task& task, HistoryLength length) {
  if (length && *length < task.history.size())
    task.history.erase(task.history.begin(), task.history.end() - static_cast<std::ptrdiff_t>(*length));
}

Answer answer_with(Json result) {
  Answer answer;
  answer.result = std::move(result);
  return answer;
}

std::shared_ptr<Subscription> subscribe(const Exchange& exchange, const std::string& task_id, Until until) {
  return std::make_shared<Subscription>(exchange.operations, exchange.caller, task_id, until);
}

Task await_rest(const Exchange& exchange, const std::string& task_id) {
  try {
    const auto subscription = subscribe(exchange, task_id, Until::ended_or_interrupted);
    while (!subscription->is_over() && !exchange.client_is_gone()) subscription->next();
    return exchange.operations->get(exchange.caller, task_id);
  } catch (const http::Error& error) {
    // A caller that sent again would run the work twice.
    throw http::Error(error.status(), error.code(),
                      "the message was accepted as the task " + task_id + ", but " + error.what());
  }
}

Answer send(const Exchange& exchange, Json& params) {
  SendRequest request = read_send_request(Field(params));
  Task task = exchange.operations->send(exchange.caller, request);
  if (!request.return_immediately) {
    params = nullptr;
    request = {.history_length = request.history_length};
    exchange.on_params_freed();
    task = await_rest(exchange, task.id);
  }
  cut_history(task, request.history_length);
  return answer_with(encode_event(std::move(task)));
}

Answer send_streaming(const Exchange& exchange, const SendRequest& request) {
  const std::string task_id = exchange.operations->send(exchange.caller, request).id;
  auto subscription = subscribe(exchange, task_id, Until::ended_or_interrupted);
  cut_history(subscription->snapshot(), request.history_length);
  return {.stream = std::move(subscription)};
}

Answer get(const Exchange& exchange, const Field& params) {
  const HistoryLength length = read_history_length(params);
  Task task = exchange.operations->get(exchange.caller, proto::required_text(params, "id"));
  cut_history(task, length);
  return answer_with(encode(task));
}

Answer list(const Exchange& exchange, const ListRequest& request) {
  TaskPage page = exchange.operations->list(exchange.caller, request);
  for (Task& task : page.tasks) {
    cut_history(task, request.history_length);
    if (!request.include_artifacts) task.artifacts.clear();
  }
  return answer_with(encode(page));
}

Answer subscribe_to_task(const Exchange& exchange, const Field& params) {
  auto subscription = subscribe(exchange, proto::required_text(params, "id"), Until::ended);
  if (is_terminal(subscription->snapshot().status.state))
    throw Error(Fault::unsupported_operation,
                "the task has ended, so nothing more will happen; get it instead");
  return {.stream = std::move(subscription)};
}

Answer dispatch(const Exchange& exchange, Method method, Json& json) {
  const Field params(json);
  Operations& operations = *exchange.operations;
  switch (method) {
    case Method::send:
      return send(exchange, json);
    case Method::send_streaming:
      return send_streaming(exchange, read_send_request(params));
    case Method::get:
      return get(exchange, params);
    case Method::list:
      return list(exchange, read_list_request(params));
    case Method::cancel:
      return answer_with(encode(operations.cancel(exchange.caller, proto::required_text(params, "id"))));
    case Method::subscribe:
      return subscribe_to_task(exchange, params);
    case Method::extended_card: {
      const Json card = encode(operations.extended_card(exchange.caller));
      return answer_with(exchange.takes_certificates ? card : without_certificate_scheme(card));
    }
    case Method::push_config:
      break;
  }
  throw push_not_supported();
}

}  // namespace

Answer invoke(const Exchange& exchange, Method method, Json params) {
  try {
    return dispatch(exchange, method, params);
  } catch (const InvalidInput& error) {
    throw Error(Fault::invalid_params, error.what());
  }
}

}  // namespace trimus::a2a
