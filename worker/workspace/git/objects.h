#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "worker/workspace/git/process.h"

// Reading what a repository holds.
namespace trimus::worker {

inline constexpr std::size_t kMostGitEntries = 1'000'000;

// What one commit holds.
struct CommitListing {
  layer::Tree entries;  // Without directories.
  // Its .gitmodules, with keys such as "submodule.NAME.url".
  std::map<std::string, std::string> modules;
};

// It is cached by `origin`, which names the source of `objects`, so that one source cannot speak for another.
// Throws InvalidInput for a path that git would not check out.
CommitListing list_commit(const GitContext& context, const std::string& origin,
                          const std::vector<Cache::Hold>& objects, const layer::ObjectId& commit);

// Gives the sink all of one object's bytes.
using ObjectBytes = std::function<void(const layer::Sink&)>;

// Calls `take` for each object in order, which must call `bytes` once. Throws if one is missing, is not of
// that type, or does not have the content that its id names.
void read_objects(
    const GitContext& context, const GitPlace& place, std::string_view type,
    const std::vector<layer::ObjectId>& ids,
    const std::function<void(const layer::ObjectId& id, std::uint64_t size, const ObjectBytes& bytes)>& take);

// One id on each line.
template <class Ids>
std::string as_lines(const Ids& ids) {
  std::string lines;
  for (const layer::ObjectId& id : ids) lines.append(id.hex()).push_back('\n');
  return lines;
}

// Throws InvalidInput if no layer may hold it.
void check_git_path(const std::string& path);
// Sorts by path. Throws InvalidInput if one is there twice.
void sort_git_entries(layer::Tree& entries);

}  // namespace trimus::worker
