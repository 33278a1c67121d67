#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "worker/workspace/git/git.h"
#include "worker/workspace/git/process.h"

namespace trimus::worker {

// A bare repository with the worker's own settings, for one piece of work. Objects and refs that others wrote
// are lent to it, so their settings and hooks never count. It is removed on destruction.
class ScratchRepository {
 public:
  // With the objects of these items, read-only.
  ScratchRepository(const GitContext& context, layer::Hash hash,
                    const std::vector<Cache::Hold>& objects = {});
  // With the objects, refs and index of the `.git` in `directory` of a run's files, all read-only. Throws if
  // there is none.
  ScratchRepository(const GitContext& context, const RunRepository& run, const std::string& directory);

  // Makes a new file in it. Not after a script has run.
  UniqueFd create(const std::string& name) const;
  void write(const std::string& name, std::string_view content) const;
  // Scripts then store objects in the item's objects/, and find those that are there.
  void store_in(const Cache::Item& item);

  const GitPlace& place() const { return place_; }

 private:
  struct Remover {
    std::filesystem::path path;
    ~Remover();
  };

  void begin(layer::Hash hash, bool is_writable);
  void make_directory(const std::filesystem::path& path) const;

  const Remover directory_;
  const std::optional<Account> owner_;
  GitPlace place_;
};

// Whether git takes it as the name of a ref. If so, it is also safe in a path and in a line.
bool is_ref_name(std::string_view name);

}  // namespace trimus::worker
