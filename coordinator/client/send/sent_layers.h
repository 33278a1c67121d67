#pragma once

#include <optional>
#include <string>

#include "coordinator/client/send/cache_file.h"
#include "coordinator/client/send/history.h"
#include "coordinator/client/send/packer.h"

// What the client remembers of the layers that it has sent. The coordinator may have removed them since.
namespace trimus::cli {

std::optional<FirstLayer> recall_first_layer(const CacheFile& file);
void remember_first_layer(const CacheFile& file, const FirstLayer& layer);

struct SentHistory {
  struct Layer {
    protocol::FileIdentity upload;
    layer::Manifest description;
  };

  Layer first;
  CommitHistory::Held held;  // By `first`.
  std::optional<Layer> second;

  static std::optional<SentHistory> recall(const CacheFile& file);
  void remember(const CacheFile& file) const;
};

// Under what name the coordinator knows the sender's latest first layer of a tree, in any checkout of it.
// Each audience has its own.
struct ProjectKey {
  std::string hex;
  bool is_guess = false;  // It rests on the names of files, which another project may share.

  static ProjectKey of(const WorkingTree& tree, const std::string& audience);
};

}  // namespace trimus::cli
