#include "coordinator/client/apply/checkout_filters.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

namespace trimus::cli::apply {
namespace {

std::set<std::string> paths_to_convert(const Timeline& timeline, const Git& git, LocalFiles& local) {
  Git::Words paths;
  for (const auto& [path, versions] : timeline) {
    const Version& ours = local.at(path).version;
    const auto is_ours = [&](const Version& version) { return ours.has_content() && version.id == ours.id; };
    if (std::ranges::none_of(versions, is_ours)) paths.push_back(path);
  }
  if (paths.empty()) return {};
  const bool converts_all = git.find_line({"config", "--type=bool", "core.autocrlf"}) == "true" ||
                            git.find_line({"config", "core.eol"}) == "crlf";
  return converts_all ? std::set(paths.begin(), paths.end()) : git.converted(paths, {"eol"});
}

// Gives the ids that git then has, in hex.
std::set<std::string> import_versions(const std::set<std::string>& paths, const Timeline& timeline,
                                      const Git& git, Contents& contents) {
  std::set<std::string> ids;
  std::string blobs;
  for (const std::string& path : paths) {
    for (const Version& version : timeline.at(path)) {
      if (!is_regular(version) || version.size > kLargestText) continue;
      if (!ids.insert(version.id.hex()).second || !contents.has(version)) continue;
      blobs += fmt::format("blob\ndata {}\n{}\n", version.size, contents.read(version));
    }
  }
  git.with_setting("pack.compression=0").run({"fast-import", "--quiet", "--depth=0"}, blobs);
  return git.existing(ids, "blob");
}

}  // namespace

// A turn's files are checked out together, since a process for each would take minutes.
void convert_as_checkout_does(Timeline& timeline, const Git& git, LocalFiles& local, Contents& contents) {
  const std::set<std::string> paths = paths_to_convert(timeline, git, local);
  if (paths.empty()) return;
  const TemporaryDirectory scratch(fs::absolute(fs::temp_directory_path()));
  const Git importer = git.with_objects_in(scratch.path());
  const std::set<std::string> known = import_versions(paths, timeline, importer, contents);

  const Timeline stored = timeline;
  for (std::size_t turn = 0; turn < stored.begin()->second.size(); ++turn) {
    Git::Words due;
    std::string index;
    for (const std::string& path : paths) {
      const Version& version = stored.at(path)[turn];
      if (turn > 0 && version == stored.at(path)[turn - 1]) {
        timeline.at(path)[turn] = timeline.at(path)[turn - 1];
      } else if (is_regular(version) && known.contains(version.id.hex())) {
        due.push_back(path);
        index += fmt::format("100644 {}\t{}{}", version.id.hex(), path, '\0');
      }
    }
    if (due.empty()) continue;
    const TemporaryDirectory place(scratch.path());
    const fs::path files = place.path() / "files/";
    const Git writer = importer.with_index_in(place.path());
    writer.run({"update-index", "-z", "--index-info"}, index);
    writer.run({"checkout-index", "--all", "--prefix", files});
    for (const std::string& path : due) {
      Version& version = timeline.at(path)[turn];
      version = contents.add(version.kind, read_file(files / path));
    }
  }
}

}  // namespace trimus::cli::apply
