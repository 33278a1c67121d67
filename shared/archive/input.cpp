#include "shared/archive/input.h"

#include "shared/text/units.h"

namespace trimus::archive {

Input::Input(std::initializer_list<int (*)(struct archive*)> formats) {
  if (!reader_) throw std::bad_alloc();
  for (const auto support : formats) {
    // A mere warning here means that the library would run an outside program.
    if (support(reader_.get()) != ARCHIVE_OK)
      throw std::runtime_error("this libarchive was built without a compression that Trimus needs: " +
                               damage());
  }
}

// No exception may pass through the library's frames.
la_ssize_t Input::pull(struct archive* /*reader*/, void* self, const void** bytes) {
  Input& input = *static_cast<Input*>(self);
  try {
    input.piece_ = input.source_();
  } catch (...) {
    input.source_failure_ = std::current_exception();
    return -1;
  }
  *bytes = input.piece_.data();
  return static_cast<la_ssize_t>(input.piece_.size());
}

bool Input::succeeded(bool result) const {
  if (source_failure_) std::rethrow_exception(source_failure_);
  return result;
}

bool Input::open(int file) { return library().read_open_fd(reader_.get(), file, 256 * kKiB) == ARCHIVE_OK; }

bool Input::open(Source source) {
  source_ = std::move(source);
  return succeeded(library().read_open(reader_.get(), this, nullptr, pull, nullptr) == ARCHIVE_OK);
}

std::optional<archive_entry*> Input::next() {
  archive_entry* entry = nullptr;
  const int result = library().read_next_header(reader_.get(), &entry);
  // It warns of a name that the locale cannot spell, and gives its bytes.
  if (succeeded(result == ARCHIVE_OK || result == ARCHIVE_WARN)) return entry;
  return result == ARCHIVE_EOF ? std::optional<archive_entry*>(nullptr) : std::nullopt;
}

std::optional<std::size_t> Input::read(std::span<char> buffer) {
  const la_ssize_t count = library().read_data(reader_.get(), buffer.data(), buffer.size());
  return succeeded(count >= 0) ? std::optional(static_cast<std::size_t>(count)) : std::nullopt;
}

std::uint64_t Input::expanded_bytes() const {
  return static_cast<std::uint64_t>(library().filter_bytes(reader_.get(), 0));
}

std::string Input::damage() const {
  const char* text = library().error_string(reader_.get());
  return text != nullptr ? text : "";
}

}  // namespace trimus::archive
