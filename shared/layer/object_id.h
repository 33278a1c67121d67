#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

// Content is named as git names it. So one hash serves the comparison of trees, the repository that a run
// finds, and the patch.
namespace trimus::layer {

enum class Hash : std::uint8_t { sha1, sha256 };

class ObjectId {
 public:
  ObjectId() = default;  // Of no content.
  // Both throw InvalidInput unless it has the length of one of the hashes.
  static ObjectId from_raw(std::string_view bytes);
  static ObjectId from_hex(std::string_view text);

  bool empty() const { return size_ == 0; }
  Hash hash() const { return size_ == 32 ? Hash::sha256 : Hash::sha1; }
  std::string_view raw() const { return {bytes_.data(), size_}; }
  std::string hex() const;

  bool operator==(const ObjectId&) const = default;
  auto operator<=>(const ObjectId& other) const { return raw() <=> other.raw(); }

 private:
  std::array<char, 32> bytes_{};
  std::uint8_t size_ = 0;
};

// The hash of bytes that come in pieces.
class Digest {
 public:
  explicit Digest(Hash hash);
  // That of a git object, whose `size` bytes follow.
  Digest(Hash hash, std::string_view type, std::uint64_t size);

  void add(std::string_view bytes);
  // Call it once.
  ObjectId finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

ObjectId id_of(Hash hash, std::string_view content, std::string_view type = "blob");

}  // namespace trimus::layer

template <>
struct std::hash<trimus::layer::ObjectId> {
  std::size_t operator()(const trimus::layer::ObjectId& id) const {
    return std::hash<std::string_view>()(id.raw());
  }
};
