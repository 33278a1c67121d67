#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "coordinator/client/apply/local_files.h"
#include "shared/text/units.h"

namespace trimus::cli::apply {

// A larger file is never held in memory, so it counts as binary.
inline constexpr std::uint64_t kLargestText = 32 * kMiB;

// Content by its id, from the results, the user's files, or what merging has made of them. All that it gives
// has been checked against the id.
class Contents {
 public:
  // The arguments must outlive it.
  Contents(std::vector<const layer::Layer*> layers, LocalFiles& local)
      : layers_(std::move(layers)), readers_(kKeptBlocks, layer::ContentReader(layers_)), local_(local) {}

  Version add(Kind kind, std::string content);
  bool has(const Version& version) const;

  // It throws after the last piece if the content is not what the id says.
  void read(const Version& version, const layer::Sink& take);
  std::string read(const Version& version);
  // Nothing unless it is a regular file of text that is to be had.
  std::optional<std::string> text_of(const Version& version);

 private:
  static constexpr std::size_t kKeptBlocks = 64;

  layer::ContentReader& reader_for(const layer::ObjectId& id);

  const std::vector<const layer::Layer*> layers_;
  // Each keeps one block expanded. With a single one, going to and fro between old and new versions, or to a
  // file's twin, would expand a block for every file.
  std::vector<layer::ContentReader> readers_;
  LocalFiles& local_;
  std::unordered_map<layer::ObjectId, std::string> made_;
};

}  // namespace trimus::cli::apply
