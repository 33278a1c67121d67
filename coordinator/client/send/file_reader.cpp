#include "coordinator/client/send/file_reader.h"

#include <fcntl.h>

#include <cerrno>
#include <csignal>
#include <ctime>
#include <system_error>

#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/tree/change_times.h"

namespace trimus::cli {
namespace {

constexpr std::int64_t kNanosecondsInSecond = 1'000'000'000;

std::int64_t coarse_now() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now.tv_sec * kNanosecondsInSecond + now.tv_nsec;
}

// A process that has written to a page through a mapping can write to it again, and no time changes.
bool is_safe_from_mappings(int file) {
  // A lease is refused while anyone has the file open or mapped for writing. A writer that arrives during the
  // lease raises a signal here, and this one is ignored by default.
  if (::fcntl(file, F_SETSIG, SIGURG) == 0 && ::fcntl(file, F_SETLEASE, F_RDLCK) == 0)
    return ::fcntl(file, F_SETLEASE, F_UNLCK) == 0;
  // Only its owner may lease a file. Writing its pages out is slower, but makes the next write show too.
  return errno != EAGAIN &&
         ::sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) == 0;
}

}  // namespace

bool is_past_tick(std::int64_t ctime, std::int64_t now) {
  // A time with no fraction may come from a file system that keeps none.
  return ctime + (ctime % kNanosecondsInSecond == 0 ? kNanosecondsInSecond : 1) <= now;
}

bool FileReader::keeps_times(int file, dev_t device) {
  if (device_ != device) {
    device_keeps_times_ = keeps_change_times(file, Overlay::trusted);
    device_ = device;
  }
  return device_keeps_times_;
}

void FileReader::read(WorkingTree::File& file, const Store& store) {
  using State = WorkingTree::File::State;
  file.state = State::vanished;
  try {
    const Directory* directory = reader_.try_to_open(parent_of(file.path));
    if (directory == nullptr) return;
    if (S_ISLNK(file.stamp.mode)) {
      const std::string target = directory->read_link(std::string(file.name()));
      file.stamp.size = target.size();
      file.id = store(target.size(), [&](const layer::Sink& take) { take(target); });
    } else {
      read_regular(*directory, file, store);
    }
    file.state = State::read;
  } catch (const std::system_error& error) {
    const std::error_code code = error.code();
    if (code == std::errc::no_such_file_or_directory) return;
    // The last two are for what has become something else since the scan.
    if (code != std::errc::permission_denied && code != std::errc::operation_not_permitted &&
        code != std::errc::too_many_symbolic_link_levels && code != std::errc::invalid_argument)
      throw;
    file.state = State::unreadable;
  }
}

void FileReader::read_regular(const Directory& directory, WorkingTree::File& file, const Store& store) {
  const UniqueFd opened = directory.open_file(std::string(file.name()));
  const std::int64_t now = coarse_now();
  struct stat status{};
  checked(::fstat(opened.get(), &status), "examine", file.path);
  // Taken before the content, so a write in between leaves a stamp that no longer matches.
  file.stamp = Stamp::of(status);
  file.stamp_shows_change = is_past_tick(file.stamp.ctime, now) && keeps_times(opened.get(), status.st_dev) &&
                            is_safe_from_mappings(opened.get());

  CredentialSearch search(own_, file.path, file.size(), status.st_mode);
  file.id = store(file.size(), [&](const layer::Sink& take) {
    std::uint64_t given = 0;
    layer::read_pieces(opened.get(), file.size(), [&](std::string_view piece) {
      search.add(piece);
      take(piece);
      given += piece.size();
    });
    if (given != file.size())
      throw std::runtime_error(quote(file.path) + " changed while it was read; try again");
  });
  if (search.is_packed()) search.search_archive(opened.get());
  file.verdict = search.verdict();
}

}  // namespace trimus::cli
