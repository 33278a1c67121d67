#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "coordinator/a2a/client/peer_card.h"
#include "coordinator/a2a/wire/extension.h"
#include "coordinator/a2a/wire/requests.h"
#include "shared/model/ids.h"
#include "shared/protocol/files.h"

namespace trimus::coordinator {

using ByteSink = std::function<void(std::string_view)>;

// A Trimus instance as one caller sees it, over HTTP or within this process. Every call is safe to repeat,
// and one thread makes them. Each may throw PeerError, a2a::Error, InvalidInput (a refusal) or http::Error.
// A call that waits should give up soon, by returning or throwing, once `stop` is requested.
class TrimusLink {
 public:
  virtual ~TrimusLink() = default;

  // Does not wait for the task.
  virtual a2a::Task send(const a2a::SendRequest& request, const std::stop_token& stop) = 0;
  virtual a2a::Task get(const std::string& task_id, const std::stop_token& stop) = 0;
  virtual a2a::Task cancel(const std::string& task_id, const std::stop_token& stop) = 0;

  // Whether all of it is there. If so, it is kept as if it had just been sent.
  virtual bool has_upload(const std::string& sha256, const std::stop_token& stop) = 0;
  virtual protocol::PartReply upload(const protocol::FileIdentity& file, std::uint64_t offset,
                                     std::string bytes, const std::stop_token& stop) = 0;
  // May return early with nothing.
  virtual TurnLog read_log(const TaskId& turn, std::uint64_t offset, std::chrono::seconds wait,
                           const std::stop_token& stop) = 0;
  // From `offset` to the end.
  virtual void read_file(const TaskId& turn, FileKind kind, std::uint64_t offset, const ByteSink& sink,
                         const std::stop_token& stop) = 0;
};

// To the instance that `card` came from.
std::unique_ptr<TrimusLink> make_http_trimus_link(PeerAccessSource access, const PeerCard& card);

}  // namespace trimus::coordinator
