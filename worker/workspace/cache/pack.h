#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "shared/layer/layer.h"

namespace trimus::worker {

// Writes a git pack and its index. Nothing is compressed, since git's deflate would take several times as
// long as all the rest of a run's start. Throws std::system_error.
class PackWriter {
 public:
  enum class Type : std::uint8_t { commit = 1, tree = 2, blob = 3 };

  // It goes into `objects`/pack, and must be given exactly `count` objects, no two alike.
  PackWriter(const std::filesystem::path& objects, layer::Hash hash, std::size_t count);

  void add(Type type, const layer::ObjectId& id, std::string_view content);
  void add(Type type, const layer::ObjectId& id, std::uint64_t size,
           const std::function<void(const layer::Sink&)>& read);
  void finish();

 private:
  struct Object {
    layer::ObjectId id;
    std::uint64_t offset = 0;
    std::uint32_t checksum = 0;
  };

  void put(std::string_view bytes);
  void flush();

  const std::filesystem::path directory_;
  const layer::Hash hash_;
  const UniqueFd file_;
  layer::Digest digest_;
  std::string pending_;
  std::uint64_t size_ = 0;
  std::vector<Object> objects_;
};

// Appends the lowest `size` bytes of a number, highest first, as git's formats have them.
void append_number(std::string& bytes, std::uint64_t number, int size = 4);

// A new file that anyone may read, whatever the worker's umask.
UniqueFd create_readable_file(const std::filesystem::path& path);
void make_readable_directory(const std::filesystem::path& path);

}  // namespace trimus::worker
