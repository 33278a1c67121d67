#include "coordinator/tasks/peer_layers.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/model/refusals.h"
#include "coordinator/store/file_runs.h"
#include "coordinator/store/peers.h"
#include "coordinator/store/tasks.h"

namespace trimus::coordinator {
namespace {

bool may_go_to(const Peer& peer, const Task& task, const TaskSpec& spec) {
  if (peer.revoked_at) return false;
  if (spec.config.peer) return peer.name == *spec.config.peer;
  return (spec.config.skill || !task.tags.empty()) && std::ranges::includes(peer.tags, task.tags);
}

// A joiner fetches the layers as they are stored.
bool gets_merged_layers(const Peer& peer, const TaskSpec& spec) {
  return peer.kind != PeerKind::joiner && merges_layers_for_peer(spec);
}

bool was_given_layer(Snapshot& db, const Peer& peer, const Task& task, const std::string& sha256) {
  const StoredFile file = find_task_file(db, task.company, task.id, sha256).value();
  return std::ranges::any_of(first_tasks_given(db, file, peer.id), [&](const TaskId& id) {
    const Json earlier = parse_json(load_spec(db, existing_task(db, task.company, id)));
    TaskSpec spec;
    spec.workspace = WorkspaceSpec::read(Field(earlier).section("workspace"));
    if (const auto via = Field(earlier).find("via")) spec.via = via->words();
    return !gets_merged_layers(peer, spec);
  });
}

}  // namespace

bool merges_layers_for_peer(const TaskSpec& spec) {
  return spec.workspace && spec.workspace->layers.size() > 1 && (spec.workspace->from || !spec.via.empty());
}

void require_layers_known_to_peers(Snapshot& db, const Task& task, const TaskSpec& spec) {
  if (spec.adapter != Adapter::remote || !spec.workspace || spec.continues) return;
  const WorkspaceSpec& workspace = *spec.workspace;
  std::vector<std::string> beneath;
  const auto add_all_but_last = [&](const std::vector<std::string>& layers) {
    if (!layers.empty()) beneath.insert(beneath.end(), layers.begin(), layers.end() - 1);
  };
  add_all_but_last(workspace.layers);
  // The commits that an earlier task could read are part of what `from` asks for.
  if (!workspace.from && spec.via.empty()) add_all_but_last(workspace.history);
  if (beneath.empty()) return;

  for (const Peer& peer : list_peers(db, task.company)) {
    const auto was_given = [&](const std::string& sha256) { return was_given_layer(db, peer, task, sha256); };
    if (!may_go_to(peer, task, spec) || gets_merged_layers(peer, spec) ||
        std::ranges::all_of(beneath, was_given))
      continue;
    if (workspace.from) {
      throw conflict(fmt::format(
          "workspace.from: the layers of task {} hold older files too, which the peer would get; use "
          "`trimus apply`, and send the directory with --workspace",
          workspace.from->str()));
    }
    throw http::Error(400, "missing_upload",
                      "workspace: the task may go to a peer that was never given its first layer, which "
                      "holds older files too; send the whole tree as one layer, as `--workspace DIR` does");
  }
}

}  // namespace trimus::coordinator
