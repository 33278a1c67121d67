#include "worker/isolation/launcher/private_network.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <cerrno>

#include "shared/os/system_error.h"
#include "shared/os/unique_fd.h"
#include "worker/egress/egress.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::worker {
namespace {

constexpr std::uint32_t kLoopbackIndex = 1;

struct Attribute {
  rtattr header;
  std::uint32_t value;
};

Attribute attribute(unsigned short type, std::uint32_t value) { return {{sizeof(Attribute), type}, value}; }

template <class Body>
void request(const UniqueFd& netlink, std::uint16_t type, int flags, const Body& body, const char* action) {
  struct {
    nlmsghdr header;
    Body body;
  } const message{{.nlmsg_len = sizeof(nlmsghdr) + sizeof(Body),
                   .nlmsg_type = type,
                   .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | NLM_F_ACK | flags)},
                  body};
  checked(::send(netlink.get(), &message, sizeof message, 0), action);
  struct {
    nlmsghdr header;
    nlmsgerr result;
  } reply{};
  checked(::recv(netlink.get(), &reply, sizeof reply, 0), action);
  errno = -reply.result.error;
  checked(reply.result.error, action);
}

void route_everything_to_loopback() {
  const UniqueFd netlink(
      checked(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "open a netlink socket"));
  const ifinfomsg up{.ifi_index = kLoopbackIndex, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
  request(netlink, RTM_NEWLINK, 0, up, "raise the run's loopback device");

  // With no address but 127.0.0.1, glibc takes IPv4 to be absent and fails lookups that use AI_ADDRCONFIG.
  struct {
    ifaddrmsg header;
    Attribute local;
  } const address{
      {.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_scope = RT_SCOPE_HOST, .ifa_index = kLoopbackIndex},
      attribute(IFA_LOCAL, ::inet_addr(kNativeResolverAddress))};
  request(netlink, RTM_NEWADDR, NLM_F_CREATE, address, "add the run's resolver address");

  struct {
    rtmsg header;
    Attribute device;
  } const route{{.rtm_family = AF_INET,
                 .rtm_table = RT_TABLE_LOCAL,
                 .rtm_protocol = RTPROT_BOOT,
                 .rtm_scope = RT_SCOPE_HOST,
                 .rtm_type = RTN_LOCAL},
                attribute(RTA_OIF, kLoopbackIndex)};
  request(netlink, RTM_NEWROUTE, NLM_F_CREATE, route, "add the run's route");
}

}  // namespace

void enter_private_network() {
  const uid_t user = ::geteuid();
  const gid_t group = ::getegid();
  if (user == 0) {
    checked(::unshare(CLONE_NEWNET), "make a network namespace");
  } else {
    checked(::unshare(CLONE_NEWUSER | CLONE_NEWNET), "make a user namespace");
    // A program that was given capabilities starts without the right to write these files.
    checked(::prctl(PR_SET_DUMPABLE, 1), "claim the launcher's files in /proc");
    write_kernel_file("/proc/self/setgroups", "deny");
    write_kernel_file("/proc/self/uid_map", fmt::format("{0} {0} 1", user));
    write_kernel_file("/proc/self/gid_map", fmt::format("{0} {0} 1", group));
  }
  route_everything_to_loopback();
}

}  // namespace trimus::worker
