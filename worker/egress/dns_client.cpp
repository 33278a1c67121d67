#include "worker/egress/dns_client.h"

#include <algorithm>
#include <cstring>
#include <system_error>

#include "shared/base/invalid_input.h"
#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "worker/egress/dns_message.h"
#include "worker/egress/sockets.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr const char* kResolvConf = "/etc/resolv.conf";
constexpr auto kReplyTimeout = 2s;
constexpr std::size_t kTriesPerServer = 3;
constexpr int kMaxFollowUps = 8;
// Some servers never answer for AAAA, which must not hold up a name that has an IPv4 address.
constexpr auto kWaitForIpv6 = 50ms;

// Finds a name's addresses of one type, asking the servers in turn.
class Question {
 public:
  Question(EventLoop& loop, const std::vector<SocketAddress>& servers, dns::Query query, Callback done)
      : loop_(loop), servers_(servers), query_(std::move(query)), done_(std::move(done)), timer_(loop) {
    timer_.set(0s, [this] { ask(SOCK_DGRAM); });
  }

  // Set once `done` has been called.
  const std::optional<Resolution>& result() const { return result_; }

 private:
  void ask(int transport) {
    if (failures_ == servers_.size() * kTriesPerServer) return finish({});
    // A new socket and id for each try leave a forger the most to guess.
    std::memcpy(&query_.id, random_bytes(sizeof query_.id).data(), sizeof query_.id);
    over_tcp_ = transport == SOCK_STREAM;
    stream_.clear();
    timer_.set(kReplyTimeout, [this] { try_next_server(); });
    or_try_next_server([&] {
      socket_ = AsyncFd(loop_, start_connecting(transport, servers_[failures_ % servers_.size()]));
      socket_.when_writable([this] { or_try_next_server([this] { send(); }); });
    });
  }

  void send() {
    const std::string message = over_tcp_ ? dns::frame(query_.bytes()) : query_.bytes();
    if (!send_some(socket_.get(), message).empty()) return try_next_server();
    await_reply();
  }

  void await_reply() {
    socket_.when_readable([this] { or_try_next_server([this] { read(); }); });
  }

  void read() {
    const std::optional<std::string_view> bytes = receive(socket_.get(), loop_.scratch());
    if (!bytes) return await_reply();
    if (bytes->empty()) return try_next_server();
    const std::optional<std::string> message =
        over_tcp_ ? dns::take_frame(stream_.append(*bytes)) : std::string(*bytes);
    const std::optional<dns::Reply> reply = message ? dns::Reply::parse(*message, query_) : std::nullopt;
    if (reply) return act_on(*reply);
    if (over_tcp_ && message) return try_next_server();
    await_reply();
  }

  void act_on(const dns::Reply& reply) {
    if (reply.truncated) return over_tcp_ ? try_next_server() : ask(SOCK_STREAM);
    if (reply.status == dns::Status::no_such_name) return finish({});
    if (reply.status != dns::Status::ok) return try_next_server();
    ttl_ = std::min(ttl_, reply.ttl);
    if (reply.addresses.empty() && reply.alias && ++follow_ups_ <= kMaxFollowUps) {
      query_.labels = *reply.alias;
      return ask(SOCK_DGRAM);
    }
    finish(reply.addresses);
  }

  void or_try_next_server(const Callback& action) {
    try {
      action();
    } catch (const std::system_error&) {
      try_next_server();
    }
  }

  void try_next_server() {
    ++failures_;
    ask(SOCK_DGRAM);
  }

  void finish(std::vector<IpAddress> addresses) {
    socket_ = {};
    result_ = Resolution{std::move(addresses), ttl_};
    timer_.set(0s, done_);
  }

  EventLoop& loop_;
  const std::vector<SocketAddress>& servers_;
  dns::Query query_;
  Callback done_;
  Timer timer_;
  AsyncFd socket_;
  bool over_tcp_ = false;
  std::string stream_;
  std::size_t failures_ = 0;
  int follow_ups_ = 0;
  std::chrono::seconds ttl_ = std::chrono::seconds::max();
  std::optional<Resolution> result_;
};

// Asks for A and AAAA at once.
class AddressLookup : public NameResolver::Lookup {
 public:
  AddressLookup(EventLoop& loop, std::vector<SocketAddress> servers, const dns::Labels& name,
                std::function<void(Resolution)> done)
      : servers_(std::move(servers)),
        done_(std::move(done)),
        timer_(loop),
        ipv4_(loop, servers_, {.labels = name, .type = dns::kTypeA}, [this] { review(); }),
        ipv6_(loop, servers_, {.labels = name, .type = dns::kTypeAaaa}, [this] { review(); }) {}

 private:
  void review() {
    if (!ipv4_.result()) return;
    if (ipv6_.result()) return finish();
    if (!ipv4_.result()->addresses.empty()) timer_.set(kWaitForIpv6, [this] { finish(); });
  }

  // The families alternate, so that one without a route costs a single try at a time.
  void finish() {
    if (!done_) return;
    const Resolution ipv4 = *ipv4_.result();
    const Resolution ipv6 = ipv6_.result().value_or(Resolution{.ttl = ipv4.ttl});
    Resolution both{.ttl = std::min(ipv4.ttl, ipv6.ttl)};
    for (std::size_t index = 0; index < std::max(ipv4.addresses.size(), ipv6.addresses.size()); ++index) {
      if (index < ipv4.addresses.size()) both.addresses.push_back(ipv4.addresses[index]);
      if (index < ipv6.addresses.size()) both.addresses.push_back(ipv6.addresses[index]);
    }
    std::exchange(done_, nullptr)(std::move(both));
  }

  std::vector<SocketAddress> servers_;
  std::function<void(Resolution)> done_;
  Timer timer_;
  Question ipv4_;
  Question ipv6_;
};

std::vector<SocketAddress> system_nameservers() {
  return parse_nameservers(fs::exists(kResolvConf) ? read_file(kResolvConf) : "");
}

}  // namespace

std::unique_ptr<NameResolver::Lookup> DnsClient::resolve(const Hostname& name,
                                                         std::function<void(Resolution)> done) {
  return std::make_unique<AddressLookup>(loop_, servers_.empty() ? system_nameservers() : servers_,
                                         split(name.str(), '.'), std::move(done));
}

std::vector<SocketAddress> parse_nameservers(std::string_view resolv_conf) {
  constexpr std::string_view kKeyword = "nameserver";
  std::vector<SocketAddress> servers;
  for (const std::string& line : split(resolv_conf, '\n')) {
    if (!line.starts_with(kKeyword)) continue;
    const std::string_view value = trim(std::string_view(line).substr(kKeyword.size()));
    try {
      servers.push_back({IpAddress::parse(value.substr(0, value.find_first_of(" \t#;"))), 53});
    } catch (const InvalidInput&) {
      // Ignored: libc also skips a line that it cannot read.
    }
  }
  if (servers.empty()) servers.push_back({IpAddress::parse("127.0.0.1"), 53});
  return servers;
}

}  // namespace trimus::worker
