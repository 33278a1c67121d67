#pragma once

#include "coordinator/offhost/work_source.h"
#include "coordinator/tasks/lifecycle.h"

namespace trimus::coordinator {

// This coordinator's own queue, for a host that the scheduler already knows. The host is online from the
// constructor on, in a session of the source's own, so it needs no hello.
class LocalSource final : public WorkSource {
 public:
  LocalSource(Store& store, Scheduler& scheduler, Lifecycle& lifecycle, const Limits& limits,
              const Worker& host);

  protocol::HelloReply hello(const protocol::Hello& hello) override;
  protocol::ClaimReply claim(const protocol::Claim& claim) override;
  protocol::ConfirmReply confirm(const protocol::Confirm& confirm) override;
  protocol::ReportReply report(const protocol::Report& report) override;
  protocol::HeartbeatReply heartbeat(const protocol::Heartbeat& heartbeat) override;
  void fetch_workspace(const CompanyId& company, const RunId& run, int fd) override;
  protocol::PartReply send_part(const CompanyId& company, const RunId& run, FileKind kind,
                                const protocol::FileIdentity& file, std::uint64_t offset,
                                std::string bytes) override;
  void interrupt() override;

 private:
  Store& store_;
  Scheduler& scheduler_;
  Lifecycle& lifecycle_;
  const std::uint64_t largest_file_;
  const WorkerIdentity host_;
  const SessionId session_ = SessionId::generate();
};

}  // namespace trimus::coordinator
