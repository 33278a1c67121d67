#include "coordinator/client/apply/contents.h"

#include <stdexcept>

#include "shared/layer/encoding.h"

namespace trimus::cli::apply {

Version Contents::add(Kind kind, std::string content) {
  const Version version{kind, layer::id_of(local_.hash(), content), content.size()};
  made_.emplace(version.id, std::move(content));
  return version;
}

layer::ContentReader& Contents::reader_for(const layer::ObjectId& id) {
  for (std::size_t at = 0; at < layers_.size(); ++at) {
    if (layers_[at]->has(id))
      return readers_[(at + layers_[at]->offset_of(id) / layer::kBlockSize) % kKeptBlocks];
  }
  return readers_.front();
}

bool Contents::has(const Version& version) const {
  return made_.contains(version.id) || readers_.front().has(version.id) || local_.has(version.id);
}

void Contents::read(const Version& version, const layer::Sink& take) {
  layer::Digest digest(local_.hash(), "blob", version.size);
  const auto check_and_take = [&](std::string_view bytes) {
    digest.add(bytes);
    take(bytes);
  };
  const auto made = made_.find(version.id);
  const bool is_local = made == made_.end() && !readers_.front().has(version.id) && local_.has(version.id);
  if (made != made_.end()) {
    check_and_take(made->second);
  } else if (is_local) {
    local_.read(version, check_and_take);
  } else {
    reader_for(version.id).read(version, check_and_take);
  }
  if (digest.finish() == version.id) return;
  if (is_local) throw std::runtime_error("a file changed while it was read; try again");
  layer::throw_damaged("its content " + version.id.hex() + " is not what that id names");
}

std::string Contents::read(const Version& version) {
  std::string content;
  read(version, [&](std::string_view bytes) { content += bytes; });
  return content;
}

std::optional<std::string> Contents::text_of(const Version& version) {
  if (!is_regular(version) || version.size > kLargestText || !has(version)) return std::nullopt;
  std::string content = read(version);
  if (content.find('\0') != std::string::npos) return std::nullopt;
  return content;
}

}  // namespace trimus::cli::apply
