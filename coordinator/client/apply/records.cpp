#include "coordinator/client/apply/records.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <chrono>
#include <stdexcept>

#include "shared/os/io.h"
#include "shared/text/encoding.h"

namespace trimus::cli::apply {
namespace {

constexpr std::chrono::days kRecordLifetime{180};

std::optional<std::string> inode_of(const fs::path& directory) {
  struct stat status{};
  if (::stat(directory.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
  return std::to_string(status.st_ino);
}

std::string applied_key(const std::string& run, const fs::path& directory) {
  return "applied " + run + " " + directory.native();
}

}  // namespace

Records::Records(const Environment& environment) {
  try {
    root_ = trimus_home(environment) / "client/tasks";
  } catch (const std::runtime_error&) {
    // Ignored: nothing is remembered.
  }
}

// They are spread over folders, so that each write can afford to clear the old ones out of its own.
fs::path Records::path_of(const std::string& key) const {
  const std::string name = sha256_hex(key);
  return root_ / name.substr(0, 2) / name.substr(2, 30);
}

void Records::write(const std::string& key, const std::string& value) const {
  if (root_.empty()) return;
  const fs::path path = path_of(key);
  try {
    make_private_directory(root_);
    fs::create_directory(path.parent_path());
    write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC).get(), value + '\0');
    for (const fs::directory_entry& other : fs::directory_iterator(path.parent_path())) {
      if (other.last_write_time() + kRecordLifetime < fs::file_time_type::clock::now()) fs::remove(other);
    }
  } catch (const std::runtime_error&) {
    // Ignored: see the class.
  }
}

std::optional<std::string> Records::read(const std::string& key) const {
  if (root_.empty()) return std::nullopt;
  try {
    std::string value = read_file(path_of(key));
    if (!value.ends_with('\0')) return std::nullopt;  // A full disk cut it short.
    value.pop_back();
    return value;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

void Records::note_sent(const std::string& task, const fs::path& directory) const {
  write("sent " + task, inode_of(directory).value_or("") + " " + directory.native());
}

void Records::note_inherited(const std::string& task, const std::string& from) const {
  std::optional<std::string> record = read("sent " + from);
  if (!record) record = read("inherited " + from);
  if (record) write("inherited " + task, *record);
}

std::optional<Records::Origin> Records::origin_of(const std::string& task) const {
  std::optional<std::string> record = read("sent " + task);
  const bool is_inherited = !record;
  if (is_inherited) record = read("inherited " + task);
  if (!record) return std::nullopt;
  const std::size_t space = record->find(' ');
  const fs::path directory = record->substr(space + 1);
  const std::optional<std::string> inode = inode_of(directory);
  if (!inode) return std::nullopt;
  return Origin{directory, *inode != record->substr(0, space), is_inherited};
}

void Records::note_applied(const std::string& run, const fs::path& directory) const {
  write(applied_key(run, directory), inode_of(directory).value_or(""));
}

bool Records::was_applied(const std::string& run, const fs::path& directory) const {
  const std::optional<std::string> record = read(applied_key(run, directory));
  return record && record == inode_of(directory);
}

}  // namespace trimus::cli::apply
