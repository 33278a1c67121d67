#pragma once

#include "coordinator/store/files.h"

namespace trimus::coordinator {

struct ListedBlob {
  static constexpr std::size_t kMostTasks = 20;

  StoredFile file;
  std::vector<std::string> tasks;  // The ids of those that left it or name it, up to kMostTasks.
};

// Of every company.
std::vector<ListedBlob> list_blobs(Snapshot& db);

}  // namespace trimus::coordinator
