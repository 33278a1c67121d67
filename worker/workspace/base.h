#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "worker/workspace/repository.h"
#include "worker/workspace/trees.h"
#include "worker/workspace/withholding.h"

namespace trimus::worker {

// What a workspace held before its first run, kept where no run can reach it.
class Base {
 public:
  struct Bounds {
    std::uint64_t max_patch_size = 0;
    Deadline deadline;
    Checkpoint checkpoint;
  };

  // `git` is the host's program.
  Base(const std::filesystem::path& git, const std::filesystem::path& path, Bounds bounds)
      : git_(git), repository_(git, path, bounds.deadline), bounds_(std::move(bounds)) {}

  // `hash` is that of the repository which the patch is meant for.
  void record(const Directory& files, Repository::Hash hash) const;

  // Makes `files`, which no run has had yet, a repository whose one commit is the base.
  void make_repository_of(const std::filesystem::path& files) const;

  // It refers to this object.
  Withholding::Originals originals() const;
  bool is_empty() const;

  // Writes the patch from the base to `files`, using the new directory `scratch`. Returns what it leaves out,
  // which includes the files in which `scanner` finds a new secret. Throws Oversize.
  std::vector<LeftOut> write_patch(const Directory& files, const SecretScanner& scanner,
                                   const std::filesystem::path& scratch, int out) const;

 private:
  std::string commit() const;
  std::filesystem::path stamps_file() const { return repository_.path() / "unrecorded"; }
  // What the workspace had and git could not take, each with its size and time.
  std::map<std::string, std::string> unrecorded() const;
  void write_difference(const Repository& now, const std::string& base, int out) const;

  std::filesystem::path git_;
  Repository repository_;
  Bounds bounds_;
};

}  // namespace trimus::worker
