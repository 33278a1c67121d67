#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string_view>

#include "shared/protocol/files.h"
#include "worker/link/link.h"
#include "worker/run/run.h"

// Files between this worker and its coordinator. Like Link's own calls, these outlast an outage.
namespace trimus::worker {

// Writes the archive that the run's task names, whose SHA-256 is `upload`, to the empty file `fd`, verifies
// it, and rewinds `fd`. False if the run was asked to stop, or the worker was dismissed. Throws http::Error
// if it is refused, InvalidInput if it is not what was named, and std::system_error for the disk, and passes
// on what `before_writing` throws.
bool download_upload(Link& link, const Run& run, std::string_view upload, int fd,
                     const std::function<void()>& before_writing);

// Sends the next part of a file that is attached to the run, and notes how far the coordinator has got.
// Gives nothing if stopped. Throws as download_upload does.
std::optional<protocol::PartReply> send_next_part(Link& link, const Run& run, AttachedFile& file,
                                                  const std::stop_token& stop);

// The task of a run that was cut off; see protocol::kRecallPath. Nothing if there was no answer.
std::optional<protocol::Assignment> recall_task(Link& link, const Run& run, const std::stop_token& stop);

}  // namespace trimus::worker
