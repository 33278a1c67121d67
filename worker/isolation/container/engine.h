#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "shared/http/connection.h"
#include "shared/json/json.h"
#include "shared/os/environment.h"
#include "shared/os/unique_fd.h"
#include "shared/time/clock.h"

namespace trimus::worker {

// The engine refused, or could not be reached. The message has its own words.
class EngineError : public std::runtime_error {
 public:
  EngineError(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  // Of the HTTP reply, or 0 if none came.
  int status() const { return status_; }

 private:
  int status_;
};

// A request whose reply is a series of JSON objects, and may take long.
struct EngineStream {
  std::string method = "POST";
  std::string target;
  std::map<std::string, std::string> headers;
  std::string body;
  // The request is given up, with an EngineError, when this is readable or at the deadline.
  int stop_fd = -1;
  Deadline deadline = Deadline::max();
};

// This host's Docker engine, through its API. Any thread may call it. Every call throws EngineError.
class Engine {
 public:
  // Uses DOCKER_HOST, which must name a Unix socket. It does not connect yet.
  explicit Engine(const Environment& environment);

  // The reply to GET /version, which every engine gives, however old or new.
  Json version() const;

  // `target` is a path and query, without the API's version. An empty reply gives null.
  Json call(std::string_view method, const std::string& target) const;
  Json call(std::string_view method, const std::string& target, const Json& body) const;
  // Gives null for what does not exist.
  Json call_if_present(std::string_view method, const std::string& target) const;
  // A reply that is not JSON, cut off once it passes `limit` bytes. Nothing for what does not exist.
  std::optional<std::string> download(const std::string& target, std::size_t limit) const;

  // An object that reports an error is thrown, not passed on.
  void stream(const EngineStream& request, const std::function<void(const Json&)>& on_object) const;
  // A blocking socket that is the container's stdin, and carries its stdout and stderr in the engine's
  // frames.
  UniqueFd attach(const std::string& container) const;

 private:
  // Calls `request` with `target` behind an API version that the engine accepts.
  template <class Request>
  auto versioned(const std::string& target, const Request& request) const;
  // It asks the engine only if none is known, or the known one is `refused`.
  std::string version_prefix(std::string_view refused = {}) const;
  UniqueFd upgrade(const std::string& path) const;
  Json exchange(std::string_view method, const std::string& path, std::string body) const;
  void send(const http::OutboundRequest& request, const http::ReplyReceiver& receiver,
            int stop_fd = -1) const;
  UniqueFd connect() const;

  std::string address_;
  std::filesystem::path socket_;  // Empty if the address is of another kind.
  mutable std::mutex version_mutex_;
  mutable std::string version_prefix_;
};

// All that a worker makes in the engine carries its id under this label.
inline constexpr const char* kWorkerLabel = "trimus.worker";

}  // namespace trimus::worker
