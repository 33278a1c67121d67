#include "coordinator/a2a/client/returned_files.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "coordinator/a2a/client/peer_error.h"
#include "shared/archive/paths.h"
#include "shared/os/io.h"
#include "shared/protocol/files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kMaxDepth = 16;
constexpr std::size_t kMaxPathBytes = 1024;
constexpr std::size_t kMaxFallbackBytes = 200;

bool is_acceptable(std::string_view name) {
  const std::size_t depth = archive::components_of(name).size();
  return !archive::objection_to(name) && depth >= 1 && depth <= kMaxDepth && name.size() <= kMaxPathBytes &&
         printable(name) == name;
}

std::string last_name_in(std::string_view name) {
  const archive::Components names = archive::components_of(name);
  const bool fits = !names.empty() && names.back().size() <= kMaxFallbackBytes && is_acceptable(names.back());
  return fits ? names.back() : "file";
}

// It does if redaction would change it.
bool file_holds_secret(const fs::path& path, const Redactor& redactor) {
  const UniqueFd file = open_file(path, O_RDONLY);
  RedactingStream redacting(redactor);
  std::string unconfirmed;
  for (std::uint64_t offset = 0;;) {
    const std::string piece = protocol::read_part(file.get(), offset);
    if (piece.empty()) return redacting.finish() != unconfirmed;
    offset += piece.size();
    unconfirmed += piece;
    const std::string shown = redacting.feed(piece);
    if (!unconfirmed.starts_with(shown)) return true;
    unconfirmed.erase(0, shown.size());
  }
}

}  // namespace

ReturnedFiles::ReturnedFiles(const fs::path& scratch_directory, std::uint64_t max_bytes)
    : directory_(scratch_directory), max_bytes_(max_bytes) {}

// The directory holds only what this class put there, so no links.
bool ReturnedFiles::is_free(const std::string& path) const {
  fs::path place = directory_.path();
  for (const std::string& name : archive::components_of(path)) {
    if (!fs::is_directory(place)) return !fs::exists(place);
    place /= name;
  }
  return !fs::exists(place);
}

void ReturnedFiles::begin(std::string_view name) {
  if (paths_.size() == kMaxFiles) throw bad_reply(fmt::format("it has more than {} files", kMaxFiles));
  std::string path = is_acceptable(name) ? join(archive::components_of(name), "/") : last_name_in(name);
  for (std::size_t number = paths_.size() + 1; !is_free(path); ++number)
    path = fmt::format("{}-{}", number, last_name_in(name));
  const fs::path place = directory_.path() / path;
  fs::create_directories(place.parent_path());
  current_ = open_file(place, O_WRONLY | O_CREAT | O_EXCL);
  paths_.push_back(std::move(path));
}

void ReturnedFiles::append(std::string_view bytes) {
  if (bytes.size() > max_bytes_ - bytes_) {
    throw bad_reply(fmt::format("its files hold more than {} (the coordinator's limits.artifacts_size)",
                                format_size(max_bytes_)));
  }
  write_all(current_.get(), bytes);
  bytes_ += bytes.size();
}

void ReturnedFiles::drop() {
  const fs::path place = directory_.path() / paths_.back();
  bytes_ -= fs::file_size(place);
  fs::remove(place);
  paths_.pop_back();
}

std::vector<std::string> ReturnedFiles::withhold_secrets(const Redactor& redactor) {
  std::vector<std::string> withheld;
  for (std::string& path : std::exchange(paths_, {})) {
    const bool is_secret =
        redactor.redact(path) != path || file_holds_secret(directory_.path() / path, redactor);
    (is_secret ? withheld : paths_).push_back(std::move(path));
  }
  return withheld;
}

void ReturnedFiles::pack(int out) const {
  archive::pack(directory_.path(), paths_, out, {.limits = {.bytes = max_bytes_}});
}

}  // namespace trimus::coordinator
