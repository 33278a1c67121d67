#include "coordinator/client/send/sent_layers.h"

#include "shared/text/encoding.h"

namespace trimus::cli {
namespace {

void encode_layer(layer::Encoder& out, const protocol::FileIdentity& upload,
                  const layer::Manifest& manifest) {
  out.text(upload.sha256);
  out.number(upload.size);
  out.manifest(manifest);
}

template <class Layer>
Layer decode_layer(layer::Decoder& in) {
  return {{std::string(in.text()), in.number()}, in.manifest()};
}

}  // namespace

std::optional<FirstLayer> recall_first_layer(const CacheFile& file) {
  std::optional<FirstLayer> first;
  file.load([&](layer::Decoder& in) { first = decode_layer<FirstLayer>(in); });
  return first;
}

void remember_first_layer(const CacheFile& file, const FirstLayer& layer) {
  layer::Encoder out;
  encode_layer(out, layer.upload, layer.manifest);
  file.store(out);
}

std::optional<SentHistory> SentHistory::recall(const CacheFile& file) {
  std::optional<SentHistory> sent;
  file.load([&](layer::Decoder& in) {
    sent = {decode_layer<Layer>(in), {std::string(in.text())}};
    CommitHistory::Ids& ids = sent->held.commits_and_tags;
    for (std::uint64_t left = in.number(); left > 0; --left) ids.emplace_hint(ids.end(), in.text());
    if (in.number() == 1) sent->second = decode_layer<Layer>(in);
  });
  return sent;
}

void SentHistory::remember(const CacheFile& file) const {
  layer::Encoder out;
  encode_layer(out, first.upload, first.description);
  out.text(held.head);
  out.number(held.commits_and_tags.size());
  for (const std::string& id : held.commits_and_tags) out.text(id);
  out.number(second ? 1 : 0);
  if (second) encode_layer(out, second->upload, second->description);
  file.store(out);
}

ProjectKey ProjectKey::of(const WorkingTree& tree, const std::string& audience) {
  if (tree.repository()) {
    const std::string name = name_of_project(tree.git(), *tree.repository());
    if (!name.empty()) return {sha256_hex(audience + "repository " + name)};
  }
  std::string names = audience + "files ";
  for (const WorkingTree::File& file : tree.files()) {
    if (file.path.find('/') == std::string::npos) names += file.path + '/';
  }
  return {sha256_hex(names), true};
}

}  // namespace trimus::cli
