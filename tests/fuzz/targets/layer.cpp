// A layer, read as a worker and `trimus apply` read it.
//
// Mutation cannot find its way through compression, so an input that starts with "index" is the expanded
// index of a layer whose one block holds kBlockContent. Any other input is the layer itself.
#include "shared/layer/layer.h"

#include <zstd.h>

#include <filesystem>

#include "shared/os/files.h"
#include "tests/fuzz/targets/checks.h"
#include "tests/fuzz/targets/targets.h"

namespace trimus::fuzz {
namespace {

constexpr std::string_view kBlockContent = "one\ntwo\n";

std::string zstd_frame_of(std::string_view bytes) {
  std::string frame(::ZSTD_compressBound(bytes.size()), '\0');
  frame.resize(::ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 1));
  return frame;
}

std::string layer_from(std::string_view input) {
  if (!input.starts_with("index\n")) return std::string(input);
  const std::string blocks = std::string(layer::kMark) + zstd_frame_of(kBlockContent);
  return blocks + zstd_frame_of(input.substr(6)) + static_cast<char>(blocks.size()) +
         std::string(layer::kFooterSize - 1, '\0');
}

void check_entries(const layer::Tree& tree, layer::ContentReader& reader) {
  for (const layer::Entry& entry : tree) {
    const fs::path path = entry.path;
    require(!path.empty() && path.is_relative() && path.lexically_normal().native() == entry.path,
            "a path is plain and relative");
    for (const fs::path& name : path)
      require(name != ".." && name != "." && to_lower(name.native()) != ".git",
              "a path stays among the files");
    require(layer::find(tree, entry.path) == entry.version, "each entry can be found");
    const auto content = accepted([&] { return reader.read(entry.version); });
    require(!content || content->size() == entry.version.size, "content has the size that its entry gives");
  }
}

void check_whole(const layer::Tree& whole) {
  for (const layer::Entry& entry : whole) {
    const std::string parent = fs::path(entry.path).parent_path();
    require(parent.empty() || layer::find(whole, parent).kind == layer::Kind::directory,
            "nothing lies beneath a link or a file");
  }
  require(layer::overlay(whole, layer::difference(whole, {})).empty(), "a tree can be deleted");
}

}  // namespace

void layer(std::string_view input) {
  const auto opened = accepted([&] { return layer::Layer(memory_file("layer", layer_from(input))); });
  if (!opened) return;
  const layer::Manifest& manifest = opened->manifest();
  layer::ContentReader reader({&*opened});
  check_entries(manifest.entries, reader);
  check_entries(manifest.before, reader);
  for (const layer::Commit& commit : manifest.commits) check_entries(commit.changes, reader);
  if (const auto whole = accepted([&] { return layer::overlay({}, manifest.entries); })) check_whole(*whole);

  UniqueFd copy = memory_file("copy", "");
  layer::Writer(copy.get(), manifest.hash).finish(manifest);
  require(layer::Layer(std::move(copy)).manifest() == manifest, "the manifest survives a round trip");
}

}  // namespace trimus::fuzz
