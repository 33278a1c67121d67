#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "shared/layer/layer.h"
#include "worker/workspace/cache/cache.h"

namespace trimus::worker {

// All that a cached setup depends on. Each part has a name by which a log can tell of it.
class SetupKey {
 public:
  // Nothing that is made for one company and submitter is ever found by another.
  SetupKey(CompanyId company, const std::string& submitter);

  void add(const std::string& name, std::string_view value);
  // It is hashed with a key that only this process has, so that the disk gives no way to test a guess.
  void add_secret(const std::string& name, std::string_view value);
  // Adds what matches, as an artifact's pattern would, and what the links among that lead to. False if
  // nothing does.
  bool add_files(const std::string& pattern, const layer::Tree& tree, layer::ContentReader& contents);

  // For the cache.
  std::string item_name() const;
  // How it differs from the most alike of the submitter's recent keys.
  std::string explain_miss(Cache& cache) const;
  // Makes it one of those.
  void remember(Cache& cache) const;

 private:
  Cache::Hold recent_keys(Cache& cache) const;

  const CompanyId company_;
  const std::string owner_;
  std::map<std::string, std::string> parts_;  // Each value is a digest.
};

// As in `a, b, c and 2 more`.
std::string first_few(std::vector<std::string> names);

}  // namespace trimus::worker
