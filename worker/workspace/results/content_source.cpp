#include "worker/workspace/results/content_source.h"

#include <fcntl.h>

#include <algorithm>
#include <stdexcept>
#include <system_error>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::worker {

std::string ContentSource::read_start(const layer::Entry& file, std::uint64_t most) {
  std::string start;
  read_up_to(file, std::min(most, file.version.size), [&](std::string_view bytes) { start += bytes; });
  return start;
}

layer::ObjectId ContentSource::compute_id(const layer::Entry& file, layer::Hash hash) {
  layer::Digest digest(hash, "blob", file.version.size);
  read(file, [&](std::string_view bytes) { digest.add(bytes); });
  return digest.finish();
}

layer::Version TreeContent::open_up(const std::string& path) {
  checkpoint_();
  const std::optional<Directory::Entry> entry = tree_.find(path);
  if (!entry) return {};
  const mode_t mode = entry->status.st_mode;
  if (entry->is_file() && (mode & S_IRUSR) == 0) {
    checked(::fchmodat(tree_.open(parent_of(path)).fd(), entry->name.c_str(), (mode & ACCESSPERMS) | S_IRUSR,
                       AT_SYMLINK_NOFOLLOW),
            "open up", path);
  }
  layer::Version version{layer::kind_of(mode).value_or(layer::Kind::absent)};
  if (version.has_content()) version.size = static_cast<std::uint64_t>(entry->status.st_size);
  return version;
}

UniqueFd TreeContent::open(const std::string& path) {
  try {
    return tree_.open_file(path);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::permission_denied) throw;
  }
  open_up(path);
  return tree_.open_file(path);
}

void TreeContent::read_up_to(const layer::Entry& file, std::uint64_t size, const layer::Sink& take) {
  std::uint64_t given = 0;
  const layer::Sink count = [&](std::string_view bytes) {
    checkpoint_();
    given += bytes.size();
    take(bytes);
  };
  if (file.version.kind == layer::Kind::link) {
    count(tree_.read_link(file.path).substr(0, size));
  } else {
    layer::read_pieces(open(file.path).get(), size, count);
  }
  if (given != size) throw std::runtime_error(quote(file.path) + " changed while it was read");
}

bool TreeContent::read_expanded(const layer::Entry& file, const archive::PieceSink& take) {
  open_up(file.path);
  return tree_.read(file.path, [&](std::size_t depth, std::string_view bytes) {
    checkpoint_();
    take(depth, bytes);
  });
}

void LayerContent::read_up_to(const layer::Entry& file, std::uint64_t size, const layer::Sink& take) {
  struct Enough {};
  try {
    reader_.read(file.version, [&](std::string_view bytes) {
      checkpoint_();
      take(bytes.substr(0, size));
      if (bytes.size() > size) throw Enough();
      size -= bytes.size();
    });
  } catch (const Enough&) {
    // Ignored: a layer's reader has no other way to stop.
  }
}

bool LayerContent::read_expanded(const layer::Entry& file, const archive::PieceSink& take) {
  if (file.version.kind == layer::Kind::link || !archive::is_packed(read_start(file, 64 * kKiB))) {
    read(file, [&](std::string_view bytes) { take(0, bytes); });
    return true;
  }
  const TemporaryDirectory directory(scratch_);
  const UniqueFd copy = open_file(directory.path() / "archive", O_RDWR | O_CREAT | O_EXCL);
  read(file, [&](std::string_view bytes) { write_all(copy.get(), bytes); });
  return archive::read_expanded(copy.get(), [&](std::size_t depth, std::string_view bytes) {
    checkpoint_();
    take(depth, bytes);
  });
}

}  // namespace trimus::worker
