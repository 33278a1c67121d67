#pragma once

#include <condition_variable>
#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "shared/tree/directory.h"

namespace trimus::worker {

// Paths that serve one local run after another. What a setup leaves, such as a virtual environment, may hold
// its own absolute path, and a local run has no mount to keep that the same. So the run's directory is moved
// to a place, and a link stands in for it meanwhile. Any thread may call it.
class Places {
 public:
  // Its destructor moves the directory back.
  class Lease {
   public:
    Lease(Places& places, std::string name) : places_(places), name_(std::move(name)) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    const std::string& name() const { return name_; }
    std::filesystem::path path() const { return places_.root_ / name_; }

   private:
    Places& places_;
    const std::string name_;
  };

  // Moves back what a killed worker left in `root`.
  explicit Places(std::filesystem::path root);

  // The first of a family of places that is free.
  std::unique_ptr<Lease> take_any(const std::string& family, const std::filesystem::path& directory);
  // Waits for that very one, calling `checkpoint`.
  std::unique_ptr<Lease> take(const std::string& name, const std::filesystem::path& directory,
                              const Checkpoint& checkpoint);

 private:
  std::unique_ptr<Lease> move_in(const std::string& name, const std::filesystem::path& directory);
  void move_back(const std::string& name) const noexcept;

  const std::filesystem::path root_;
  std::mutex mutex_;
  std::condition_variable freed_;
  std::set<std::string> taken_;
  std::multiset<std::string> awaited_;
};

}  // namespace trimus::worker
