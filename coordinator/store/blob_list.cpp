#include "coordinator/store/blob_list.h"

namespace trimus::coordinator {

std::vector<ListedBlob> list_blobs(Snapshot& db) {
  std::vector<ListedBlob> blobs;
  for (const StoredFile& file : list_files_in_blobs(db)) {
    blobs.push_back(
        {file, db.list<std::string>(
                   "SELECT task_id FROM runs JOIN files ON files.run_id = runs.id WHERE files.id = $1 "
                   "UNION ALL SELECT task_id FROM task_uploads WHERE file_id = $1 LIMIT $2",
                   file.id, std::uint64_t{ListedBlob::kMostTasks})});
  }
  return blobs;
}

}  // namespace trimus::coordinator
