#include "shared/layer/encoding.h"

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::layer {
namespace {

// Low enough that the sizes of all entries can be added up.
constexpr std::uint64_t kLargestFile = std::uint64_t{1} << 40U;

}  // namespace

void throw_damaged(std::string_view why) { throw InvalidInput("the layer is damaged: " + std::string(why)); }

void Encoder::number(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes_ += static_cast<char>(value | 0x80U);
  bytes_ += static_cast<char>(value);
}

std::uint64_t Decoder::number(std::uint64_t most) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80 && value <= most) return value;
    if (byte < 0x80) break;
  }
  throw_damaged("a number is out of range");
}

void Encoder::text(std::string_view bytes) {
  number(bytes.size());
  bytes_ += bytes;
}

std::string_view Decoder::text() {
  const std::uint64_t size = number();
  if (size > rest_.size()) throw_damaged("its index ends too soon");
  const std::string_view bytes = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return bytes;
}

std::size_t Decoder::count() {
  const std::uint64_t items = number(std::min<std::uint64_t>(items_left_, rest_.size()));
  items_left_ -= items;
  return items;
}

ObjectId Decoder::id() {
  const std::string_view raw = text();
  return raw.empty() ? ObjectId() : ObjectId::from_raw(raw);
}

void Encoder::version(const Version& version) {
  number(static_cast<std::uint64_t>(version.kind));
  id(version.id);
  number(version.size);
}

Version Decoder::version() {
  const Version version{static_cast<Kind>(number(static_cast<std::uint64_t>(Kind::submodule))), id(),
                        number(kLargestFile)};
  const bool needs_id = version.has_content() || version.kind == Kind::submodule;
  if (needs_id == version.id.empty() || (needs_id && version.id.hash() != hash_) ||
      (!version.has_content() && version.size != 0))
    throw_damaged("an entry's id does not fit its kind");
  return version;
}

void Encoder::tree(const Tree& tree) {
  number(tree.size());
  for (const Entry& entry : tree) {
    text(entry.path);
    version(entry.version);
    number(static_cast<std::uint64_t>(entry.mtime));
  }
}

Tree Decoder::tree() {
  Tree tree;
  for (std::size_t left = count(); left > 0; --left) {
    Entry entry{std::string(text()), version(), static_cast<std::int64_t>(number())};
    if (const auto objection = objection_to(entry.path))
      throw InvalidInput("the layer's entry " + quote(entry.path) + " " + std::string(*objection));
    if (!tree.empty() && tree.back().path >= entry.path) throw_damaged("its entries are out of order");
    tree.push_back(std::move(entry));
  }
  return tree;
}

void Encoder::manifest(const Manifest& manifest) {
  number(static_cast<std::uint64_t>(manifest.hash));
  tree(manifest.entries);
  text(manifest.ignore_rules);
  id(manifest.head);
  tree(manifest.before);
  id(manifest.first_commit);
  number(manifest.commits.size());
  for (const Commit& commit : manifest.commits) {
    id(commit.id);
    number(commit.parents.size());
    for (const ObjectId& parent : commit.parents) id(parent);
    text(commit.author);
    text(commit.committer);
    text(commit.message);
    tree(commit.changes);
  }
  tree(manifest.as_sent);
  number(manifest.attachments.size());
  for (const auto& [name, content] : manifest.attachments) {
    text(name);
    version(content);
  }
}

Manifest Decoder::manifest() {
  hash_ = static_cast<Hash>(number(static_cast<std::uint64_t>(Hash::sha256)));
  Manifest manifest{hash_, tree(), std::string(text()), id(), tree(), id()};
  if (manifest.ignore_rules.size() > kMiB)
    throw InvalidInput("the layer has more than 1 MiB of ignore rules");
  for (std::size_t commits = count(); commits > 0; --commits) {
    Commit& commit = manifest.commits.emplace_back(Commit{.id = id()});
    for (std::size_t parents = count(); parents > 0; --parents) commit.parents.push_back(id());
    commit.author = text();
    commit.committer = text();
    commit.message = text();
    commit.changes = tree();
  }
  manifest.as_sent = tree();
  for (std::size_t attachments = count(); attachments > 0; --attachments) {
    const std::string name(text());
    manifest.attachments[name] = version();
  }
  return manifest;
}

}  // namespace trimus::layer
