#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "shared/layer/layer.h"
#include "shared/tree/tree_reader.h"

namespace trimus::worker {

// Gives the content of files and links, calling a checkpoint as it goes. Each thread needs its own.
class ContentSource {
 public:
  ContentSource() = default;
  ContentSource(const ContentSource&) = delete;
  ContentSource& operator=(const ContentSource&) = delete;
  virtual ~ContentSource() = default;

  void read(const layer::Entry& file, const layer::Sink& take) { read_up_to(file, file.version.size, take); }
  std::string read_start(const layer::Entry& file, std::uint64_t most);
  layer::ObjectId compute_id(const layer::Entry& file, layer::Hash hash);
  // As archive::read_expanded().
  virtual bool read_expanded(const layer::Entry& file, const archive::PieceSink& take) = 0;

 private:
  // `size` is no more than the file's.
  virtual void read_up_to(const layer::Entry& file, std::uint64_t size, const layer::Sink& take) = 0;
};

// By path, from a tree that a run has left.
class TreeContent final : public ContentSource {
 public:
  // Both must outlive it.
  TreeContent(const Directory& root, const Checkpoint& checkpoint) : tree_(root), checkpoint_(checkpoint) {}

  // What is at `path`, without an id. A file's mode no longer shuts out its owner afterwards.
  layer::Version open_up(const std::string& path);
  bool read_expanded(const layer::Entry& file, const archive::PieceSink& take) override;

 private:
  void read_up_to(const layer::Entry& file, std::uint64_t size, const layer::Sink& take) override;
  UniqueFd open(const std::string& path);

  TreeReader tree_;
  const Checkpoint& checkpoint_;
};

// By id, from layers.
class LayerContent final : public ContentSource {
 public:
  // The layers and `checkpoint` must outlive it. An archive is copied into `scratch` while it is expanded.
  LayerContent(std::vector<const layer::Layer*> layers, std::filesystem::path scratch,
               const Checkpoint& checkpoint)
      : reader_(std::move(layers)), scratch_(std::move(scratch)), checkpoint_(checkpoint) {}

  bool read_expanded(const layer::Entry& file, const archive::PieceSink& take) override;

 private:
  void read_up_to(const layer::Entry& file, std::uint64_t size, const layer::Sink& take) override;

  layer::ContentReader reader_;
  const std::filesystem::path scratch_;
  const Checkpoint& checkpoint_;
};

}  // namespace trimus::worker
