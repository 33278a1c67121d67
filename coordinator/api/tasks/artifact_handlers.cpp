// The files within a run's artifacts. They are read from the stored archive as it streams by, and nothing is
// unpacked to disk.
#include <fmt/core.h>

#include "coordinator/api/common/parameters.h"
#include "coordinator/api/tasks/downloads.h"
#include "coordinator/api/tasks/routes.h"
#include "coordinator/http/paging.h"
#include "coordinator/tasks/file_parts.h"
#include "shared/archive/reader.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kPieceBytes = 256 * kKiB;

// Directories are not counted. The index is a file's handle, since its name need be neither text nor unique.
struct Artifact {
  std::int64_t index = 0;
  archive::Entry entry;
};

class ArtifactReader {
 public:
  ArtifactReader(const Services& services, const StoredFile& file)
      : reader_([&store = services.store, file,
                 offset = std::uint64_t{0}]() mutable { return next_piece(store, file, offset); },
                {.bytes = services.limits.artifacts_size}) {}

  // The next one whose index is at least `least`.
  std::optional<Artifact> next(std::int64_t least = 0) {
    while (const auto header = reader_.next()) {
      if (header->type == archive::Entry::Type::directory) continue;
      if (const std::int64_t index = count_++; index >= least)
        return Artifact{index, static_cast<const archive::Entry&>(*header)};
    }
    return std::nullopt;
  }

  // Of the latest one's content. Empty at its end.
  std::string read_piece() {
    std::string piece(kPieceBytes, '\0');
    piece.resize(reader_.read(piece));
    return piece;
  }

 private:
  archive::Reader reader_;
  std::int64_t count_ = 0;
};

// What is wrong with an archive is its worker's doing, and not the request's.
template <class Use>
auto with_artifacts(const Call& call, Use use) {
  const Task task = task_in_path(call);
  const StoredFile file = wanted_run_file(call, task, FileKind::artifacts);
  try {
    return use(std::make_shared<ArtifactReader>(call.services, file));
  } catch (const InvalidInput& error) {
    throw http::Error(422, "archive_unusable",
                      fmt::format("the artifacts of task {} can only be downloaded whole: {}", task.id.str(),
                                  error.what()));
  }
}

Json artifact_view(const Artifact& artifact) {
  const bool is_link = artifact.entry.type == archive::Entry::Type::link;
  return {{"index", artifact.index},
          {"path", printable(artifact.entry.path)},
          {"type", is_link ? "link" : "file"},
          {"size", artifact.entry.size},
          {"link_target", is_link ? Json(printable(artifact.entry.link_target)) : Json()}};
}

constexpr auto kMostEntries = static_cast<std::int64_t>(archive::Limits().entries);

http::Response get_artifact_files(Call& call) {
  const Paging paging(call.query());
  const std::int64_t first = std::min(paging.after_number().value_or(-1), kMostEntries) + 1;
  std::vector<Artifact> artifacts;
  with_artifacts(call, [&](const std::shared_ptr<ArtifactReader>& reader) {
    while (artifacts.size() < paging.fetch_count()) {
      auto artifact = reader->next(first);
      if (!artifact) break;
      artifacts.push_back(std::move(*artifact));
    }
  });
  return paging.reply(
      artifacts, [](const Artifact& artifact) { return std::to_string(artifact.index); }, artifact_view);
}

http::Response get_artifact_file(Call& call) {
  const Json written = call.request.parameter("index");
  const std::int64_t index = Field(written, "index").integer(0, kMostEntries);
  return with_artifacts(call, [&](const std::shared_ptr<ArtifactReader>& reader) {
    const auto artifact = reader->next(index);
    if (!artifact)
      throw not_found(fmt::format("no artifact has the index {}; take one from the list", index));
    const archive::Entry& entry = artifact->entry;
    if (entry.type == archive::Entry::Type::link)
      throw not_found(fmt::format("{} is a symbolic link, and has no content", quote(entry.path)));
    return as_attachment({.stream = [reader] { return reader->read_piece(); }, .stream_size = entry.size},
                         archive::components_of(entry.path).back());
  });
}

}  // namespace

std::vector<Route> artifact_routes() {
  const std::string files = kCompanyPath + "/tasks/:id/artifacts/files";
  return {
      {"GET", files, Role::viewer, get_artifact_files, {"attempt", "cursor", "limit"}},
      {"GET", files + "/:index", Role::viewer, get_artifact_file, {"attempt"}},
  };
}

}  // namespace trimus::coordinator
