#include "coordinator/store/postgres/pipeline.h"

#include <poll.h>

#include <algorithm>

#include "coordinator/store/postgres/values.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"

namespace trimus::coordinator::postgres {
namespace {

constexpr int kSilenceMs = 2000;
constexpr int kBinaryResults = 1;

// Its detail is left out, since that may quote a row.
[[noreturn]] void throw_refusal(const PGresult* result, const PGconn* connection) {
  const char* state = pq().resultErrorField(result, PG_DIAG_SQLSTATE);
  const char* primary = pq().resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  if (state == nullptr || primary == nullptr) throw StoreAway(last_error(connection));
  const std::string_view code = state;
  const std::string message = printable(primary);
  if (code == "53100") throw StoreFull("PostgreSQL's disk is full: " + message);
  // The connection has failed, or the server is stopping, or it has become a standby.
  if (code.starts_with("08") || code.starts_with("57P") || code == "25006") throw StoreAway(message);
  // It lacks a right, or cannot see the schema.
  const bool lacks_right = code == "42501" || code == "3F000";
  throw StoreError(
      "PostgreSQL says: " + message +
      (lacks_right ? "; connect as the role that owns the database and its schema `trimus`" : ""));
}

}  // namespace

std::string last_error(const PGconn* connection) {
  std::vector<std::string> lines;
  for (const std::string& line : split(trim(pq().errorMessage(connection)), '\n')) {
    // It tries with TLS and then without, and reports both.
    if (std::ranges::count(lines, trim(line)) == 0) lines.emplace_back(trim(line));
  }
  return printable(join(lines, " "));
}

Pipeline::Pipeline(RawConnection connection) : connection_(std::move(connection)) {
  pq().setNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
  require(pq().setnonblocking(connection_.get(), 1) == 0 && pq().enterPipelineMode(connection_.get()) == 1);
}

void Pipeline::require(bool succeeded) const {
  if (!succeeded) throw StoreAway(last_error(connection_.get()));
}

void Pipeline::send(std::string_view sql, const std::vector<Value>& parameters) {
  const BoundValues bound(parameters);
  const auto [statement, is_new] = prepared_.try_emplace({std::string(sql), bound.types});
  std::string& name = statement->second;
  if (is_new) {
    name = "s" + std::to_string(prepared_.size());
    require(pq().sendPrepare(connection_.get(), name.c_str(), statement->first.first.c_str(), bound.count(),
                             bound.types.data()) == 1);
  }
  require(pq().sendQueryPrepared(connection_.get(), name.c_str(), bound.count(), bound.data.data(),
                                 bound.lengths.data(), bound.formats.data(), kBinaryResults) == 1);
  ++unanswered_;
}

Connection::Result Pipeline::finish(const OnSilence& on_silence) {
  require(pq().pipelineSync(connection_.get()) == 1);
  unanswered_ = 0;
  for (RawResult last;;) {
    RawResult result = next_result(on_silence);
    if (!result) {  // The end of one statement's results.
      require(pq().status(connection_.get()) == CONNECTION_OK);
      continue;
    }
    const ExecStatusType status = pq().resultStatus(result.get());
    if (status == PGRES_PIPELINE_SYNC) return read_result(last.get());
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
      throw_refusal(result.get(), connection_.get());
    last = std::move(result);
  }
}

Connection::Result Pipeline::run_unprepared(const char* sql, const OnSilence& on_silence) {
  require(pq().sendQueryParams(connection_.get(), sql, 0, nullptr, nullptr, nullptr, nullptr,
                               kBinaryResults) == 1);
  return finish(on_silence);
}

RawResult Pipeline::next_result(const OnSilence& on_silence) {
  PGconn* connection = connection_.get();
  while (pq().isBusy(connection) != 0) {
    const int unsent = pq().flush(connection);
    require(unsent >= 0);
    // Flushing reads too.
    if (pq().isBusy(connection) == 0) break;
    pollfd socket{pq().socket(connection), static_cast<short>(unsent > 0 ? POLLIN | POLLOUT : POLLIN)};
    if (::poll(&socket, 1, kSilenceMs) == 0) on_silence();
    require(pq().consumeInput(connection) == 1);
  }
  return RawResult(pq().getResult(connection));
}

// A server that stops says so first, so it takes a second read to find the end.
bool Pipeline::is_open() {
  while (wait_readable({pq().socket(connection_.get())}, Deadline::min())) {
    if (pq().consumeInput(connection_.get()) == 0) return false;
  }
  return pq().status(connection_.get()) == CONNECTION_OK;
}

void Pipeline::await_notification(int stop_fd, Deadline deadline) {
  PGconn* connection = connection_.get();
  for (bool is_notified = false;;) {
    while (PGnotify* notification = pq().notifies(connection)) {
      pq().freemem(notification);
      is_notified = true;
    }
    const int socket = pq().socket(connection);
    if (is_notified || wait_readable({stop_fd, socket}, deadline) != socket) return;
    require(pq().consumeInput(connection) == 1);
  }
}

}  // namespace trimus::coordinator::postgres
