#include "tests/faults/workspaces.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <set>

#include "shared/layer/layer.h"
#include "shared/os/files.h"
#include "shared/text/units.h"
#include "tests/faults/task_output.h"

namespace trimus::faults {
namespace {

constexpr int kSourceFiles = 12;
constexpr std::size_t kBlobSize = 300 * kKiB;

std::string source_text(const std::string& name) {
  std::string text;
  for (int line = 0; line < 20; ++line) text += fmt::format("line {} of {}\n", line, name);
  return text;
}

Files project_files(const WorkspacePlan& plan) {
  const std::string project = fmt::format("project {}", plan.project);
  Files files{{".gitignore", "ignored/\n"}, {"out/README", project}};
  for (int i = 0; i < kSourceFiles; ++i) {
    // Half are the same in every project, so that a checkout of one is used for another.
    files[fmt::format("src/{}.txt", i)] =
        source_text(fmt::format("file {} of {}", i, i % 2 == 0 ? "all" : project));
  }
  if (plan.bulk_size > 0) files[kBulkPath] = noise(project, plan.bulk_size);
  return files;
}

void vary(Files& files, const WorkspacePlan& plan) {
  if (plan.variation == 0) return;
  const std::string name = fmt::format("variation {} of project {}", plan.variation, plan.project);
  files[fmt::format("src/{}.txt", plan.variation % 5)] = source_text(name);
  files.erase(fmt::format("src/{}.txt", 5 + plan.variation % 5));
  files[fmt::format("added-{}/file", plan.variation)] = noise(name, plan.variation == 1 ? kBlobSize : 100);
}

layer::Tree tree_of(const Files& files) {
  layer::Tree entries;
  for (const auto& [path, content] : files)
    entries.push_back({path, {layer::Kind::file, layer::id_of(layer::Hash::sha1, content), content.size()}});
  return layer::make_whole(std::move(entries));
}

std::string layer_bytes(const layer::Tree& entries, const Files& files) {
  const TemporaryDirectory directory;
  const UniqueFd file = open_file(directory.path() / "layer", O_WRONLY | O_CREAT);
  layer::Writer writer(file.get(), layer::Hash::sha1);
  for (const layer::Entry& entry : entries) {
    if (entry.version.has_content()) writer.add(entry.version.id, files.at(entry.path));
  }
  writer.finish({.entries = entries});
  return read_file(directory.path() / "layer");
}

}  // namespace

Files files_sent(const WorkspacePlan& plan) {
  Files files = project_files(plan);
  vary(files, plan);
  return files;
}

Listing listing_of(const Files& files) {
  Listing listing;
  for (const auto& [path, content] : files) {
    listing[path] = listed_file(content);
    for (fs::path above = fs::path(path).parent_path(); !above.empty(); above = above.parent_path())
      listing[above] = kListedDirectory;
  }
  return listing;
}

std::vector<std::string> layers_of(const WorkspacePlan& plan) {
  Files files = project_files(plan);
  const layer::Tree first = tree_of(files);
  std::vector<std::string> layers{layer_bytes(first, files)};
  vary(files, plan);
  if (plan.variation != 0) layers.push_back(layer_bytes(layer::difference(first, tree_of(files)), files));
  return layers;
}

// edit_workspace() in task_program.cpp does these things.
Results results_expected(const WorkspacePlan& plan, const std::string& run) {
  WorkspacePlan without_bulk = plan;
  without_bulk.bulk_size = 0;
  const Files sent = files_sent(without_bulk);
  Results results{.patch = {{"src/0.txt", listed_file(sent.at("src/0.txt") + run + "\n")},
                            {"src/1.txt", listed_file(run + sent.at("src/1.txt").substr(run.size()))},
                            {"src/2.txt", kListedAbsent},
                            {"src/3.txt", kListedAbsent},
                            {"moved/3.txt", listed_file(sent.at("src/3.txt"))},
                            {"src/4.txt", listed_file(sent.at("src/4.txt"), true)},
                            {"link", listed_link(run)}}};
  (plan.has_artifacts ? results.artifacts : results.patch)["out/result.bin"] =
      listed_file(noise(run + " result", plan.result_size));
  results.changes = results.patch;
  results.changes.insert({{"moved", kListedDirectory}, {"empty", kListedDirectory}});
  return results;
}

std::uint64_t room_for_workspaces(const std::vector<TaskPlan>& tasks) {
  std::uint64_t room = 0;
  std::set<std::pair<int, int>> projects;
  for (const TaskPlan& task : tasks) {
    if (!task.workspace) continue;
    const WorkspacePlan& plan = *task.workspace;
    if (projects.emplace(plan.submitter, plan.project).second) room += plan.bulk_size + kBlobSize;
    // In the changes, and a quarter larger in the patch.
    room += static_cast<std::uint64_t>(task.max_attempts) * (plan.result_size * 5 / 2 + 16 * kKiB);
  }
  return room;
}

}  // namespace trimus::faults
