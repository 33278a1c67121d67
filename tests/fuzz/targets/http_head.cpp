// A client's HTTP requests. A credulous server stands behind the gateway, and must never read another host.
#include <cstdlib>

#include "tests/fuzz/targets/inspection.h"
#include "tests/fuzz/targets/targets.h"

namespace trimus::fuzz {
namespace {

// It shares no framing with the gateway: it forgives what it can, and believes the last of two lengths.
class CredulousServer {
 public:
  explicit CredulousServer(std::string_view bytes) : rest_(bytes) {}

  // False once what follows is no request.
  bool serve_request() {
    skip(rest_.find_first_not_of(" \t\r\n"));
    const auto line = take_line();
    const std::vector<std::string> words = split(line.value_or(""), ' ');
    if (words.size() != 3 || !worker::is_http_token(words[0]) || !words[2].starts_with("http/1."))
      return false;
    const std::string_view target = words[1];
    if (words[0] == "connect") {
      serve_host(target);
    } else if (target.starts_with("http://")) {
      serve_host(target.substr(7, target.find_first_of("/?", 7) - 7));
    }
    const Body body = read_fields();
    body.is_chunked ? skip_chunks() : skip(body.length);
    return true;
  }

 private:
  struct Body {
    bool is_chunked = false;
    std::size_t length = 0;
  };

  static void serve_host(std::string_view authority) {
    authority.remove_prefix(authority.rfind('@') + 1);
    require(is_dialled_host(authority.substr(0, authority.find(':'))),
            "the server is asked for no host but the one that was dialled");
  }

  Body read_fields() {
    Body body;
    for (auto line = take_line(); line && !line->empty(); line = take_line()) {
      const std::size_t colon = line->find(':');
      const std::string name(trim(line->substr(0, colon)));
      const std::string value(trim(line->substr(colon + 1)));
      if (name == "host") serve_host(value);
      if (name == "content-length") body.length = std::strtoull(value.c_str(), nullptr, 10);
      if (name == "transfer-encoding") body.is_chunked = value.find("chunked") != value.npos;
    }
    return body;
  }

  void skip_chunks() {
    while (const std::size_t size = std::strtoull(take_line().value_or("").c_str(), nullptr, 16)) {
      skip(size);
      take_line();
    }
    read_fields();
  }

  std::optional<std::string> take_line() {
    const std::size_t end = rest_.find('\n');
    if (end == rest_.npos) return std::nullopt;
    std::string line = to_lower(rest_.substr(0, end));
    if (line.ends_with('\r')) line.pop_back();
    skip(end + 1);
    return line;
  }

  void skip(std::size_t count) { rest_.remove_prefix(std::min(count, rest_.size())); }

  std::string_view rest_;
};

}  // namespace

void http_head(std::string_view input) {
  for (const std::uint16_t port : {std::uint16_t{80}, std::uint16_t{8080}}) {
    const std::string passed = passed_to_server(input, port);
    for (CredulousServer server(passed); server.serve_request();) {
    }
    const Inspection again = inspect({passed}, port);
    require(!again.denial && passed.starts_with(again.passed), "what has passed once passes unchanged again");
  }
}

}  // namespace trimus::fuzz
