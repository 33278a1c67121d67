#include "shared/archive/input.h"

#include <algorithm>
#include <utility>

#include "shared/archive/marks.h"
#include "shared/os/io.h"
#include "shared/text/units.h"

namespace trimus::archive {
namespace {

constexpr std::size_t kPieceBytes = 64 * kKiB;
constexpr std::size_t kLongestMark = 6;

}  // namespace

Source in_pieces(std::function<std::optional<std::size_t>(std::span<char>)> read) {
  return [read = std::move(read)] {
    std::string piece(kPieceBytes, '\0');
    std::size_t size = 0;
    for (std::size_t count = 1; count > 0 && size < piece.size(); size += count)
      count = read(std::span(piece).subspan(size)).value_or(0);
    piece.resize(size);
    return piece;
  };
}

Source source_of(int file) { return in_pieces(std::bind_front(read_some, file)); }

Input::Input(const std::vector<int (*)(struct archive*)>& formats, std::vector<int> compressions)
    : compressions_(std::move(compressions)) {
  if (!reader_) throw std::bad_alloc();
  for (const auto support : formats) require_support(support(reader_.get()));
}

// A mere warning means that the library would run an outside program.
void Input::require_support(int result) const {
  if (result != ARCHIVE_OK)
    throw std::runtime_error("this libarchive was built without a compression that Trimus needs: " +
                             damage());
}

// No exception may pass through the library's frames.
la_ssize_t Input::pull(struct archive* /*reader*/, void* self, const void** bytes) {
  Input& input = *static_cast<Input*>(self);
  try {
    if (!input.piece_.empty()) input.previous_piece_.swap(input.piece_);
    input.piece_ = input.source_();
  } catch (...) {
    input.source_failure_ = std::current_exception();
    return -1;
  }
  input.pulled_ += input.piece_.size();
  *bytes = input.piece_.data();
  return static_cast<la_ssize_t>(input.piece_.size());
}

bool Input::succeeded(bool result) {
  if (source_failure_) std::rethrow_exception(source_failure_);
  is_damaged_ = is_damaged_ || !result;
  return result;
}

// Left to itself, the library takes off up to 25 compressions in one call. A kilobyte of nested empty streams
// would then keep it busy for years, and give its caller no byte to count.
bool Input::open(Source source) {
  std::string start = source();
  for (std::string more; start.size() < kLongestMark && !(more = source()).empty();) start += more;
  if (const int compression = compression_of(start); std::ranges::count(compressions_, compression) > 0)
    require_support(library().read_append_filter(reader_.get(), compression));
  source_ = [start = std::move(start), rest = std::move(source)]() mutable {
    return start.empty() ? rest() : std::exchange(start, {});
  };
  const int result = library().read_open(reader_.get(), this, nullptr, pull, nullptr);
  // The library takes a stream that fails before its first byte for an empty one.
  return succeeded(result == ARCHIVE_OK && damage().empty());
}

std::optional<archive_entry*> Input::next() {
  archive_entry* entry = nullptr;
  const int result = library().read_next_header(reader_.get(), &entry);
  // It warns of a name that the locale cannot spell, and gives its bytes.
  if (!succeeded(result == ARCHIVE_OK || result == ARCHIVE_WARN || result == ARCHIVE_EOF))
    return std::nullopt;
  return result == ARCHIVE_EOF ? nullptr : entry;
}

std::optional<std::size_t> Input::read(std::span<char> buffer) {
  const la_ssize_t count = library().read_data(reader_.get(), buffer.data(), buffer.size());
  return succeeded(count >= 0) ? std::optional(static_cast<std::size_t>(count)) : std::nullopt;
}

Source Input::content() { return in_pieces(std::bind_front(&Input::read, this)); }

bool Input::skip() { return succeeded(library().read_data_skip(reader_.get()) == ARCHIVE_OK); }

std::string_view Input::format() const { return library().format_name(reader_.get()); }

std::string Input::unread() const {
  const std::uint64_t count = pulled_ - static_cast<std::uint64_t>(library().filter_bytes(reader_.get(), -1));
  const std::string recent = previous_piece_ + piece_;
  return recent.substr(recent.size() - std::min<std::uint64_t>(count, recent.size()));
}

std::uint64_t Input::expanded_bytes() const {
  return static_cast<std::uint64_t>(library().filter_bytes(reader_.get(), 0));
}

std::string Input::damage() const {
  const char* text = library().error_string(reader_.get());
  return text != nullptr ? text : "";
}

}  // namespace trimus::archive
