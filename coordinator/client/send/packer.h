#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "coordinator/client/send/file_reader.h"
#include "shared/protocol/files.h"

namespace trimus::cli {

// Called by one thread at a time, with a word for what is being done.
using ReportProgress = std::function<void(std::string_view step, std::uint64_t done, std::uint64_t total)>;

// One that the coordinator has.
struct FirstLayer {
  protocol::FileIdentity upload;
  layer::Manifest manifest;
  bool may_be_another_project = false;
};

struct PackedLayer {
  UniqueFd file;  // Unset for a difference that would say nothing.
  layer::Manifest manifest;
  protocol::FileIdentity identity;
};

// A difference is sent again with each change, but a new first layer makes every worker start cold.
bool is_small_difference(std::uint64_t size, std::uint64_t whole_size);

// Writes a tree as layers, on several threads. The same tree gives the same bytes.
class Packer {
 public:
  // `tree` and `own` must outlive it.
  Packer(WorkingTree& tree, const OwnCredentials& own, ReportProgress progress);

  PackedLayer pack_whole();
  // Nothing if a new first layer would serve better.
  std::optional<PackedLayer> pack_difference(const FirstLayer& first);

 private:
  using File = WorkingTree::File;

  void read_unread();
  PackedLayer pack(const std::vector<File*>& files, const std::function<layer::Manifest()>& manifest);
  // False if the layer has taken content that must not be sent.
  bool write(const std::vector<File*>& files, layer::Writer& writer);
  std::vector<std::string> read_group(std::span<File* const> files) const;
  layer::ObjectId hash(std::uint64_t size, const FileReader::Content& content, const layer::Sink& also) const;

  WorkingTree& tree_;
  const OwnCredentials& own_;
  const ReportProgress progress_;
  const Directory root_;
};

}  // namespace trimus::cli
