#include "worker/egress/dns_client.h"

// Newer versions deprecate calls whose replacements Debian 12's version lacks.
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "shared/text/strings.h"
#include "worker/egress/dns_message.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxFollowUps = 8;
// Some servers never answer for AAAA, which must not hold up a name that has an IPv4 address.
constexpr auto kWaitForIpv6 = 50ms;

using Channel = std::unique_ptr<ares_channeldata, decltype(&::ares_destroy)>;

Channel open_channel(const std::vector<SocketAddress>& servers) {
  [[maybe_unused]] static const int once = ::ares_library_init(ARES_LIB_INIT_NONE);
  // c-ares doubles the timeout for the second round of the servers.
  ares_options options{.flags = 0, .timeout = 2000, .tries = 2};
  ares_channel opened = nullptr;
  int status = ::ares_init_options(&opened, &options,
                                   ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_NOROTATE);
  Channel channel(opened, ::ares_destroy);
  std::string list;
  for (const SocketAddress& server : servers) list += (list.empty() ? "" : ",") + server.str();
  if (status == ARES_SUCCESS && !list.empty()) status = ::ares_set_servers_ports_csv(opened, list.c_str());
  if (status != ARES_SUCCESS) throw std::system_error(EIO, std::generic_category(), ::ares_strerror(status));
  return channel;
}

// Finds a name's addresses of one type. Its channel is its own, so that it can be abandoned alone, and a
// forger has a new port to guess for each question. A retry keeps the port and the id.
class Question {
 public:
  Question(GatewayLoop& loop, const std::vector<SocketAddress>& servers, dns::Query query, Callback done)
      : loop_(loop),
        query_(std::move(query)),
        done_(std::move(done)),
        timer_(loop),
        channel_(open_channel(servers)) {
    ask();
    wait();
  }

  // Set before `done` is called.
  const std::optional<Resolution>& result() const { return result_; }

 private:
  // Unlike the library's other lookups, ares_query uses neither search domains nor the hosts file.
  void ask() {
    ::ares_query(
        channel_.get(), join(query_.labels, ".").c_str(), query_.record_class, query_.type,
        [](void* self, int status, int, unsigned char* bytes, int size) {
          if (status == ARES_EDESTRUCTION) return;
          const std::size_t length = status == ARES_SUCCESS ? static_cast<std::size_t>(size) : 0;
          static_cast<Question*>(self)->read({reinterpret_cast<const char*>(bytes), length});
        },
        this);
  }

  void read(std::string_view bytes) {
    query_.id = dns::id_of(bytes);  // c-ares chose it, and has checked it.
    const dns::Reply reply = dns::Reply::parse(bytes, query_).value_or(dns::Reply{});
    ttl_ = std::min(ttl_, reply.ttl);
    if (reply.addresses.empty() && reply.alias && ++follow_ups_ <= kMaxFollowUps) {
      query_.labels = *reply.alias;
      return ask();
    }
    result_ = Resolution{reply.addresses, ttl_};
  }

  void process(int readable, int writable) {
    sockets_.clear();
    ::ares_process_fd(channel_.get(), readable, writable);
    wait();
  }

  void wait() {
    if (result_) return timer_.set(0s, done_);
    timeval left{};
    ::ares_timeout(channel_.get(), nullptr, &left);
    timer_.set(std::chrono::seconds(left.tv_sec) + std::chrono::microseconds(left.tv_usec),
               [this] { process(ARES_SOCKET_BAD, ARES_SOCKET_BAD); });

    std::array<int, ARES_GETSOCK_MAXNUM> open{};
    const auto wanted = static_cast<unsigned>(::ares_getsock(channel_.get(), open.data(), open.size()));
    for (unsigned index = 0; index < open.size() && (wanted >> index & 1U) != 0; ++index) {
      const int fd = open.at(index);
      // A copy, since c-ares closes its own. With no descriptor to spare, the timer ends this try.
      UniqueFd copy(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
      if (copy.get() < 0) return;
      AsyncFd& socket = sockets_.emplace_back(loop_, std::move(copy));
      socket.when_readable([this, fd] { process(fd, ARES_SOCKET_BAD); });
      if ((wanted >> (index + ARES_GETSOCK_MAXNUM) & 1U) != 0)
        socket.when_writable([this, fd] { process(ARES_SOCKET_BAD, fd); });
    }
  }

  GatewayLoop& loop_;
  dns::Query query_;
  Callback done_;
  Timer timer_;
  Channel channel_;
  std::vector<AsyncFd> sockets_;
  int follow_ups_ = 0;
  std::chrono::seconds ttl_ = std::chrono::seconds::max();
  std::optional<Resolution> result_;
};

// Asks for A and AAAA at once.
class AddressLookup : public NameResolver::Lookup {
 public:
  AddressLookup(GatewayLoop& loop, const std::vector<SocketAddress>& servers, const dns::Labels& name,
                std::function<void(Resolution)> done)
      : done_(std::move(done)),
        timer_(loop),
        ipv4_(loop, servers, {.labels = name, .type = dns::kTypeA}, [this] { review(); }),
        ipv6_(loop, servers, {.labels = name, .type = dns::kTypeAaaa}, [this] { review(); }) {}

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

  std::function<void(Resolution)> done_;
  Timer timer_;
  Question ipv4_;
  Question ipv6_;
};

}  // namespace

std::unique_ptr<NameResolver::Lookup> DnsClient::resolve(const Hostname& name,
                                                         std::function<void(Resolution)> done) {
  return std::make_unique<AddressLookup>(loop_, servers_, split(name.str(), '.'), std::move(done));
}

}  // namespace trimus::worker
