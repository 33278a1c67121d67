#include "coordinator/a2a/client/workspace_parts.h"

#include <nlohmann/json.hpp>

#include "shared/archive/archive.h"
#include "shared/layer/layer.h"
#include "shared/text/encoding.h"
#include "tests/coordinator/delegation/stored_job.h"
#include "tests/support/expectations.h"

namespace trimus::coordinator {
namespace {

using layer::Kind;
using Files = std::map<std::string, std::string>;

struct Item {
  std::string path;
  Kind kind;
  std::string content;
};

class WorkspaceParts : public testing::Test {
 protected:
  std::string keep(std::string bytes) {
    std::string sha256 = sha256_hex(bytes);
    job_.files[sha256] = std::move(bytes);
    return sha256;
  }

  // The items must be in the order of their paths.
  std::string layer_of(const std::vector<Item>& items) {
    const UniqueFd file = job_.scratch_file();
    layer::Writer writer(file.get(), layer::Hash::sha1);
    layer::Manifest manifest;
    for (const Item& item : items) {
      layer::Version version{item.kind};
      if (version.has_content()) version = {item.kind, writer.add(item.content), item.content.size()};
      manifest.entries.push_back({item.path, version});
    }
    writer.finish(manifest);
    return keep(protocol::read_part(file.get(), 0));
  }

  Files sent_for(const WorkspaceSpec& workspace) {
    job_.spec().workspace = workspace;
    Delegation delegation(job_, {});
    Files files;
    for (const a2a::Part& part : workspace_parts(delegation)) files[part.filename] = part.content;
    return files;
  }

  std::string failure_for(const std::string& first_layer) {
    try {
      sent_for({.layers = {first_layer}});
      return {};
    } catch (const PeerError& error) {
      return error.reason();
    }
  }

  StoredJob job_;
};

TEST_F(WorkspaceParts, AreTheFilesOfTheLayersLaidOnEachOther) {
  const std::string first = layer_of({{"d", Kind::directory},
                                      {"d/kept", Kind::executable, "same"},
                                      {"edited", Kind::file, "old"},
                                      {"gone", Kind::file, "gone"},
                                      {"link", Kind::link, "edited"}});
  const std::string second = layer_of({{"edited", Kind::file, "new"}, {"gone", Kind::absent}});
  const std::string changes = layer_of({{"link", Kind::file, "a file now"}});
  EXPECT_EQ(sent_for({.layers = {first, second}}), Files({{"d/kept", "same"}, {"edited", "new"}}));
  EXPECT_EQ(sent_for({.layers = {first, second}, .changes = changes}),
            Files({{"d/kept", "same"}, {"edited", "new"}, {"link", "a file now"}}));
}

TEST_F(WorkspaceParts, ChangesGoOnTopOfATarUploadToo) {
  const TemporaryDirectory directory;
  for (const char* name : {"gone", "kept"}) replace_file(directory.path() / name, "old");
  const UniqueFd tar = job_.scratch_file();
  archive::pack(directory.path(), {"gone", "kept"}, tar.get(), {.limits = {.bytes = kMiB}});
  const std::string upload = keep(protocol::read_part(tar.get(), 0));
  EXPECT_EQ(sent_for({.upload = upload,
                      .changes = layer_of({{"gone", Kind::absent}, {"made", Kind::file, "new"}})}),
            Files({{"kept", "old"}, {"made", "new"}}));
}

TEST_F(WorkspaceParts, MustFitInOneMessage) {
  const auto many = [&](int count, std::size_t name_size) {
    std::vector<Item> items;
    items.reserve(static_cast<std::size_t>(count));
    for (int i = 0; i < count; ++i)
      items.push_back({std::to_string(100'000 + i) + std::string(name_size, 'n'), Kind::file});
    return layer_of(items);
  };
  EXPECT_EQ(failure_for(many(2000, 200)), "");
  EXPECT_EQ(failure_for(many(2001, 1)), "workspace_size");
  EXPECT_EQ(failure_for(many(20'000, 200)), "workspace_size") << "its index alone is too large";
  EXPECT_EQ(failure_for(layer_of({{"large", Kind::file, std::string(16 * kMiB + 1, 'x')}})),
            "workspace_size");
  EXPECT_EQ(failure_for(keep("no layer")), "workspace_unavailable");
}

}  // namespace
}  // namespace trimus::coordinator
