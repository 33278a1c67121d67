#pragma once

#include "shared/protocol/files.h"
#include "shared/protocol/messages.h"

namespace trimus::coordinator {

// Where a dispatcher gets its runs: the calls that a worker makes of a coordinator. Many threads call at
// once, and `sync` may be a long poll. A refusal is an http::Error with the protocol's code.
// Anything else that is thrown, such as http::Unreachable, is taken as passing, and the call is repeated.
class WorkSource {
 public:
  virtual ~WorkSource() = default;

  virtual protocol::HelloReply hello(const protocol::Hello& hello) = 0;
  virtual protocol::SyncReply sync(const protocol::Sync& call) = 0;
  virtual protocol::ReportReply report(const protocol::Report& report) = 0;

  // Writes the whole of a file that the run's workspace names to an empty file.
  virtual void fetch_workspace(const CompanyId& company, const RunId& run, const std::string& sha256,
                               int fd) = 0;
  virtual protocol::PartReply send_part(const CompanyId& company, const RunId& run, FileKind kind,
                                        const protocol::FileIdentity& file, std::uint64_t offset,
                                        std::string bytes) = 0;

  // For good: calls in progress, and later ones, must not wait any more. They may throw.
  virtual void interrupt() = 0;
};

}  // namespace trimus::coordinator
