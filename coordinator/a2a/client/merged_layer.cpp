#include "coordinator/a2a/client/merged_layer.h"

#include <unistd.h>

#include <deque>

#include "coordinator/a2a/client/delegation.h"
#include "shared/layer/layer.h"

namespace trimus::coordinator {
namespace {

// Reading an index costs many times its size.
constexpr std::uint64_t kLargestMergedIndex = 32 * kMiB;

std::uint64_t size_of(const UniqueFd& file) {
  return static_cast<std::uint64_t>(::lseek(file.get(), 0, SEEK_END));
}

UniqueFd write_merged(Job& job, const std::vector<std::string>& digests) {
  std::deque<layer::Layer> layers;
  std::vector<const layer::Layer*> sources;
  layer::Manifest whole;
  std::uint64_t room = layer::kBlockSize;  // Content that is put in another order may compress far worse.
  for (const std::string& sha256 : digests) {
    UniqueFd file = job.fetch_workspace(sha256);
    if (layer::index_size(file.get()) > kLargestMergedIndex) throw InvalidInput("there are too many files");
    room += 2 * size_of(file);
    const layer::Manifest& top = layers.emplace_back(std::move(file)).manifest();
    sources.push_back(&layers.back());
    whole = {top.hash, layer::overlay(whole.entries, top.entries), top.ignore_rules, top.head};
  }

  UniqueFd merged = job.scratch_file();
  layer::Writer writer(merged.get(), whole.hash);
  layer::ContentReader reader(std::move(sources));
  for (const layer::Entry& entry : whole.entries) {
    if (!entry.version.has_content() || writer.has(entry.version.id)) continue;
    writer.add(entry.version.size, [&](const layer::Sink& take) {
      reader.read(entry.version, [&](std::string_view piece) {
        if (job.stop_token().stop_requested()) throw Delegation::Stopped();
        if (size_of(merged) > room) throw InvalidInput("they grow too much");
        take(piece);
      });
    });
  }
  writer.finish(whole);
  return merged;
}

}  // namespace

UniqueFd merge_layers(Job& job, const std::vector<std::string>& digests) {
  try {
    return write_merged(job, digests);
  } catch (const InvalidInput& error) {
    throw PeerError(reason::kWorkspaceUnavailable, PeerError::Retry::never,
                    std::string("cannot pack the files for it: ") + error.what() +
                        "; use `trimus apply`, and send the directory with --workspace");
  }
}

}  // namespace trimus::coordinator
