#include "coordinator/backup/sealed_stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>

#include "shared/os/io.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr std::uint64_t kPieceBytes = kMiB;

std::string purpose_of_piece(const std::string& label, std::uint64_t number) {
  return fmt::format("backup {} piece {}", label, number);
}

}  // namespace

std::string read_bytes(const UniqueFd& file, std::size_t count) {
  std::string bytes(count, '\0');
  std::size_t filled = 0;
  while (filled < count) {
    const std::size_t more = read_some(file.get(), std::span(bytes).subspan(filled)).value_or(0);
    if (more == 0) break;
    filled += more;
  }
  bytes.resize(filled);
  return bytes;
}

void write_to(const UniqueFd& file, std::string_view bytes, std::string_view what) {
  try {
    write_all(file.get(), bytes);
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), fmt::format("cannot write {}", what));
  }
}

void SealedWriter::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view fitting = bytes.substr(0, kPieceBytes - pending_.size());
    pending_ += fitting;
    bytes.remove_prefix(fitting.size());
    if (pending_.size() == kPieceBytes) flush();
  }
}

void SealedWriter::flush() {
  if (pending_.empty()) return;
  write_to(file_, key_.seal(pending_, purpose_of_piece(label_, pieces_++)), "the backup");
  pending_.clear();
}

std::string_view SealedReader::read(std::uint64_t most) {
  if (is_at_end()) refuse_("it holds less than it lists");
  if (position_ == piece_.size()) {
    const std::size_t size = std::min(kPieceBytes, sealed_left_) + key_.seal("", "").size();
    const std::string sealed = read_bytes(file_, size);
    if (sealed.size() < size) refuse_("it is cut short");
    auto piece = key_.unseal(sealed, purpose_of_piece(label_, pieces_++));
    if (!piece) refuse_(fmt::format("its piece {} was changed", pieces_));
    piece_ = std::move(piece).value();
    position_ = 0;
    sealed_left_ -= piece_.size();
  }
  const std::string_view bytes = std::string_view(piece_).substr(position_, most);
  position_ += bytes.size();
  return bytes;
}

}  // namespace trimus::coordinator
