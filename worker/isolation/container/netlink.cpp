#include "worker/isolation/container/netlink.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <linux/rtnetlink.h>

#include <cerrno>
#include <functional>
#include <system_error>
#include <vector>

#include "shared/os/system_error.h"

namespace trimus::worker {
namespace {

// The most that the kernel puts in one part of a dump.
constexpr std::size_t kBufferBytes = 32 << 10;

UniqueFd open_socket(int protocol, int flags = 0) {
  return UniqueFd(checked(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | flags, protocol), "open netlink"));
}

class Request {
 public:
  template <class Header>
  Request(unsigned type, unsigned flags, const Header& header) {
    nlmsghdr* message = mnl_nlmsg_put_header(bytes_.data());
    message->nlmsg_type = static_cast<std::uint16_t>(type);
    message->nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | flags);
    *static_cast<Header*>(mnl_nlmsg_put_extra_header(message, sizeof header)) = header;
  }

  nlmsghdr* get() { return reinterpret_cast<nlmsghdr*>(bytes_.data()); }

 private:
  std::vector<char> bytes_ = std::vector<char>(kBufferBytes);
};

using ReplyHandler = std::function<void(const nlmsghdr&)>;

// Returns at the acknowledgement, or at the end of the dump.
void exchange(
    const UniqueFd& socket, const nlmsghdr* request, std::string_view action,
    ReplyHandler on_reply = [](const nlmsghdr&) {}) {
  checked(::send(socket.get(), request, request->nlmsg_len, 0), action);
  const mnl_cb_t forward = [](const nlmsghdr* reply, void* handler) -> int {
    (*static_cast<ReplyHandler*>(handler))(*reply);
    return MNL_CB_OK;
  };
  std::vector<char> buffer(kBufferBytes);
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket.get(), buffer.data(), buffer.size(), 0));
    const auto received = static_cast<std::size_t>(checked(size, action));
    if (checked(mnl_cb_run(buffer.data(), received, 0, 0, forward, &on_reply), action) == MNL_CB_STOP) return;
  }
}

// The payload of the attribute of that type, or nothing.
std::string_view find_attribute(std::string_view attributes, std::uint16_t type) {
  const char* end = attributes.data() + attributes.size();
  for (const auto* attribute = reinterpret_cast<const nlattr*>(attributes.data());
       mnl_attr_ok(attribute, static_cast<int>(end - reinterpret_cast<const char*>(attribute)));
       attribute = mnl_attr_next(attribute)) {
    if (mnl_attr_get_type(attribute) == type)
      return {static_cast<const char*>(mnl_attr_get_payload(attribute)), mnl_attr_get_payload_len(attribute)};
  }
  return {};
}

constexpr unsigned conntrack_message(unsigned command) { return NFNL_SUBSYS_CTNETLINK << 8U | command; }

}  // namespace

void ensure_local_route(const IpRange& range, unsigned interface) {
  Request request(RTM_NEWROUTE, NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE,
                  rtmsg{.rtm_family = AF_INET,
                        .rtm_dst_len = static_cast<unsigned char>(range.prefix_bits),
                        .rtm_table = RT_TABLE_LOCAL,
                        .rtm_protocol = RTPROT_STATIC,
                        .rtm_scope = RT_SCOPE_HOST,
                        .rtm_type = RTN_LOCAL});
  mnl_attr_put_u32(request.get(), RTA_DST, htonl(range.first.number()));
  mnl_attr_put_u32(request.get(), RTA_OIF, interface);
  exchange(open_socket(NETLINK_ROUTE), request.get(), "add a local route for " + range.str());
}

void forget_connections_from(const IpAddress& source) {
  const UniqueFd socket = open_socket(NETLINK_NETFILTER);
  const nfgenmsg ipv4{.nfgen_family = AF_INET, .version = NFNETLINK_V0};
  std::vector<std::string> tuples;
  const auto collect = [&](const nlmsghdr& entry) {
    const std::string_view attributes(
        static_cast<const char*>(mnl_nlmsg_get_payload_offset(&entry, sizeof ipv4)),
        mnl_nlmsg_get_payload_len(&entry) - sizeof ipv4);
    const std::string_view tuple = find_attribute(attributes, CTA_TUPLE_ORIG);
    if (find_attribute(find_attribute(tuple, CTA_TUPLE_IP), CTA_IP_V4_SRC) == source.bytes())
      tuples.emplace_back(tuple);
  };
  exchange(socket, Request(conntrack_message(IPCTNL_MSG_CT_GET), NLM_F_DUMP, ipv4).get(),
           "list tracked connections", collect);

  for (const std::string& tuple : tuples) {
    Request request(conntrack_message(IPCTNL_MSG_CT_DELETE), NLM_F_ACK, ipv4);
    mnl_attr_put(request.get(), CTA_TUPLE_ORIG | NLA_F_NESTED, tuple.size(), tuple.data());
    try {
      exchange(socket, request.get(), "forget a tracked connection");
    } catch (const std::system_error& error) {
      if (error.code().value() != ENOENT) throw;  // Otherwise it has expired meanwhile.
    }
  }
}

UniqueFd subscribe_to_firewall_changes() {
  UniqueFd socket = open_socket(NETLINK_NETFILTER, SOCK_NONBLOCK);
  const sockaddr_nl groups{.nl_family = AF_NETLINK, .nl_groups = 1U << (NFNLGRP_NFTABLES - 1U)};
  checked(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups), "watch nftables");
  return socket;
}

}  // namespace trimus::worker
