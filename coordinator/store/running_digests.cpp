#include "coordinator/store/running_digests.h"

#include <algorithm>

namespace trimus::coordinator {
namespace {

constexpr std::size_t kMostDigests = 4096;
// No line of a hunk or of binary data can start like this.
constexpr std::string_view kPatchHeader = "\ndiff --git ";

std::uint64_t count_patch_headers(std::string_view text) {
  std::uint64_t count = 0;
  for (std::size_t at = 0; (at = text.find(kPatchHeader, at)) != std::string_view::npos; ++at) ++count;
  return count;
}

}  // namespace

void FileDigest::add(std::string_view bytes) {
  hash_.add(bytes);
  length_ += bytes.size();
  if (!is_patch_) return;
  constexpr std::size_t kTailBytes = kPatchHeader.size() - 1;
  tail_ += bytes.substr(0, kTailBytes);
  files_changed_ += count_patch_headers(tail_) + count_patch_headers(bytes);
  const std::string_view latest = bytes.size() > kTailBytes ? bytes : std::string_view(tail_);
  tail_ = std::string(latest.substr(latest.size() - std::min(latest.size(), kTailBytes)));
}

std::shared_ptr<RunningDigests::Entry> RunningDigests::of(const std::string& file_id) {
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(file_id); found != entries_.end()) return found->second;
  if (entries_.size() >= kMostDigests)
    std::erase_if(entries_, [](const auto& entry) { return entry.second.use_count() == 1; });
  return entries_[file_id] = std::make_shared<Entry>();
}

}  // namespace trimus::coordinator
