#include "worker/isolation/container/firewall.h"

#include <fmt/core.h>
#include <nftables/libnftables.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "shared/log/log.h"
#include "shared/os/loaded_library.h"
#include "shared/text/strings.h"
#include "worker/isolation/container/firewall_rules.h"
#include "worker/isolation/container/netlink.h"

namespace trimus::worker {
namespace {

// Some hosts change their rules all the time.
constexpr std::chrono::milliseconds kPauseBetweenChecks{250};

// libnftables and the four that it brings would take a megabyte in a worker that has no containers.
template <class Function>
Function* nftables_function(const char* name) {
  static const LoadedLibrary kLibrary("libnftables.so.1", "libnftables1");
  return reinterpret_cast<Function*>(kLibrary.address_of(name));
}
#define TRIMUS_NFT(NAME) nftables_function<decltype(::nft_##NAME)>("nft_" #NAME)

class Refused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// This comes first because libnftables would exit, or blame something else.
UniqueFd subscribe_or_explain() {
  try {
    return subscribe_to_firewall_changes();
  } catch (const std::system_error& error) {
    if (error.code().value() != EPERM)
      throw std::runtime_error(
          fmt::format("the egress network needs a kernel with nftables: {}", error.what()));
    throw std::runtime_error(fmt::format(
        "{} for its firewall; run the worker as root, or give its service AmbientCapabilities=CAP_NET_ADMIN",
        kNeedsNetAdmin));
  }
}

std::string without_lasting_tables(const std::string& name) {
  // Adding first makes it no error that a table is missing.
  return fmt::format(
      "add table inet {0}\ndelete table inet {0}\nadd table bridge {0}\ndelete table bridge {0}\n", name);
}

}  // namespace

Firewall::Firewall(EgressLayout layout)
    : layout_(std::move(layout)),
      changes_(subscribe_or_explain()),
      context_(TRIMUS_NFT(ctx_new)(NFT_CTX_DEFAULT), TRIMUS_NFT(ctx_free)) {
  if (!context_ || TRIMUS_NFT(ctx_buffer_output)(context_.get()) != 0 ||
      TRIMUS_NFT(ctx_buffer_error)(context_.get()) != 0)
    throw std::runtime_error("cannot start libnftables");
  try {
    run(fmt::format("add table inet {}-live {{ flags owner; }}", layout_.bridge));
  } catch (const Refused& error) {
    if (run("list tables").find(layout_.bridge + "-live") == std::string::npos)
      throw std::runtime_error(fmt::format("the egress network needs Linux 5.13 or newer: {}", error.what()));
    throw std::runtime_error(
        fmt::format("{} {}; give this one its own docker.egress_network and docker.egress_subnet",
                    kNetworkIsOwned, layout_.network));
  }
}

Firewall::~Firewall() { stop_.set(); }

std::string Firewall::run(const std::string& commands) {
  const int status = TRIMUS_NFT(run_cmd_from_buffer)(context_.get(), commands.c_str());
  const std::string errors = TRIMUS_NFT(ctx_get_error_buffer)(context_.get());
  std::string output = TRIMUS_NFT(ctx_get_output_buffer)(context_.get());
  if (status != 0) throw Refused("nftables refused: " + printable(errors.substr(0, errors.find('\n'))));
  return output;
}

void Firewall::raise(const BridgeService& service) {
  const std::scoped_lock lock(mutex_);
  try {
    run(fmt::format(
        "table inet {0}-live {{\nflags owner\n{1}}}\ntable bridge {0}-live {{\nflags owner\n{2}}}\n",
        layout_.bridge, serving_chains(layout_, service), separating_chains(layout_)));
  } catch (const Refused& error) {
    throw std::runtime_error(fmt::format(
        "{}; the egress network needs a kernel whose nftables has NAT, limits and the bridge family",
        error.what()));
  }
  write_lasting_tables();
  watcher_ = std::jthread([this] { watch(); });
}

std::string Firewall::list_lasting_tables() {
  return run("list table inet " + layout_.bridge) + run("list table bridge " + layout_.bridge);
}

// One transaction, so that no packet passes between the old and the new.
void Firewall::write_lasting_tables() {
  run(without_lasting_tables(layout_.bridge) +
      fmt::format("table inet {0} {{{1}}}\ntable bridge {0} {{{2}}}\n", layout_.bridge,
                  confining_chains(layout_), separating_chains(layout_)));
  if (lasting_tables_.empty()) lasting_tables_ = list_lasting_tables();
}

void Firewall::ensure() {
  const std::scoped_lock lock(mutex_);
  if (lasting_tables_.empty()) return;
  try {
    if (list_lasting_tables() == lasting_tables_) return;
  } catch (const Refused&) {
    // Ignored: a table has vanished, which is repaired as a change is.
  }
  write_lasting_tables();
  log::warn("the firewall table {} was changed or removed, and has been put back", layout_.bridge);
}

void Firewall::remove_lasting_tables() {
  const std::scoped_lock lock(mutex_);
  lasting_tables_.clear();
  run(without_lasting_tables(layout_.bridge));
}

void Firewall::watch() {
  do {
    try {
      if (wait_readable({stop_.fd(), changes_.get()}) == stop_.fd()) return;
      while (::recv(changes_.get(), nullptr, 0, 0) >= 0 || errno == ENOBUFS) {
      }
      ensure();
    } catch (const std::exception& error) {
      log::warn("cannot repair the firewall table {}: {}", layout_.bridge, error.what());
    }
  } while (!stop_.wait_until(Clock::now() + kPauseBetweenChecks));
}

}  // namespace trimus::worker
