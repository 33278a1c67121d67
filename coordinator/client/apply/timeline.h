#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordinator/client/apply/contents.h"
#include "coordinator/client/apply/git.h"

// Results are cumulative, and the user's files may hold any of the earlier ones. So each path is merged from
// the version that it last had in common with the task.
namespace trimus::cli::apply {

// For each path that any turn changed: what was sent, and then what each turn left.
using Timeline = std::map<std::string, std::vector<Version>>;

// `results` has the oldest first.
Timeline timeline_of(const std::vector<const layer::Layer*>& results);

struct Change {
  std::string path;
  Version base;
  Version theirs;
  bool was_sent = false;   // As a regular file.
  bool is_undone = false;  // It was applied here before, and nothing of it is left.
  // `theirs` is what was sent, which the result had no room for.
  bool is_out_of_reach = false;
};

// `applied` is the latest turn that is on record as applied here, counted from 1, or else 0. The files
// themselves show whether it has been taken out again, and whether a later one came by another way.
std::vector<Change> choose_bases(const Timeline& timeline, std::size_t applied, LocalFiles& local,
                                 Contents& contents, const Git& git);

// What the user's files say about whether they are the ones that were sent.
struct Evidence {
  std::size_t expected = 0;  // The files and directories that the results show to have been sent.
  std::size_t present = 0;
  bool expects_files = false;  // And not directories alone.
  bool has_related_file = false;
  std::string example;  // One that is missing or different.
};
Evidence weigh_evidence(const Timeline& timeline, LocalFiles& local, Contents& contents);

}  // namespace trimus::cli::apply
