#include "coordinator/a2a/client/workspace_parts.h"

#include <fmt/core.h>

#include <deque>
#include <map>

#include "shared/archive/reader.h"
#include "shared/layer/layer.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr archive::Limits kInlineWorkspace{.bytes = 16 * kMiB, .entries = 2000};
// Far more than that many files take. Reading an index costs many times its size.
constexpr std::uint64_t kLargestIndex = 2 * kMiB;

// By path. A symbolic link has no content.
using Files = std::map<std::string, std::optional<std::string>>;

Files read_archive(Job& job, const std::string& sha256) {
  const UniqueFd upload = job.fetch_workspace(sha256);
  archive::Reader reader(upload.get(), kInlineWorkspace);
  Files files;
  while (const auto entry = reader.next()) {
    if (entry->type == archive::Entry::Type::directory) continue;
    auto& content = files[join(entry->names, "/")];
    if (entry->type == archive::Entry::Type::file) content = reader.read_content(*entry);
  }
  return files;
}

void add_layers(Job& job, const std::vector<std::string>& digests, Files& files) {
  std::deque<layer::Layer> layers;
  std::vector<const layer::Layer*> sources;
  std::map<std::string, layer::Version> latest;
  for (const std::string& sha256 : digests) {
    UniqueFd file = job.fetch_workspace(sha256);
    if (layer::index_size(file.get()) > kLargestIndex) throw archive::TooLarge("there are too many files");
    sources.push_back(&layers.emplace_back(std::move(file)));
    for (const layer::Entry& entry : layers.back().manifest().entries) latest[entry.path] = entry.version;
  }

  archive::Totals totals;
  for (const auto& [path, version] : latest) files.erase(path);
  for (const auto& [path, content] : files)
    archive::count_entry(totals, content ? content->size() : 0, kInlineWorkspace);
  layer::ContentReader reader(std::move(sources));
  for (const auto& [path, version] : latest) {
    if (!version.has_content()) continue;
    archive::count_entry(totals, version.size, kInlineWorkspace);
    auto& content = files[path];
    if (version.kind != layer::Kind::link) content = reader.read(version);
  }
}

Files read_files(Job& job, const WorkspaceSpec& workspace) {
  try {
    Files files = workspace.upload ? read_archive(job, *workspace.upload) : Files();
    std::vector<std::string> layers = workspace.layers;
    if (workspace.changes) layers.push_back(*workspace.changes);
    add_layers(job, layers, files);
    return files;
  } catch (const archive::TooLarge& error) {
    throw PeerError(reason::kWorkspaceSize, PeerError::Retry::never,
                    fmt::format("it is not Trimus, so the workspace must fit in one message, but {}; send a "
                                "smaller directory",
                                error.what()));
  } catch (const InvalidInput& error) {
    throw PeerError(reason::kWorkspaceUnavailable, PeerError::Retry::never, error.what());
  }
}

}  // namespace

std::vector<a2a::Part> workspace_parts(Delegation& delegation) {
  const WorkspaceSpec& workspace = delegation.spec().workspace.value();
  std::vector<a2a::Part> parts;
  std::size_t links = 0;
  for (auto& [path, content] : read_files(delegation.job(), workspace)) {
    if (!content) {
      ++links;
      continue;
    }
    const bool is_text = is_utf8(*content) && content->find('\0') == std::string::npos;
    parts.push_back(
        a2a::file_part(path, is_text ? "text/plain" : "application/octet-stream", std::move(*content)));
  }
  if (links > 0)
    delegation.notice(fmt::format("left out symbolic links ({}), which A2A cannot carry", links));
  if (!workspace.history.empty()) delegation.notice("left out the history, which A2A cannot carry");
  if (workspace.changes)
    delegation.notice("it is not Trimus, so its patch will lack the earlier task's work; apply that first");
  return parts;
}

}  // namespace trimus::coordinator
