// What a stranger sends to a coordinator's listener: our limits and routing, around cpp-httplib's parser.
#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <csignal>
#include <nlohmann/json.hpp>

#include "coordinator/http/server/server.h"
#include "shared/os/system_error.h"
#include "shared/os/unique_fd.h"
#include "tests/fuzz/targets/checks.h"
#include "tests/fuzz/targets/targets.h"

namespace trimus::fuzz {
namespace {

constexpr std::size_t kStrangersBodyBytes = 64;
constexpr std::size_t kBodyBytes = 512;

class Listener {
 public:
  Listener() {
    std::signal(SIGPIPE, SIG_IGN);
    server_.route("GET", "/things/:name", [](http::Request& request) {
      // As text, since two keys that are not UTF-8 could come out the same.
      return http::json_response({{"name", request.parameter("name")}, {"query", to_text(request.query())}});
    });
    server_.route("GET", "/files/*rest", [](http::Request& request) {
      return http::json_response({{"rest", request.parameter("rest")}});
    });
    server_.route("POST", "/things/:name:touch",
                  [](http::Request&) { return http::json_response({{"ok", true}}); });
    server_.route("POST", "/echo", [this](http::Request& request) {
      const bool is_known = request.bearer_token() == "known";
      if (is_known) request.mark_authenticated("the caller");
      const std::string body = request.read_body(kBodyBytes);
      if (body.size() > (is_known ? kBodyBytes : kStrangersBodyBytes)) took_too_much_ = true;
      return http::json_response({{"body", body}});
    });
    server_.start();
  }

  // All that the server says before it closes.
  std::string exchange(std::string_view input) const {
    const UniqueFd socket(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
    const sockaddr_in address{AF_INET, htons(server_.port()), {htonl(INADDR_LOOPBACK)}, {}};
    // Or a fuzzer would run out of ports, with each in TIME_WAIT.
    const linger reset{.l_onoff = 1, .l_linger = 0};
    checked(::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset), "set SO_LINGER");
    while (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
           errno != EISCONN) {
      require(errno == EINTR || errno == EALREADY, "the server still listens");
    }
    ::send(socket.get(), input.data(), input.size(), MSG_NOSIGNAL);
    ::shutdown(socket.get(), SHUT_WR);
    std::string replies;
    for (std::array<char, 4096> buffer{};;) {
      const ssize_t count = ::recv(socket.get(), buffer.data(), buffer.size(), 0);
      if (count > 0) {
        replies.append(buffer.data(), static_cast<std::size_t>(count));
      } else if (count == 0 || errno != EINTR) {
        return replies;
      }
    }
  }

  bool took_too_much() const { return took_too_much_; }

 private:
  std::atomic<bool> took_too_much_ = false;
  http::Server server_{{.listen = {"127.0.0.1", 0},
                        .transport = http::Transport::plain_on_loopback,
                        .unauthenticated = {.body_bytes = kStrangersBodyBytes}}};
};

void check_fields(std::string_view head) {
  constexpr std::array kOurs{"Accept-Ranges",         "Cache-Control", "Connection",
                             "Content-Length",        "Content-Type",  "Keep-Alive",
                             "X-Content-Type-Options"};
  const std::vector<std::string> lines = split(head, '\n');
  for (std::size_t i = 1; i < lines.size(); ++i)
    require(std::ranges::count(kOurs, lines[i].substr(0, lines[i].find(':'))) == 1,
            "no request adds a field");
}

// Returns what follows it. Each body here is one line, and the reply to a HEAD has none.
std::string_view check_reply(std::string_view replies) {
  constexpr std::string_view kStart = "HTTP/1.1 ";
  const std::size_t head_end = replies.find("\r\n\r\n");
  require(replies.starts_with(kStart) && head_end != replies.npos, "each reply has a whole head");
  const char status_class = replies[kStart.size()];
  require(status_class == '1' || status_class == '2' || status_class == '4',
          "no request is a server's error");
  check_fields(replies.substr(0, head_end));

  const std::string_view rest = replies.substr(head_end + 4);
  if (!rest.starts_with('{')) return rest;
  const std::size_t length = rest.find('\n') + 1;
  require(
      replies.substr(0, head_end + 2).find("Content-Length: " + std::to_string(length) + "\r\n") != rest.npos,
      "a reply is as long as it says");
  const Json body = parse_json(rest.substr(0, length));
  if (status_class == '4') {
    const std::string message = body.at("error").at("message");
    require(!message.empty() && printable(message) == message, "a refusal is one printable line");
  }
  return rest.substr(length);
}

}  // namespace

void http_server(std::string_view input) {
  // A new one each time, because its end joins its threads. libFuzzer looks for leaks between inputs, and
  // that check is not sound while a thread is freeing what it holds.
  const Listener listener;
  const std::string replies = listener.exchange(input);
  for (std::string_view rest = replies; !rest.empty();) rest = check_reply(rest);
  require(!listener.took_too_much(), "no handler gets a body that is over its limit");
}

}  // namespace trimus::fuzz
