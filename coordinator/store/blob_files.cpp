// Blobs as files.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>

#include "coordinator/store/blobs.h"
#include "shared/log/log.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"

namespace trimus::coordinator {
namespace {

// So that a fault of the disk is handled alike, whether it meets a row or a blob.
template <class Use>
auto with_store_errors(const Use& use) {
  try {
    return use();
  } catch (const std::system_error& error) {
    log::error("cannot use the store's files: {}", error.what());
    if (error.code() == std::errc::no_space_on_device || error.code().value() == EDQUOT)
      throw StoreFull(error.what());
    throw StoreError(error.what());
  }
}

UniqueFd open_if_present(const fs::path& path) {
  UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno != ENOENT) throw_errno("open", path.native());
  return file;
}

bool is_blob_id(std::string_view name) {
  return !name.empty() && name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

class BlobFiles final : public Blobs {
 public:
  explicit BlobFiles(fs::path directory) : directory_(std::move(directory)) {}

  // It writes over whatever a crash left beyond the bytes that the row counts.
  std::optional<std::uint64_t> append(const std::string& id, std::uint64_t offset,
                                      std::string_view bytes) override {
    with_store_errors([&] {
      const UniqueFd file = offset == 0 ? create(id) : open_file(path_of(id), O_WRONLY);
      const auto start = static_cast<off_t>(offset);
      checked(::lseek(file.get(), start, SEEK_SET), "seek in the blob", id);
      try {
        write_all(file.get(), bytes);
      } catch (const std::system_error&) {
        // On a full disk, the rows need that room.
        checked(::ftruncate(file.get(), start), "shorten the blob", id);
        throw;
      }
      // The disk works while the caller goes on. `sync` reports any failure.
      ::sync_file_range(file.get(), start, static_cast<off_t>(bytes.size()), SYNC_FILE_RANGE_WRITE);
    });
    return std::nullopt;
  }

  void sync(const std::string& id) override {
    with_store_errors(
        [&] { checked(::fdatasync(open_file(path_of(id), O_WRONLY).get()), "sync the blob", id); });
  }

  std::string read(const std::string& id, std::uint64_t offset, std::size_t most) override {
    return with_store_errors([&] {
      const UniqueFd file = open_if_present(path_of(id));
      if (!file) return std::string();
      std::string piece(most, '\0');
      const auto count =
          TEMP_FAILURE_RETRY(::pread(file.get(), piece.data(), most, static_cast<off_t>(offset)));
      piece.resize(static_cast<std::size_t>(checked(count, "read the blob", id)));
      return piece;
    });
  }

  // A removal that a crash undoes leaves a blob with no row, which retention looks for.
  Removal remove(const std::string& id) override {
    return with_store_errors([&] {
      if (!fs::exists(path_of(id))) return Removal::done;
      const UniqueFd lock = open_file(directory_, O_RDONLY | O_DIRECTORY);
      if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return Removal::postponed;
      fs::remove(path_of(id));
      return Removal::done;
    });
  }

  std::vector<std::string> list() override {
    return with_store_errors([&] {
      std::vector<std::string> ids;
      if (!fs::exists(directory_)) return ids;
      for (const fs::directory_entry& entry : fs::directory_iterator(directory_)) {
        if (std::string name = entry.path().filename(); is_blob_id(name)) ids.push_back(std::move(name));
      }
      return ids;
    });
  }

  std::optional<std::uint64_t> available_bytes() override {
    return with_store_errors([&] { return fs::space(directory_.parent_path()).available; });
  }

 private:
  // An id may come from a backup.
  fs::path path_of(const std::string& id) const {
    if (!is_blob_id(id)) throw StoreError(quote(id) + " is not the id of a file");
    return directory_ / id;
  }

  UniqueFd create(const std::string& id) {
    if (!has_directory_) {
      make_private_directory(directory_);
      sync_directory(directory_.parent_path());
      has_directory_ = true;
    }
    UniqueFd file = open_file(path_of(id), O_WRONLY | O_CREAT);
    sync_directory(directory_);
    return file;
  }

  const fs::path directory_;
  std::atomic<bool> has_directory_ = false;
};

}  // namespace

std::unique_ptr<Blobs> blobs_in_directory(fs::path directory) {
  return std::make_unique<BlobFiles>(std::move(directory));
}

BlobHold::BlobHold(const fs::path& directory) : lock_(open_if_present(directory)) {
  if (lock_) checked(TEMP_FAILURE_RETRY(::flock(lock_.get(), LOCK_SH)), "lock", directory.native());
}

}  // namespace trimus::coordinator
