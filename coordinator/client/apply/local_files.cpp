#include "coordinator/client/apply/local_files.h"

#include <system_error>

#include "shared/text/strings.h"

namespace trimus::cli::apply {

LocalFiles::LocalFiles(fs::path directory, layer::Hash hash)
    : directory_(std::move(directory)),
      hash_(hash),
      root_(directory_),
      reader_(root_, Directory::Access::leave) {}

LocalFiles::File LocalFiles::examine(const std::string& path) {
  const std::optional<Directory::Entry> entry = reader_.find(path);
  if (!entry) return {};
  Version version{layer::kind_of(entry->status.st_mode).value_or(kSpecialFile)};
  if (entry->is_link()) {
    const std::string target = reader_.read_link(path);
    version = {Kind::link, layer::id_of(hash_, target), target.size()};
  } else if (entry->is_file()) {
    version.size = static_cast<std::uint64_t>(entry->status.st_size);
    layer::Digest digest(hash_, "blob", version.size);
    layer::read_pieces(reader_.open_file(path).get(), version.size,
                       [&](std::string_view bytes) { digest.add(bytes); });
    version.id = digest.finish();
    paths_.emplace(version.id, path);
  }
  return {version, entry->status};
}

const LocalFiles::File& LocalFiles::at(const std::string& path) {
  if (const auto known = files_.find(path); known != files_.end()) return known->second;
  try {
    return files_.emplace(path, examine(path)).first->second;
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), "cannot read " + quote(path));
  }
}

std::vector<std::string> LocalFiles::paths_in(const std::string& directory) {
  std::vector<std::string> paths;
  reader_.open(directory + "/").for_each([&](const Directory::Entry& entry) {
    paths.push_back(directory + "/" + entry.name);
  });
  return paths;
}

void LocalFiles::read(const Version& version, const layer::Sink& take) {
  layer::read_pieces(reader_.open_file(paths_.at(version.id)).get(), version.size, take);
}

}  // namespace trimus::cli::apply
