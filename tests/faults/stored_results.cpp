#include "tests/faults/stored_results.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/archive/reader.h"
#include "shared/layer/layer.h"
#include "shared/os/files.h"
#include "shared/text/units.h"
#include "tests/faults/workspaces.h"
#include "tests/support/background_process.h"

namespace trimus::faults {
namespace {

Listing list_patch(const fs::path& patch, WorkspacePlan plan) {
  if (fs::is_empty(patch)) return {};
  plan.bulk_size = 0;  // A patch that touches it then fails, as it should.
  const Files sent = files_sent(plan);
  const fs::path top = patch.parent_path() / "files";
  for (const auto& [path, content] : sent) {
    fs::create_directories((top / path).parent_path());
    write_all(open_file(top / path, O_WRONLY | O_CREAT).get(), content);
  }
  test::must_run({"git", "-C", top, "apply", patch});

  Listing differences = list_tree(top);
  for (const auto& [path, before] : listing_of(sent)) {
    if (differences.try_emplace(path, kListedAbsent).first->second == before) differences.erase(path);
  }
  std::erase_if(differences, [](const auto& entry) { return entry.second == kListedDirectory; });
  return differences;
}

Listing list_changes(const fs::path& file) {
  const layer::Layer changes(open_file(file, O_RDONLY));
  layer::ContentReader contents({&changes});
  Listing listing;
  for (const auto& [path, version, mtime] : changes.manifest().entries) {
    if (!version.has_content()) {
      listing[path] = version.kind == layer::Kind::directory ? kListedDirectory : kListedAbsent;
    } else if (version.kind == layer::Kind::link) {
      listing[path] = listed_link(contents.read(version));
    } else {
      listing[path] = listed_file(contents.read(version), version.kind == layer::Kind::executable);
    }
  }
  return listing;
}

Listing list_artifacts(const fs::path& file) {
  const UniqueFd packed = open_file(file, O_RDONLY);
  archive::Reader reader(packed.get(), {.bytes = 64 * kMiB});
  Listing listing;
  while (const auto header = reader.next()) {
    if (header->type != archive::Entry::Type::directory)
      listing[header->path] = listed_file(reader.read_content(*header), header->executable);
  }
  return listing;
}

}  // namespace

StoredResults read_results(http::Client& api, const std::string& task_path, const Json& run,
                           const WorkspacePlan& plan) {
  StoredResults results;
  const TemporaryDirectory directory;
  for (const Json& stored : run.at("files")) {
    const std::string kind = stored.at("kind");
    const fs::path file = directory.path() / kind;
    try {
      const UniqueFd out = open_file(file, O_WRONLY | O_CREAT);
      api.download(
          http::with_query(fmt::format("{}/{}", task_path, kind), {{"attempt", to_text(run.at("attempt"))}}),
          [&](std::string_view piece) { write_all(out.get(), piece); });
      results.files[kind] = kind == "patch"     ? list_patch(file, plan)
                            : kind == "changes" ? list_changes(file)
                                                : list_artifacts(file);
    } catch (const std::exception& error) {
      results.files[kind] = {{"(unreadable)", error.what()}};
    }
  }
  if (const Json& result = run.at("result"); !result.is_null()) {
    for (const Json& gap : result.value("incomplete", Json::array()))
      results.incomplete[gap.at("part")] = gap.at("message");
  }
  return results;
}

}  // namespace trimus::faults
