#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "shared/crypto/sha256.h"

namespace trimus::coordinator {

// What is worked out from a file's bytes as they arrive.
class FileDigest {
 public:
  explicit FileDigest(bool is_patch) : is_patch_(is_patch) {}

  void add(std::string_view bytes);
  std::uint64_t length() const { return length_; }
  std::uint64_t files_changed() const { return files_changed_; }
  // Call it once.
  std::string finish_sha256() { return hash_.finish_hex(); }

 private:
  bool is_patch_;
  Sha256 hash_;
  std::uint64_t length_ = 0;
  std::uint64_t files_changed_ = 0;
  std::string tail_ = "\n";  // Of a patch: too short to hold a whole header.
};

// Keeps the digests of the files that are arriving, from one part to the next, so that no file has to be read
// again. It forgets some if there are too many. Any thread may call it.
class RunningDigests {
 public:
  struct Entry {
    std::mutex mutex;  // Also held while appending to the file.
    std::optional<FileDigest> digest;
  };

  // The same one for all who hold it at once.
  std::shared_ptr<Entry> of(const std::string& file_id);

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
};

}  // namespace trimus::coordinator
