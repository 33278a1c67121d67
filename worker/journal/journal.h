#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <vector>

#include "worker/journal/run_journal.h"

namespace trimus::worker {

// The directory of every run that the coordinator has not heard the end of. Any thread may call it.
class Journal {
 public:
  // Creates the directory if need be.
  explicit Journal(std::filesystem::path directory);

  // One for each, with a new id that is durable when this returns. Throws std::system_error, leaving nothing
  // behind.
  std::vector<std::unique_ptr<RunJournal>> begin(const std::vector<CompanyId>& companies) const;

  // What earlier processes left, each with an outcome unless it is among `to_resume`. A file that cannot be
  // read is logged and left alone.
  std::vector<std::unique_ptr<RunJournal>> recover(const std::set<RunId>& to_resume = {}) const;

 private:
  std::filesystem::path directory_;
};

}  // namespace trimus::worker
