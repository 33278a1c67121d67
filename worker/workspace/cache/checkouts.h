#pragma once

#include <filesystem>
#include <mutex>
#include <string>

#include "worker/workspace/cache/checkout.h"
#include "worker/workspace/cache/source.h"

namespace trimus::worker {

// The checkouts that wait in the cache for another run. Any thread may call it.
class Checkouts {
 public:
  // A checkout only ever serves the one for whom it was made.
  struct Owner {
    CompanyId company;
    std::string submitter;
    bool is_confined = true;
  };

  // What an earlier process knew of its checkouts is gone, so they are removed. `cache` must outlive it.
  explicit Checkouts(Cache& cache);

  // Moves the one that is most like `target` to `path`, or else makes an empty directory there.
  Checkout take(const Owner& owner, const layer::Tree& target, const std::filesystem::path& path);
  // Takes over the stripped checkout at `path`. Its `layers` stay open for the next run.
  void give_back(const Owner& owner, Checkout checkout, const std::filesystem::path& path,
                 std::vector<StoredLayer> layers);

 private:
  Cache& cache_;
  // While one thread chooses, the checkouts that it holds would not look idle to another.
  std::mutex mutex_;
};

}  // namespace trimus::worker
