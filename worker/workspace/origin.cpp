#include "worker/workspace/origin.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/archive/archive.h"
#include "shared/os/child_process.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

// Knowing a digest gives nothing: the coordinator lets a task name only what its submitter has sent.
StoredLayer download_layer(const std::string& sha256, const WorkspaceRequest& request,
                           const GitContext& context) {
  return StoredLayer::obtain(
      context.cache, context.run.journal().company(), "layer-" + sha256, context.config.max_size,
      [&](int fd) { request.download(sha256, fd, context.checkpoint); }, context.checkpoint);
}

StoredLayer store_archive(const std::string& name, layer::Hash hash, const std::function<UniqueFd()>& open,
                          const GitContext& context) {
  const auto convert = [&](int fd) {
    const UniqueFd archive = open();
    checked(::lseek(archive.get(), 0, SEEK_SET), "rewind an archive");
    try {
      convert_archive(archive.get(), fd, hash, context.config.max_size, context.checkpoint);
    } catch (const archive::TooLarge& error) {
      throw Oversize(
          fmt::format("the upload does not fit: {} (workspaces.max_size in worker.toml)", error.what()));
    }
  };
  return StoredLayer::obtain(context.cache, context.run.journal().company(), name, context.config.max_size,
                             convert, context.checkpoint);
}

UniqueFd scratch_file(const GitContext& context) {
  return open_file(context.scratch / "archive", O_RDWR | O_CREAT | O_EXCL);
}

layer::ObjectId read_id(const Field& field) {
  return field.text().empty() ? layer::ObjectId() : field.parsed(layer::ObjectId::from_hex);
}

}  // namespace

Origin Origin::fetch(const WorkspaceRequest& request, const GitContext& context) {
  const WorkspaceSpec& spec = *request.spec.workspace;
  Origin origin;
  if (spec.git) origin.source = fetch_repository(context, *spec.git, request.secrets);
  if (spec.upload) {
    const auto download = [&] {
      UniqueFd file = scratch_file(context);
      request.download(*spec.upload, file.get(), context.checkpoint);
      return file;
    };
    origin.source.layers = {store_archive("archive-" + *spec.upload, layer::Hash::sha1, download, context)};
  }
  for (const std::string& sha256 : spec.layers)
    origin.source.layers.push_back(download_layer(sha256, request, context));
  if (!spec.history.empty()) {
    std::vector<StoredLayer> history;
    history.reserve(spec.history.size());
    for (const std::string& sha256 : spec.history)
      history.push_back(download_layer(sha256, request, context));
    add_history(context, origin.source, history);
  }
  if (spec.changes) {
    origin.changes = download_layer(*spec.changes, request, context);
    for (const layer::Entry& entry : origin.changes->layer->manifest().entries) {
      if (entry.version.has_content()) origin.tracked.insert(entry.path);
    }
  }
  return origin;
}

Origin Origin::from_archive(int file, const WorkspaceRequest& request, const GitContext& context) {
  const auto open = [&] { return UniqueFd(checked(::fcntl(file, F_DUPFD_CLOEXEC, 0), "open an archive")); };
  return {{.layers = {store_archive("archive-" + request.spec.workspace->upload.value(), layer::Hash::sha1,
                                    open, context)}}};
}

Origin Origin::from_repository(const fs::path& repository, const fs::path& git, const GitContext& context) {
  const auto run = [&](std::vector<std::string> argv) {
    argv.insert(argv.begin(), git);
    const CommandResult result =
        run_command({.argv = argv, .environment = {{"GIT_DIR", repository}, {"GIT_CONFIG_NOSYSTEM", "1"}}},
                    context.deadline);
    if (result.status != 0)
      throw std::runtime_error("git cannot read the conversation's first files: " + printable(result.err));
    return std::string(trim(result.out));
  };
  const layer::ObjectId commit = layer::ObjectId::from_hex(run({"rev-parse", "refs/heads/main"}));
  const auto archive = [&] {
    replace_file(repository / "info/attributes",
                 "* -text -filter -ident !eol !working-tree-encoding -export-ignore -export-subst\n");
    run({"archive", "--format=tar", "--output", context.scratch / "archive", commit.hex()});
    return open_file(context.scratch / "archive", O_RDONLY);
  };
  return {.source = {.layers = {store_archive("base-" + commit.hex(), commit.hash(), archive, context)}},
          .first_commit = commit};
}

Origin Origin::load(const fs::path& file, Cache& cache, const CompanyId& company) {
  const Json document = parse_json(read_file(file));
  const Field saved(document);
  const auto item_of = [&](const Field& name) {
    Cache::Hold item = cache.find(company, name.text());
    if (!item) throw std::runtime_error("the files that the conversation began with are gone");
    return item;
  };
  Origin origin{.first_commit = read_id(saved.at("first_commit"))};
  for (const Field& name : saved.at("layers").items())
    origin.source.layers.push_back(StoredLayer::open(item_of(name)));
  if (const auto name = saved.find("changes")) origin.changes = StoredLayer::open(item_of(*name));
  if (const auto name = saved.find("setup")) origin.setup = StoredLayer::open(item_of(*name));
  for (const Field& entry : saved.at("histories").items()) {
    History& history = origin.source.histories.emplace_back(
        History{from_base64(entry.at("directory").text()), read_id(entry.at("head"))});
    for (const Field& name : entry.at("objects").items()) history.objects.push_back(item_of(name));
  }
  for (const Field& path : saved.at("tracked").items()) origin.tracked.insert(from_base64(path.text()));
  return origin;
}

std::vector<Cache::Hold> Origin::items_of(const fs::path& file, Cache& cache, const CompanyId& company) {
  std::vector<Cache::Hold> items;
  if (!fs::exists(file)) return items;
  for (const Json& name : parse_json(read_file(file)).value("items", Json::array())) {
    if (Cache::Hold item = cache.find(company, name.get<std::string>())) items.push_back(std::move(item));
  }
  return items;
}

// Paths are in base64, since they need not be UTF-8.
void Origin::save(const fs::path& file) const {
  Json saved = {{"first_commit", first_commit.hex()},
                {"layers", Json::array()},
                {"histories", Json::array()},
                {"tracked", Json::array()}};
  for (const StoredLayer& stored : source.layers) saved["layers"].push_back(stored.item->name);
  if (changes) saved["changes"] = changes->item->name;
  if (setup) saved["setup"] = setup->item->name;
  for (const History& history : source.histories) {
    Json objects = Json::array();
    for (const Cache::Hold& item : history.objects) objects.push_back(item->name);
    saved["histories"].push_back(
        {{"directory", to_base64(history.directory)}, {"head", history.head.hex()}, {"objects", objects}});
  }
  for (const std::string& path : tracked) saved["tracked"].push_back(to_base64(path));
  for (const Cache::Hold& item : items()) saved["items"].push_back(item->name);
  // Not synced, as the run's own files are not.
  const fs::path next = fs::path(file).replace_extension("next");
  write_all(open_file(next, O_WRONLY | O_CREAT | O_TRUNC).get(), to_text(saved));
  fs::rename(next, file);
}

std::vector<StoredLayer> Origin::layers() const {
  std::vector<StoredLayer> layers = source.layers;
  if (changes) layers.push_back(*changes);
  return layers;
}

std::vector<Cache::Hold> Origin::items() const {
  std::vector<Cache::Hold> items;
  for (const StoredLayer& stored : layers()) items.push_back(stored.item);
  if (setup) items.push_back(setup->item);
  for (const History& history : source.histories)
    items.insert(items.end(), history.objects.begin(), history.objects.end());
  return items;
}

const History* Origin::top_history() const {
  const auto found = std::ranges::find(source.histories, "", &History::directory);
  return found != source.histories.end() ? &*found : nullptr;
}

std::vector<fs::path> Origin::object_directories(const fs::path& of_layers) const {
  std::vector<fs::path> directories;
  const auto add = [&](const Cache::Hold& item) {
    if (std::ranges::count(directories, item->path / "objects") == 0)
      directories.push_back(item->path / "objects");
  };
  for (const History& history : source.histories) std::ranges::for_each(history.objects, add);
  if (reads_layers()) directories.push_back(of_layers);
  return directories;
}

std::string Origin::ignore_rules() const {
  return source.layers.empty() ? "" : source.layers.back().layer->manifest().ignore_rules;
}

}  // namespace trimus::worker
