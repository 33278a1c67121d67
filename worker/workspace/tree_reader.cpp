#include "worker/workspace/tree_reader.h"

#include <stdexcept>

#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

[[noreturn]] void throw_changed(const std::string& path) {
  throw std::runtime_error(quote(path) + " changed while it was read");
}

}  // namespace

const Directory* TreeReader::try_to_open(const std::string& path) {
  if (path.empty()) return &root_;
  if (path == open_path_) return &*open_;
  open_path_.clear();
  open_.reset();
  for (const std::string& name : split(path.substr(0, path.size() - 1), '/')) {
    std::optional<Directory> child = (open_ ? *open_ : root_).enter(name, Directory::Access::take);
    if (!child) return nullptr;
    open_.emplace(std::move(*child));
  }
  open_path_ = path;
  return &*open_;
}

const Directory& TreeReader::open(const std::string& path) {
  const Directory* directory = try_to_open(path);
  if (directory == nullptr) throw_changed(path);
  return *directory;
}

std::optional<Directory::Entry> TreeReader::find(const std::string& path) {
  const std::string parent = parent_of(path);
  const Directory* directory = try_to_open(parent);
  return directory != nullptr ? directory->find(path.substr(parent.size())) : std::nullopt;
}

UniqueFd TreeReader::open_file(const std::string& path) {
  const std::string parent = parent_of(path);
  return open(parent).open_file(path.substr(parent.size()));
}

bool TreeReader::read(const std::string& path, const archive::PieceSink& take) {
  const std::optional<Directory::Entry> entry = find(path);
  if (!entry) throw_changed(path);
  if (!entry->is_link()) return archive::read_expanded(open_file(path).get(), take);
  take(0, open(parent_of(path)).read_link(entry->name));
  return true;
}

}  // namespace trimus::worker
