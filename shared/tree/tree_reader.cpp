#include "shared/tree/tree_reader.h"

#include <stdexcept>

#include "shared/text/strings.h"

namespace trimus {
namespace {

[[noreturn]] void throw_changed(const std::string& path) {
  throw std::runtime_error(quote(path) + " changed while it was read");
}

}  // namespace

const Directory* TreeReader::try_to_open(const std::string& path) {
  if (path.empty()) return &root_;
  while (!open_.empty() && open_.back().first != path &&
         (kept_above_ == 0 || !path.starts_with(open_.back().first)))
    open_.pop_back();
  for (std::size_t start = open_.empty() ? 0 : open_.back().first.size(); start < path.size();) {
    const std::size_t slash = std::min(path.find('/', start), path.size() - 1);
    const Directory& parent = open_.empty() ? root_ : open_.back().second;
    std::optional<Directory> child = parent.enter(path.substr(start, slash - start), access_);
    if (!child) {
      open_.clear();
      return nullptr;
    }
    start = slash + 1;
    open_.emplace_back(path.substr(0, start), std::move(*child));
    if (open_.size() > kept_above_ + 1) open_.pop_front();
  }
  return &open_.back().second;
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

std::string TreeReader::read_link(const std::string& path) {
  return open(parent_of(path)).read_link(name_of(path));
}

bool TreeReader::read(const std::string& path, const archive::PieceSink& take) {
  const std::optional<Directory::Entry> entry = find(path);
  if (!entry) throw_changed(path);
  if (!entry->is_link()) return archive::read_expanded(open_file(path).get(), take);
  take(0, read_link(path));
  return true;
}

}  // namespace trimus
