#include "coordinator/offhost/local_source.h"

#include "coordinator/model/refusals.h"
#include "coordinator/tasks/file_parts.h"
#include "shared/os/io.h"

namespace trimus::coordinator {
namespace {

LongPoll poll_for(Clock::duration wait) {
  return {Clock::now() + wait, [] { return false; }};
}

}  // namespace

LocalSource::LocalSource(Store& store, Scheduler& scheduler, Lifecycle& lifecycle, const Limits& limits,
                         const Worker& host)
    : store_(store),
      scheduler_(scheduler),
      lifecycle_(lifecycle),
      largest_file_(limits.artifacts_size),
      host_(host.identity) {
  scheduler_.open_session(host_.id, session_, host.profile.value(), Clock::now());
}

protocol::HelloReply LocalSource::hello(const protocol::Hello& /*hello*/) {
  return {.lease = scheduler_.terms().lease};
}

protocol::ClaimReply LocalSource::claim(const protocol::Claim& claim) {
  return {lifecycle_.claim(host_.id, session_, poll_for(claim.wait), Clock::now())};
}

protocol::ConfirmReply LocalSource::confirm(const protocol::Confirm& confirm) {
  protocol::Confirm ours = confirm;
  ours.session = session_;
  return lifecycle_.confirm(host_, ours, Clock::now());
}

protocol::ReportReply LocalSource::report(const protocol::Report& report) {
  return lifecycle_.report(host_, report, Clock::now());
}

protocol::HeartbeatReply LocalSource::heartbeat(const protocol::Heartbeat& heartbeat) {
  protocol::Heartbeat ours = heartbeat;
  ours.session = session_;
  return lifecycle_.heartbeat(host_, ours, poll_for(Clock::duration(scheduler_.terms().lease) / 3),
                              Clock::now());
}

void LocalSource::fetch_workspace(const CompanyId& company, const RunId& run, int fd) {
  const auto upload = store_.read([&](Snapshot& db) {
    const auto found = find_run(db, company, run);
    return found ? find_task_upload(db, company, found->task) : std::nullopt;
  });
  if (!upload) throw not_found("the task names no upload");
  for (std::uint64_t offset = 0; offset < upload->identity.size;) {
    const std::string piece = next_piece(store_, *upload, offset);
    if (piece.empty()) throw not_found("the task's upload has been deleted");
    write_all(fd, piece);
  }
}

protocol::PartReply LocalSource::send_part(const CompanyId& company, const RunId& run, FileKind kind,
                                           const protocol::FileIdentity& file, std::uint64_t offset,
                                           std::string bytes) {
  require_size_within(file.size, largest_file_, "limits.artifacts_size");
  return receive_part(store_, {company, RunFileName{run, kind}, file, offset, std::move(bytes)});
}

void LocalSource::interrupt() { scheduler_.shut_out(host_.id, Clock::now()); }

}  // namespace trimus::coordinator
