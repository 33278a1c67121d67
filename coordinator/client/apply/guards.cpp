#include "coordinator/client/apply/guards.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "shared/base/invalid_input.h"
#include "shared/layer/encoding.h"
#include "shared/text/strings.h"
#include "shared/tree/scan.h"

namespace trimus::cli::apply {
namespace {

using Parts = std::set<std::string>;  // In lower case, since a file system may ignore case.
constexpr std::array kRepositoryParts{"HEAD", "commondir", "objects", "refs"};

bool could_be_head(const Version& version, Contents& contents) {
  if (!is_regular(version)) return version.kind == Kind::link;
  constexpr std::size_t kIdDigits = 40;
  std::string start;
  contents.read(version, [&](std::string_view bytes) { start += bytes.substr(0, kIdDigits - start.size()); });
  return start.starts_with("ref:") ||
         (start.size() == kIdDigits &&
          start.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos);
}

bool is_repository_part(const std::string& name, const Version& version, Contents& contents) {
  if (name == "head") return could_be_head(version, contents);
  if (name == "commondir") return version.has_content();
  // Git asks only for their executable bit.
  return (name == "objects" || name == "refs") && version.kind != Kind::absent && version.kind != Kind::file;
}

bool is_repository(const Parts& parts) {
  return parts.contains("head") &&
         (parts.contains("commondir") || (parts.contains("objects") && parts.contains("refs")));
}

}  // namespace

void check_result(const layer::Layer& result, std::uint64_t most_bytes) {
  const layer::Manifest& manifest = result.manifest();
  if (manifest.entries.size() > kMaxScanned) layer::throw_damaged("it has more files than a workspace can");
  for (const layer::Tree* tree : {&manifest.entries, &manifest.before}) {
    for (const layer::Entry& entry : *tree) {
      if (entry.version.kind == Kind::submodule || std::ranges::count(entry.path, '/') > kMaxDepth)
        layer::throw_damaged("no workspace can hold its entry " + quote(entry.path));
    }
  }
  std::uint64_t held = 0;
  for (const layer::Entry& entry : manifest.before)
    held += result.has(entry.version.id) ? entry.version.size : 0;
  std::uint64_t committed = 0;
  for (const layer::Commit& commit : manifest.commits) committed += layer::size_of(commit.changes);
  const std::uint64_t size =
      std::max({layer::size_of(manifest.entries), layer::size_of(manifest.as_sent), held, committed});
  if (size > most_bytes) {
    throw InvalidInput(fmt::format("the task's changes expand to {}, which is over the limit of {}",
                                   format_size(size), format_size(most_bytes)));
  }
}

void require_outside_repository_data(const Timeline& timeline, const fs::path& directory) {
  if (std::ranges::find(directory, ".git") != directory.end())
    throw InvalidInput(quote(directory.native()) + " is within a .git directory");
  std::error_code missing;
  const fs::path data = fs::canonical(git_directory_of(directory), missing);
  if (missing || !contains(directory, data)) return;
  const std::string inside = to_lower(data.lexically_relative(directory).native()) + "/";
  for (const auto& [path, versions] : timeline) {
    if (inside == "./" || to_lower(path + "/").starts_with(inside))
      throw InvalidInput("the task changed " + quote(path) + ", where git keeps this repository");
  }
}

std::set<std::string> steps_making_repositories(const Plan& plan, LocalFiles& local, Contents& contents) {
  std::map<std::string, std::vector<std::string>> planned;  // By their directory.
  for (const auto& [path, step] : plan.steps) {
    if (is_repository_part(to_lower(name_of(path)), step.version, contents))
      planned[parent_of(path)].push_back(path);
  }
  std::set<std::string> found;
  for (const auto& [directory, paths] : planned) {
    Parts after;
    for (const std::string& path : paths) after.insert(to_lower(name_of(path)));
    const bool brings_head = after.contains("head");
    Parts before;
    for (const char* part : kRepositoryParts) {
      const std::string name = to_lower(part);
      if (!is_repository_part(name, local.at(directory + part).version, contents)) continue;
      before.insert(name);
      if (!plan.steps.contains(directory + part)) after.insert(name);
    }
    if (!is_repository(after) || is_repository(before)) continue;
    // Git looks for a `.git` first.
    const fs::path place = local.directory() / directory;
    if (local.at(directory + ".git").version.kind != Kind::absent &&
        fs::exists(git_directory_of(place) / "HEAD"))
      continue;
    for (const std::string& path : paths) {
      if (!brings_head || to_lower(name_of(path)) == "head") found.insert(path);
    }
  }
  return found;
}

void require_same_project(const Evidence& evidence, const layer::ObjectId& head, bool is_clone,
                          const fs::path& directory, const Git& git) {
  const auto refuse = [&](const std::string& why) {
    throw InvalidInput(
        fmt::format("{} does not look like {}: {}. Name the right directory with --dir, or merge into this "
                    "one with --force",
                    quote(directory.native()),
                    is_clone ? "a checkout of the task's repository" : "the directory that was sent", why));
  };
  if (evidence.has_related_file && !is_clone) return;
  const bool is_in_repository = git.find_line({"rev-parse", "--is-inside-work-tree"}) == "true";
  if (is_clone && !is_in_repository) refuse("it is in no git repository");
  if (evidence.has_related_file) return;
  const bool has_head = is_in_repository && !head.empty() && !git.existing({head.hex()}, "commit").empty();
  if (has_head && (is_clone || evidence.expected == 0 || evidence.present > 0)) return;
  if (evidence.expected > 0 && evidence.present == 0) refuse("it lacks " + quote(evidence.example));
  if (!head.empty())
    refuse("it has neither the commit " + head.hex().substr(0, 12) + " nor files like the task's");
  if (evidence.expects_files)
    refuse("it has other files than the task's, such as " + quote(evidence.example));
}

}  // namespace trimus::cli::apply
