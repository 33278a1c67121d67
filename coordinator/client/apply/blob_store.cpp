#include "coordinator/client/apply/blob_store.h"

#include <fcntl.h>

#include "shared/os/io.h"
#include "shared/text/strings.h"

namespace trimus::cli::apply {

void BlobStore::ask_for(const std::string& path, const Version& version, bool is_cleaned) {
  if (version.has_content())
    blobs_.try_emplace({path, version.id}, Blob{version, is_cleaned && is_regular(version)});
}

void BlobStore::store() {
  std::set<std::string> ids;
  Git::Words paths;
  for (const auto& [key, blob] : blobs_) {
    ids.insert(blob.version.id.hex());
    if (blob.is_cleaned) paths.push_back(key.first);
  }
  const std::set<std::string> existing = git_.existing(ids, "blob");
  const std::set<std::string> converted = git_.converted(paths);

  // A filter needs a process for each file. Most files need none, and share one.
  std::vector<Blob*> plain;
  std::string listed;
  for (auto& [key, blob] : blobs_) {
    if (!contents_.has(blob.version)) {
      if (existing.contains(blob.version.id.hex())) blob.id = blob.version.id.hex();
      continue;
    }
    const fs::path copy = scratch_ / std::to_string(plain.size());
    const UniqueFd file = open_file(copy, O_WRONLY | O_CREAT | O_TRUNC);
    bool has_carriage_return = false;
    contents_.read(blob.version, [&](std::string_view bytes) {
      write_all(file.get(), bytes);
      has_carriage_return |= bytes.find('\r') != std::string_view::npos;
    });
    if (blob.is_cleaned && (has_carriage_return || converted.contains(key.first))) {
      blob.id = git_.line({"hash-object", "-w", "--path=" + key.first, "--", copy});
    } else {
      plain.push_back(&blob);
      listed += copy.native() + "\n";
    }
  }
  const Git::Words made =
      split(git_.run({"hash-object", "-w", "--no-filters", "--stdin-paths"}, listed), '\n');
  for (std::size_t at = 0; at < plain.size(); ++at) plain[at]->id = made.at(at);
}

const std::string& BlobStore::id_of(const std::string& path, const Version& version) const {
  return blobs_.at({path, version.id}).id;
}

}  // namespace trimus::cli::apply
