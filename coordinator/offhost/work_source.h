#pragma once

#include "shared/protocol/files.h"
#include "shared/protocol/messages.h"

namespace trimus::coordinator {

// Where a dispatcher gets its runs: the calls that a worker makes of a coordinator. Many threads call at
// once, and `claim` and `heartbeat` are long polls. A refusal is an http::Error with the protocol's code.
// Anything else that is thrown, such as http::Unreachable, is taken as passing, and the call is repeated.
class WorkSource {
 public:
  virtual ~WorkSource() = default;

  virtual protocol::HelloReply hello(const protocol::Hello& hello) = 0;
  virtual protocol::ClaimReply claim(const protocol::Claim& claim) = 0;
  virtual protocol::ConfirmReply confirm(const protocol::Confirm& confirm) = 0;
  virtual protocol::ReportReply report(const protocol::Report& report) = 0;
  virtual protocol::HeartbeatReply heartbeat(const protocol::Heartbeat& heartbeat) = 0;

  // Writes the whole of the run's uploaded workspace to an empty file.
  virtual void fetch_workspace(const CompanyId& company, const RunId& run, int fd) = 0;
  virtual protocol::PartReply send_part(const CompanyId& company, const RunId& run, FileKind kind,
                                        const protocol::FileIdentity& file, std::uint64_t offset,
                                        std::string bytes) = 0;

  // For good: calls in progress, and later ones, must not wait any more. They may throw.
  virtual void interrupt() = 0;
};

}  // namespace trimus::coordinator
