#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>

#include "coordinator/a2a/client/peer_access.h"
#include "coordinator/a2a/wire/extension.h"
#include "coordinator/offhost/job.h"
#include "shared/text/units.h"

// The executor of `remote` tasks for a peer. Each call lasts as long as the run, and takes up a run that an
// earlier process began.
namespace trimus::coordinator {

class TrimusLink;

struct DelegationTerms {
  std::string peer;  // Its name, for messages. Empty leaves it out.
  std::string hop;   // Added to the task's `via`: hop_id() of the sending company. Empty adds nothing.
  std::uint64_t max_file_bytes = 512 * kMiB;  // Of the patch, and again of the artifacts.
  std::filesystem::path scratch_directory = std::filesystem::temp_directory_path();
  // How long it may stay out of reach before it has the task, and after.
  std::chrono::seconds connect_patience{30};
  std::chrono::seconds lost_after{600};
};

// Reads the peer's card, and hands the task to a Trimus instance or any other A2A agent.
Outcome delegate(Job& job, const DelegationTerms& terms, const PeerAccessSource& source);

// The same through a link of the caller's making.
Outcome delegate(Job& job, const DelegationTerms& terms, TrimusLink& link);

}  // namespace trimus::coordinator
