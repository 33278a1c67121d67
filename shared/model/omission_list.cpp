#include "shared/model/omission_list.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus {
namespace {

constexpr std::size_t kMaxOmissionReason = 32;
constexpr std::size_t kMaxOmissionMessage = 1024;
constexpr std::size_t kMaxOmissionPath = 1024;

// Cut twice, since escapes make it longer, and the text may be too long to go through.
std::string printable_start(std::string_view text, std::size_t max_bytes) {
  return shortened(printable(shortened(text, max_bytes)), max_bytes);
}

}  // namespace

void OmissionList::add(Omission omission) {
  omission.reason = printable_start(omission.reason, kMaxOmissionReason);
  omission.message = printable_start(omission.message, kMaxOmissionMessage);
  if (omission.path && (omission.path->size() > kMaxOmissionPath || !is_utf8(*omission.path)))
    omission.path.reset();

  Share& share = shares_[omission.part];
  const std::size_t size = to_text(omission.to_json()).size() + 1;
  if (share.bytes + size <= bytes_per_part_) {
    share.bytes += size;
    listed_.push_back(std::move(omission));
  } else if (++share.unlisted == 1) {
    share.reason = std::move(omission.reason);
  }
}

std::vector<Omission> OmissionList::entries() const {
  std::vector<Omission> entries = listed_;
  for (const auto& [part, share] : shares_) {
    if (share.unlisted == 0) continue;
    entries.push_back(
        {part, share.reason,
         fmt::format("more is missing from the {} than can be listed: {} further {}", to_string(part),
                     share.unlisted, share.unlisted == 1 ? "entry" : "entries")});
  }
  return entries;
}

void add_omission(std::optional<RunResult>& result, Omission omission) {
  if (!result) result.emplace();
  result->incomplete.push_back(std::move(omission));
}

}  // namespace trimus
