#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "shared/os/files.h"
#include "shared/text/units.h"
#include "worker/workspace/results/changes.h"

namespace trimus::worker {

inline const std::string kRunsToken = "tk_4f9a1c2d3e5b";  // The run's secret. Scripts have it as $T.

inline const std::string kFirstFiles = R"(mkdir src empty-later built
    seq 100 >src/main.c; echo one >a.txt; echo x >empty-later/x; printf '\0\1\2' >logo.bin
    printf 'dos\r\n' >dos.txt; ln -s a.txt link; echo kept >built/tracked
    printf '*.log\n!keep.log\nbuilt/\n' >.gitignore)";

// What a run's journal holds after its results were collected.
struct Delivery {
  Collected collected;
  std::string patch;
  std::unique_ptr<layer::Layer> changes;
  std::vector<std::string> artifacts;  // A directory's path ends in a slash.
  std::vector<Omission> omissions;
  std::string log;

  // Each as "REASON PATH", in order.
  std::vector<std::string> missing(Omission::Part part = Omission::Part::patch) const;
  std::string missing_paths() const;
};

// A workspace in files/, beside the submitter's copy in home/, an outbox, and a directory of the host's.
class FinishedRun {
 public:
  // The script makes the files that the run is given.
  explicit FinishedRun(const std::string& first_files, layer::Hash hash = layer::Hash::sha1);
  ~FinishedRun();

  const fs::path& path() const { return root_.path(); }
  const layer::Tree& start() const { return given_->manifest().entries; }
  std::string in(const std::string& directory, const std::string& script) const;
  // All in that directory, with ids.
  layer::Tree tree_of(const std::string& directory) const;
  // Adds a commit of what the script does to a copy of the previous one.
  layer::Commit& commit(const std::string& script);

  // Leaves the patch and the layer in the files `patch` and `changes`. Checks that the layer fits the start,
  // and has all of its content.
  Delivery collect();
  // Has git apply the patch in home/, and checks that the layer gives the same files.
  void apply(const Delivery& delivery) const;

  std::uint64_t max_result_size = kMiB;
  fs::path git;
  Checkpoint checkpoint = [] {};
  std::vector<std::string> artifact_patterns;
  std::set<std::string> tracked;
  bool has_secret = true;
  // May give the entries their ids, which they otherwise lack.
  std::function<void(layer::Tree& now)> adjust = [](layer::Tree&) {};

 private:
  layer::Tree read_tree(const std::string& directory, layer::Writer* writer) const;
  Work work_in(const Directory& files);
  void check_layer(const layer::Layer& changes) const;

  TemporaryDirectory root_;
  layer::Hash hash_;
  std::unique_ptr<layer::Layer> given_;
  std::vector<layer::Commit> commits_;
  std::map<layer::ObjectId, std::string> committed_;
};

}  // namespace trimus::worker
