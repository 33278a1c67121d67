#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shared/layer/manifest.h"

// The bytes of a layer's index. A number is unsigned LEB128, and a text or list starts with its length.
namespace trimus::layer {

class Encoder {
 public:
  void number(std::uint64_t value);
  void text(std::string_view bytes);
  void id(const ObjectId& id) { text(id.raw()); }
  void version(const Version& version);
  void tree(const Tree& tree);
  void manifest(const Manifest& manifest);

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// Throws InvalidInput for what Encoder would not have written, or for a path that no layer may hold.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number(std::uint64_t most = UINT64_MAX);
  std::string_view text();
  ObjectId id();
  Version version();
  Tree tree();
  Manifest manifest();

 private:
  // Of a list. All lists together are bounded, since an item takes far more memory than its bytes.
  std::size_t count();

  std::string_view rest_;
  std::uint64_t items_left_ = 4'000'000;
  Hash hash_ = Hash::sha1;
};

[[noreturn]] void throw_damaged(std::string_view why);

}  // namespace trimus::layer
