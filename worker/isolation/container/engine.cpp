#include "worker/isolation/container/engine.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kUnixScheme = "unix://";
constexpr int kOldestMinorVersion = 41;  // Docker 20.10.
// An engine that hangs should not hold up a worker's start for long.
constexpr auto kGreetingTimeout = 15s;
constexpr auto kCallTimeout = 120s;
constexpr auto kStreamSilence = 600s;
constexpr std::size_t kLongestLine = kMiB;
constexpr int kBadRequest = 400;

int minor_version(const Json& reply, const char* key) {
  const std::string text = reply.is_object() ? reply.value(key, "") : "";
  return text.starts_with("1.") ? static_cast<int>(std::strtol(text.c_str() + 2, nullptr, 10)) : 0;
}

http::OutboundRequest engine_request(std::string_view method, std::string target,
                                     std::chrono::seconds silence) {
  return {.method = std::string(method),
          .url = {.endpoint = {"localhost", 80}, .uses_tls = false, .target = std::move(target)},
          .timeout = std::nullopt,
          .idle_timeout = silence,
          .max_reply_bytes = http::kAnySize};
}

EngineError refusal(int status, const std::string& body) {
  const Json reply = parse_leniently(body);
  const std::string message = reply.is_object() ? reply.value("message", body) : body;
  return {status, "Docker: " + printable(trim(message).substr(0, 2000))};
}

EngineError no_answer(const std::string& cause) { return {0, "Docker did not answer: " + cause}; }

void take_objects(std::string& text, const std::function<void(const Json&)>& on_object) {
  for (std::size_t end = 0; (end = text.find('\n')) != std::string::npos; text.erase(0, end + 1)) {
    const Json object = parse_leniently(std::string_view(text).substr(0, end));
    if (!object.is_object()) continue;
    if (object.contains("errorDetail")) throw refusal(500, to_text(object["errorDetail"]));
    if (object.contains("error")) throw refusal(500, object.value("error", ""));
    on_object(object);
  }
  if (text.size() >= kLongestLine)
    throw no_answer("it sent a line of more than " + format_size(kLongestLine));
}

}  // namespace

Engine::Engine(const Environment& environment)
    : address_(variable(environment, "DOCKER_HOST").value_or("unix:///var/run/docker.sock")) {
  if (address_.starts_with(kUnixScheme) &&
      address_.size() - kUnixScheme.size() < sizeof sockaddr_un::sun_path) {
    socket_ = address_.substr(kUnixScheme.size());
  }
}

UniqueFd Engine::connect() const {
  if (socket_.empty()) {
    throw EngineError(0, "DOCKER_HOST is " + quote(address_) +
                             ", but containers must run on the worker's own host; set it to unix:///PATH");
  }
  sockaddr_un address{.sun_family = AF_UNIX};
  std::ranges::copy(socket_.native(), std::begin(address.sun_path));
  UniqueFd socket(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  const timeval timeout{.tv_sec = kCallTimeout.count()};
  for (const int direction : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    ::setsockopt(socket.get(), SOL_SOCKET, direction, &timeout, sizeof timeout);
  }
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    return socket;
  const int error = errno;
  throw EngineError(0, fmt::format("cannot reach Docker at {}: {}; {}", printable(address_),
                                   std::generic_category().message(error),
                                   error == EACCES ? "add the worker's user to the docker group"
                                                   : "install and start Docker, or set DOCKER_HOST"));
}

Json Engine::version() const { return exchange("GET", "/version", {}); }

std::string Engine::version_prefix(std::string_view refused) const {
  const std::lock_guard lock(version_mutex_);
  if (version_prefix_.empty() || version_prefix_ == refused) {
    const Json reply = version();
    if (minor_version(reply, "ApiVersion") < kOldestMinorVersion) {
      throw EngineError(0, "this Docker engine is too old; install 20.10 or newer");
    }
    // The oldest that both sides speak differs least from engine to engine.
    version_prefix_ =
        fmt::format("/v1.{}", std::max(kOldestMinorVersion, minor_version(reply, "MinAPIVersion")));
  }
  return version_prefix_;
}

// The engine may be replaced under a running worker: Docker 29.0 refuses the version that 28 was spoken to
// in. It does so before it acts, so the request can be repeated.
template <class Request>
auto Engine::versioned(const std::string& target, const Request& request) const {
  const std::string prefix = version_prefix();
  try {
    return request(prefix + target);
  } catch (const EngineError& error) {
    if (error.status() != kBadRequest || version_prefix(prefix) == prefix) throw;
  }
  return request(version_prefix() + target);
}

void Engine::send(const http::OutboundRequest& request, const http::ReplyReceiver& receiver,
                  int stop_fd) const {
  UniqueFd socket = connect();
  set_nonblocking(socket.get());
  try {
    http::Connection({.stop_fd = stop_fd}, std::move(socket)).stream(request, receiver);
  } catch (const http::Unreachable& error) {
    throw no_answer(error.details().cause);
  }
}

Json Engine::exchange(std::string_view method, const std::string& path, std::string body) const {
  auto request = engine_request(method, path, path == "/version" ? kGreetingTimeout : kCallTimeout);
  if (!body.empty()) request.headers.emplace_back("Content-Type", "application/json");
  request.body = std::move(body);
  http::OutboundReply reply;
  send(request, http::keep_whole(reply));
  if (reply.head.status >= 400 || reply.head.status == 301) throw refusal(reply.head.status, reply.body);
  Json json = parse_leniently(reply.body);
  return json.is_discarded() ? Json() : json;
}

Json Engine::call(std::string_view method, const std::string& target) const {
  return versioned(target, [&](const std::string& path) { return exchange(method, path, {}); });
}

Json Engine::call(std::string_view method, const std::string& target, const Json& body) const {
  return versioned(target, [&](const std::string& path) { return exchange(method, path, to_text(body)); });
}

Json Engine::call_if_present(std::string_view method, const std::string& target) const {
  try {
    return call(method, target);
  } catch (const EngineError& error) {
    if (error.status() != 404) throw;
    return {};
  }
}

std::optional<std::string> Engine::download(const std::string& target, std::size_t limit) const {
  return versioned(target, [&](const std::string& path) -> std::optional<std::string> {
    std::string body;
    std::optional<http::OutboundReply> refused;
    const auto keep = [&](std::string_view piece) { return body.append(piece).size() <= limit; };
    send(engine_request("GET", path, kCallTimeout), http::keep_refusal(refused, {.on_body = keep}));
    if (!refused) return body;
    if (refused->head.status == 404) return std::nullopt;
    throw refusal(refused->head.status, refused->body);
  });
}

void Engine::stream(const EngineStream& request, const std::function<void(const Json&)>& on_object) const {
  versioned(request.target, [&](const std::string& path) {
    auto sent = engine_request(request.method, path, kStreamSilence);
    sent.headers.assign(request.headers.begin(), request.headers.end());
    sent.body = request.body;
    if (request.deadline != Deadline::max())
      sent.timeout = std::chrono::ceil<std::chrono::milliseconds>(request.deadline - Clock::now());
    std::string text;
    std::optional<http::OutboundReply> refused;
    const auto take = [&](std::string_view piece) {
      take_objects(text.append(piece), on_object);
      return true;
    };
    send(sent, http::keep_refusal(refused, {.on_body = take}), request.stop_fd);
    if (refused) throw refusal(refused->head.status, refused->body);
  });
}

UniqueFd Engine::attach(const std::string& container) const {
  return versioned("/containers/" + container + "/attach?stream=1&stdin=1&stdout=1&stderr=1",
                   [this](const std::string& path) { return upgrade(path); });
}

// The connection leaves HTTP, and none of the bytes after the head may be read here.
UniqueFd Engine::upgrade(const std::string& path) const {
  const std::string request = fmt::format(
      "POST {} HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: "
      "0\r\n\r\n",
      path);
  UniqueFd socket = connect();
  ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string head;
  for (char byte = 0; !head.ends_with("\r\n\r\n") && head.size() < kLongestLine; head.push_back(byte)) {
    if (TEMP_FAILURE_RETRY(::read(socket.get(), &byte, 1)) != 1) throw no_answer("it broke off its reply");
  }
  if (!head.starts_with("HTTP/1.1 101")) {
    throw refusal(head.starts_with("HTTP/1.1 400") ? kBadRequest : 500,
                  "cannot attach to the container: " + head.substr(0, head.find('\r')));
  }
  return socket;
}

}  // namespace trimus::worker
