#include "coordinator/tasks/off_host.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/model/refusals.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {

void refuse_own_endpoint(const Field& request) {
  const auto adapter = request.find("adapter");
  if (adapter ? adapter->parsed(parse_adapter) != Adapter::lambda
              : !request.section("adapter_config").find("endpoint_url"))
    return;
  throw forbidden(
      "adapter: a lambda task takes its endpoint from an agent; use --agent, once an admin has made one with "
      "`trimus agent create NAME --adapter lambda --set adapter_config.endpoint_url=URL`");
}

void require_peer_among(const std::vector<std::string>& peers, const TaskSpec& spec) {
  if (const auto& peer = spec.config.peer) {
    if (std::ranges::count(peers, *peer) > 0) return;
    throw InvalidInput(
        fmt::format("adapter_config.peer: the company has no peer {}; {}", quote(*peer),
                    peers.empty() ? "an admin can add one with `trimus peer add`" : suggest(*peer, peers)));
  }
  if (std::ranges::all_of(spec.tags, [](const std::string& tag) { return tag.starts_with('!'); }))
    throw InvalidInput("adapter_config.skill: say whose it is with --peer, or with --tag and a peer's tag");
}

}  // namespace trimus::coordinator
