#include "tests/worker/workspace/finished_run.h"

#include <fcntl.h>

#include <algorithm>

#include "shared/archive/archive.h"
#include "shared/text/strings.h"
#include "shared/tree/scan.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"
#include "worker/workspace/results/content_source.h"
#include "worker/workspace/results/outbox.h"

namespace trimus::worker {
namespace {

layer::Tree without_directories(layer::Tree tree) {
  std::erase_if(tree, [](const layer::Entry& entry) { return entry.version.kind == layer::Kind::directory; });
  return tree;
}

std::vector<std::string> paths_in_archive(const fs::path& file) {
  std::vector<std::string> paths;
  for (const archive::Entry& entry : archive::list(open_file(file, O_RDONLY).get(), {.bytes = kGiB}))
    paths.push_back(entry.path + (entry.type == archive::Entry::Type::directory ? "/" : ""));
  return paths;
}

}  // namespace

std::vector<std::string> Delivery::missing(Omission::Part part) const {
  std::vector<std::string> lines;
  for (const Omission& omission : omissions) {
    if (omission.part == part) lines.push_back(omission.reason + " " + omission.path.value_or("-"));
  }
  return lines;
}

std::string Delivery::missing_paths() const {
  std::vector<std::string> paths = missing();
  for (std::string& line : paths) line.erase(0, line.find(' ') + 1);
  return join(paths, " ");
}

FinishedRun::FinishedRun(const std::string& first_files, layer::Hash hash)
    : git(*find_program("git", test::bare_environment())), hash_(hash) {
  in(".", "mkdir host files outbox; echo host-secret >host/secret; cd files; " + first_files +
              "\ncp -a . ../home; git init -q --object-format=" +
              (hash == layer::Hash::sha1 ? "sha1" : "sha256") + " ../home");
  UniqueFd file = memory_file("given", {});
  layer::Writer writer(file.get(), hash);
  writer.finish({.hash = hash, .entries = read_tree("files", &writer)});
  given_ = std::make_unique<layer::Layer>(std::move(file));
}

FinishedRun::~FinishedRun() { remove_tree(path()); }

std::string FinishedRun::in(const std::string& directory, const std::string& script) const {
  return test::must_run({"sh", "-ec", "cd \"$0\"; T=$1; " + script, path() / directory, kRunsToken});
}

layer::Tree FinishedRun::read_tree(const std::string& directory, layer::Writer* writer) const {
  const Directory root(path() / directory);
  const Checkpoint go_on = [] {};
  TreeContent content(root, go_on);
  layer::Tree tree;
  const ScanOptions all{.is_tracked = [](const std::string& name) { return name_of(name) != ".git"; }};
  for (const Scanned& found : scan_tree(root, all)) {
    layer::Entry entry{found.path, content.open_up(found.path)};
    if (found.is_ignored || entry.version.kind == layer::Kind::absent) continue;
    if (entry.version.has_content()) {
      entry.version.id = content.compute_id(entry, hash_);
      if (writer != nullptr) writer->add(entry.version.id, content.read_start(entry, entry.version.size));
    }
    tree.push_back(std::move(entry));
  }
  return tree;
}

layer::Tree FinishedRun::tree_of(const std::string& directory) const { return read_tree(directory, nullptr); }

layer::Commit& FinishedRun::commit(const std::string& script) {
  if (commits_.empty()) in(".", "cp -a home head");
  const layer::Tree before = without_directories(tree_of("head"));
  in("head", script);
  const layer::Tree changes = layer::difference(before, without_directories(tree_of("head")));
  for (const layer::Entry& file : changes) {
    const fs::path where = path() / "head" / file.path;
    if (!file.version.has_content()) continue;
    committed_[file.version.id] = fs::is_symlink(where) ? fs::read_symlink(where).native() : read_file(where);
  }
  const layer::ObjectId parent = commits_.empty() ? layer::id_of(hash_, "first") : commits_.back().id;
  const std::string author = "A <a@example.test> 0 +0000";
  return commits_.emplace_back(
      layer::Commit{layer::id_of(hash_, parent.raw()), {parent}, author, author, "A commit\n", changes});
}

Work FinishedRun::work_in(const Directory& files) {
  Work work{.files = files,
            .hash = hash_,
            .start = start(),
            .layers = {given_.get()},
            .tracked = tracked,
            .head = layer::id_of(hash_, "head"),
            .commits = {layer::id_of(hash_, "first"), commits_}};
  const auto is_tracked = [&](const std::string& name) {
    return layer::find(start(), name).kind != layer::Kind::absent;
  };
  for (const Scanned& found :
       scan_tree(files, {.is_tracked = is_tracked, .access = Directory::Access::take})) {
    if (found.is_ignored) continue;
    if (const auto kind = layer::kind_of(found.stamp.mode)) {
      work.now.push_back({found.path, {.kind = *kind, .size = found.is_directory() ? 0 : found.stamp.size}});
    } else {
      work.special_files.push_back(found.path);
    }
  }
  adjust(work.now);
  UniqueFd file = memory_file("committed", {});
  layer::Writer writer(file.get(), hash_);
  for (const auto& [id, content] : committed_) writer.add(id, content);
  writer.finish({.hash = hash_});
  if (!commits_.empty()) work.commits.contents = std::make_shared<layer::Layer>(std::move(file));
  return work;
}

Delivery FinishedRun::collect() {
  const TemporaryDirectory directory(path());
  const TemporaryDirectory scratch(path());
  Run run(std::make_unique<RunJournal>(RunJournal::Open::create, directory.path() / "journal",
                                       CompanyId::initial(), RunId::generate()));
  const std::vector<NamedValue> secrets(has_secret ? 1 : 0, {"TOKEN", kRunsToken});
  RunLog log(run.journal(), kMiB, Redactor::of(secrets));
  const SecretScanner scanner(secrets);
  const Collection collection{run, log, scanner, git, scratch.path(), max_result_size, checkpoint};
  const Directory files = Directory(path()).enter("files", Directory::Access::take).value();
  const Outbox outbox(Directory(path() / "outbox"));

  Work work = work_in(files);
  const std::set<std::string> artifacts = collect_artifacts(files, path() / "files", artifact_patterns,
                                                            &outbox, path() / "outbox", &work, collection);
  Delivery delivery{collect_changes(std::move(work), artifacts, collection)};
  EXPECT_TRUE(fs::is_empty(scratch.path()));
  Outcome outcome;
  log.finish(outcome);
  delivery.omissions = outcome.result.value_or(RunResult()).incomplete;
  delivery.log = read_file(directory.path() / "journal");
  run.journal().end(outcome);
  for (; const AttachedFile* file = run.journal().next_file(); run.journal().drop_file()) {
    EXPECT_LE(fs::file_size(file->path), max_result_size);
    fs::copy_file(file->path, path() / to_string(file->kind), fs::copy_options::overwrite_existing);
    if (file->kind == FileKind::artifacts) delivery.artifacts = paths_in_archive(file->path);
  }
  delivery.patch = read_file(path() / "patch", kGiB);
  delivery.changes = std::make_unique<layer::Layer>(open_file(path() / "changes", O_RDONLY));
  check_layer(*delivery.changes);
  return delivery;
}

void FinishedRun::check_layer(const layer::Layer& changes) const {
  const layer::Manifest& manifest = changes.manifest();
  EXPECT_EQ(layer::difference(start(), layer::overlay(start(), manifest.entries)), manifest.entries);
  layer::Tree before;
  for (const layer::Entry& entry : manifest.entries)
    before.push_back({entry.path, layer::find(start(), entry.path)});
  EXPECT_EQ(manifest.before, before);

  layer::Tree files = manifest.entries;
  for (const layer::Commit& made : manifest.commits)
    files.insert(files.end(), made.changes.begin(), made.changes.end());
  layer::ContentReader reader({&changes});
  for (const layer::Entry& file : files) {
    EXPECT_EQ(file.mtime, 0);
    if (!file.version.has_content()) continue;
    EXPECT_EQ(layer::id_of(hash_, reader.read(file.version)), file.version.id) << file.path;
  }
}

void FinishedRun::apply(const Delivery& delivery) const {
  in("home", "git apply --allow-empty --whitespace=nowarn ../patch");
  const layer::Tree patched = without_directories(tree_of("home"));
  const layer::Tree laid = without_directories(layer::overlay(start(), delivery.changes->manifest().entries));
  for (const layer::Entry& entry : layer::difference(patched, laid))
    ADD_FAILURE() << "the patch and the layer differ at " << quote(entry.path);
}

}  // namespace trimus::worker
