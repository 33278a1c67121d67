#pragma once

#include <span>

#include "coordinator/backup/sealed_stream.h"
#include "coordinator/store/blob_list.h"
#include "coordinator/store/blobs.h"

// Blobs into a backup, out of one, and into another store. In a backup each follows a heading of a fixed
// length, with its id and size.
//
// Reading a blob throws StoreError if it is not as its record says, and says how to be rid of it.
namespace trimus::coordinator {

// How much back_up_blob writes for all of them.
std::uint64_t backed_up_size(std::span<const ListedBlob> blobs);
void back_up_blob(Blobs& from, const ListedBlob& blob, SealedWriter& to);
// Takes all that is left in `from`.
void restore_blobs(SealedReader& from, Blobs& to);

void copy_blob(Blobs& from, const ListedBlob& blob, Blobs& to);

}  // namespace trimus::coordinator
