#pragma once

#include <functional>
#include <string>

#include "coordinator/store/encryption_key.h"
#include "shared/os/unique_fd.h"

// Bytes as sealed pieces in a file. Each piece but the last holds 1 MiB, and is sealed to the file's own
// label and to its number. So without the key nothing can be read, changed, moved or left out.
namespace trimus::coordinator {

// Fewer only at the end of the file.
std::string read_bytes(const UniqueFd& file, std::size_t count);
// Its error names `what`.
void write_to(const UniqueFd& file, std::string_view bytes, std::string_view what);

// Both borrow the file and the key.
class SealedWriter {
 public:
  SealedWriter(const UniqueFd& file, const EncryptionKey& key, std::string label)
      : file_(file), key_(key), label_(std::move(label)) {}

  void write(std::string_view bytes);
  // Writes the last piece.
  void flush();

 private:
  const UniqueFd& file_;
  const EncryptionKey& key_;
  const std::string label_;
  std::uint64_t pieces_ = 0;
  std::string pending_;
};

class SealedReader {
 public:
  // It says what is wrong with the file, and must throw.
  using Refuse = std::function<void(std::string_view)>;

  SealedReader(const UniqueFd& file, const EncryptionKey& key, std::string label, std::uint64_t size,
               Refuse refuse)
      : file_(file), key_(key), label_(std::move(label)), sealed_left_(size), refuse_(std::move(refuse)) {}

  // At least one byte and at most `most`, which last until the next call.
  std::string_view read(std::uint64_t most);
  bool is_at_end() const { return sealed_left_ == 0 && position_ == piece_.size(); }

 private:
  const UniqueFd& file_;
  const EncryptionKey& key_;
  const std::string label_;
  std::uint64_t sealed_left_;
  const Refuse refuse_;
  std::uint64_t pieces_ = 0;
  std::string piece_;
  std::size_t position_ = 0;
};

}  // namespace trimus::coordinator
