#include "worker/isolation/container/engine.h"

#include <fmt/core.h>
#include <httplib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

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

int minor_version(const Json& reply, const char* key) {
  const std::string text = reply.is_object() ? reply.value(key, "") : "";
  return text.starts_with("1.") ? static_cast<int>(std::strtol(text.c_str() + 2, nullptr, 10)) : 0;
}

httplib::Client client_of(const std::filesystem::path& socket, std::chrono::seconds timeout) {
  httplib::Client client(socket.native(), 80);
  client.set_address_family(AF_UNIX);
  client.set_path_encode(false);
  client.set_read_timeout(timeout);
  client.set_write_timeout(timeout);
  return client;
}

EngineError refusal(int status, const std::string& body) {
  const Json reply = Json::parse(body, nullptr, false);
  const std::string message = reply.is_object() ? reply.value("message", body) : body;
  return {status, "Docker: " + printable(trim(message).substr(0, 2000))};
}

EngineError silence(httplib::Error error) {
  return {0, "Docker did not answer: " + httplib::to_string(error)};
}

// Shuts a socket down when its request is to be given up, which ends the read that waits on it.
class Interrupter {
 public:
  Interrupter(int socket, const EngineStream& request)
      : socket_(::fcntl(socket, F_DUPFD_CLOEXEC, 0)), thread_([this, &request] {
          if (wait_readable({done_.fd(), request.stop_fd}, request.deadline) != done_.fd()) {
            ::shutdown(socket_.get(), SHUT_RDWR);
          }
        }) {}
  ~Interrupter() { done_.set(); }

 private:
  UniqueFd socket_;
  EventFd done_;
  std::jthread thread_;
};

void take_objects(std::string& text, const std::function<void(const Json&)>& on_object) {
  for (std::size_t end = 0; (end = text.find('\n')) != std::string::npos; text.erase(0, end + 1)) {
    const Json object = Json::parse(std::string_view(text).substr(0, end), nullptr, false);
    if (!object.is_object()) continue;
    if (object.contains("errorDetail")) throw refusal(500, to_text(object["errorDetail"]));
    if (object.contains("error")) throw refusal(500, object.value("error", ""));
    on_object(object);
  }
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

std::string Engine::versioned(const std::string& target) const {
  const std::lock_guard lock(version_mutex_);
  if (version_.empty()) {
    const Json reply = exchange("GET", "/version", {});
    if (minor_version(reply, "ApiVersion") < kOldestMinorVersion) {
      throw EngineError(0, "this Docker engine is too old; install 20.10 or newer");
    }
    // The oldest that both sides speak differs least from engine to engine.
    version_ = fmt::format("/v1.{}", std::max(kOldestMinorVersion, minor_version(reply, "MinAPIVersion")));
  }
  return version_ + target;
}

Json Engine::exchange(std::string_view method, const std::string& path, std::string body) const {
  if (socket_.empty()) connect();
  httplib::Request request;
  request.method = method;
  request.path = path;
  if (!body.empty()) request.set_header("Content-Type", "application/json");
  request.body = std::move(body);
  const httplib::Result reply =
      client_of(socket_, path == "/version" ? kGreetingTimeout : kCallTimeout).send(request);
  if (!reply) {
    connect();  // It has the better words, if that is what fails.
    throw silence(reply.error());
  }
  if (reply->status >= 400 || reply->status == 301) throw refusal(reply->status, reply->body);
  Json json = Json::parse(reply->body, nullptr, false);
  return json.is_discarded() ? Json() : json;
}

Json Engine::call(std::string_view method, const std::string& target) const {
  return exchange(method, versioned(target), {});
}

Json Engine::call(std::string_view method, const std::string& target, const Json& body) const {
  return exchange(method, versioned(target), to_text(body));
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
  std::string body;
  const httplib::Result reply =
      client_of(socket_, kCallTimeout).Get(versioned(target), [&](const char* bytes, std::size_t size) {
        return body.append(bytes, size).size() <= limit;
      });
  if (body.size() > limit) return body;
  if (!reply) throw silence(reply.error());
  if (reply->status == 404) return std::nullopt;
  if (reply->status != 200) throw refusal(reply->status, body);
  return body;
}

void Engine::stream(const EngineStream& request, const std::function<void(const Json&)>& on_object) const {
  httplib::Request sent;
  sent.method = request.method;
  sent.path = versioned(request.target);
  sent.headers.insert(request.headers.begin(), request.headers.end());
  sent.body = request.body;
  int status = 0;
  std::string text;
  std::exception_ptr failure;
  sent.response_handler = [&](const httplib::Response& head) {
    status = head.status;
    return true;
  };
  sent.content_receiver = [&](const char* bytes, std::size_t size, std::size_t, std::size_t) {
    try {
      text.append(bytes, size);
      if (status == 200) take_objects(text, on_object);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    return !failure && text.size() < kLongestLine;
  };

  std::optional<Interrupter> interrupter;
  httplib::Client client = client_of(socket_, kStreamSilence);
  client.set_socket_options([&](int socket) { interrupter.emplace(socket, request); });
  const httplib::Result reply = client.send(sent);
  if (failure) std::rethrow_exception(failure);
  if (!reply) throw silence(reply.error());
  if (status != 200) throw refusal(status, text);
}

// cpp-httplib cannot hand over a connection that has left HTTP.
UniqueFd Engine::attach(const std::string& container) const {
  const std::string request = fmt::format(
      "POST {} HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: "
      "0\r\n\r\n",
      versioned("/containers/" + container + "/attach?stream=1&stdin=1&stdout=1&stderr=1"));
  UniqueFd socket = connect();
  ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string head;
  for (char byte = 0; !head.ends_with("\r\n\r\n") && head.size() < kLongestLine; head.push_back(byte)) {
    if (TEMP_FAILURE_RETRY(::read(socket.get(), &byte, 1)) != 1) throw silence(httplib::Error::Read);
  }
  if (!head.starts_with("HTTP/1.1 101")) {
    throw refusal(500, "cannot attach to the container: " + head.substr(0, head.find('\r')));
  }
  return socket;
}

}  // namespace trimus::worker
