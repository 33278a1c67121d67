#include "shared/archive/reader.h"

#include <climits>
#include <exception>

#include "shared/archive/library.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::archive {
namespace {

// Headers compress as well as content does, so they need bounds of their own.
constexpr std::uint64_t kHeaderBytesPerEntry = 16 * kKiB;
constexpr std::uint64_t kSpareHeaderBytes = kMiB;
constexpr std::uint64_t kMaxNameBytes = 256 * kMiB;

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

Reader::Header checked_header(archive_entry* entry) {
  const std::string written = text_or_empty(library().entry_pathname(entry));
  if (const auto objection = objection_to(written)) refuse_entry(written, *objection);
  if (library().entry_hardlink(entry) != nullptr)
    refuse_entry(written, "is a hard link; have tar store copies, with --hard-dereference");

  Reader::Header header;
  header.names = components_of(written);
  header.path = join(header.names, "/");
  header.size = static_cast<std::uint64_t>(library().entry_size(entry));
  header.executable = (library().entry_perm(entry) & S_IXUSR) != 0;
  header.mtime = library().entry_mtime(entry);
  switch (library().entry_filetype(entry)) {
    case S_IFREG:
      break;
    case S_IFDIR:
      header.type = Entry::Type::directory;
      break;
    case S_IFLNK:
      header.type = Entry::Type::link;
      header.link_target = text_or_empty(library().entry_symlink(entry));
      if (header.link_target.empty() || header.link_target.size() >= PATH_MAX)
        refuse_entry(written, "is a link with no usable target");
      break;
    default:
      refuse_entry(written, "is a device, pipe or socket");
  }
  if (header.names.empty() && header.type != Entry::Type::directory) refuse_entry(written, "has no name");
  return header;
}

}  // namespace

struct Reader::Handle {
  // No exception may pass through the library's frames.
  static la_ssize_t pull(struct archive* /*reader*/, void* self, const void** bytes) {
    Handle& handle = *static_cast<Handle*>(self);
    try {
      handle.piece = handle.source();
    } catch (...) {
      handle.source_failure = std::current_exception();
      return -1;
    }
    *bytes = handle.piece.data();
    return static_cast<la_ssize_t>(handle.piece.size());
  }

  Source source;
  std::string piece;
  std::exception_ptr source_failure;
  std::unique_ptr<struct archive, int (*)(struct archive*)> reader{library().read_new(), library().read_free};
};

void refuse_entry(std::string_view path, std::string_view why) {
  throw InvalidInput("the archive's entry " + quote(path) + " " + std::string(why));
}

Reader::Reader(const Limits& limits) : limits_(limits), handle_(std::make_unique<Handle>()) {
  struct archive* reader = handle_->reader.get();
  if (reader == nullptr) throw std::bad_alloc();
  // A mere warning here means that the library would run an outside program.
  if (library().read_support_format_tar(reader) != ARCHIVE_OK ||
      library().read_support_filter_gzip(reader) != ARCHIVE_OK ||
      library().read_support_filter_zstd(reader) != ARCHIVE_OK) {
    throw std::runtime_error("this libarchive was built without gzip or zstd");
  }
}

Reader::Reader(int in, const Limits& limits) : Reader(limits) {
  if (library().read_open_fd(handle_->reader.get(), in, 256 * kKiB) != ARCHIVE_OK) throw_damage();
}

Reader::Reader(Source source, const Limits& limits) : Reader(limits) {
  handle_->source = std::move(source);
  if (library().read_open(handle_->reader.get(), handle_.get(), nullptr, Handle::pull, nullptr) != ARCHIVE_OK)
    throw_damage();
}

Reader::~Reader() = default;

void Reader::throw_damage() const {
  if (handle_->source_failure) std::rethrow_exception(handle_->source_failure);
  throw InvalidInput("the archive is damaged, or is not a tar file, plain or under gzip or zstd: " +
                     printable(text_or_empty(library().error_string(handle_->reader.get()))));
}

std::optional<Reader::Header> Reader::next() {
  for (;;) {
    archive_entry* entry = nullptr;
    const int result = library().read_next_header(handle_->reader.get(), &entry);
    if (result == ARCHIVE_EOF) return std::nullopt;
    // It warns of a name that the locale cannot spell, and gives its bytes.
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN) throw_damage();

    Header header = checked_header(entry);
    const auto expanded = static_cast<std::uint64_t>(library().filter_bytes(handle_->reader.get(), 0));
    name_bytes_ += header.path.size() + header.link_target.size();
    if (expanded > totals_.bytes + totals_.entries * kHeaderBytesPerEntry + kSpareHeaderBytes ||
        name_bytes_ > kMaxNameBytes) {
      throw TooLarge("the archive's headers are larger than any real tree's");
    }
    count_entry(totals_, header.size, limits_);
    if (!header.names.empty()) return header;
  }
}

std::size_t Reader::read(std::span<char> buffer) {
  const la_ssize_t count = library().read_data(handle_->reader.get(), buffer.data(), buffer.size());
  if (count < 0) throw_damage();
  return static_cast<std::size_t>(count);
}

std::vector<Entry> list(int in, const Limits& limits) {
  Reader reader(in, limits);
  std::vector<Entry> entries;
  while (const auto header = reader.next()) entries.push_back(static_cast<const Entry&>(*header));
  return entries;
}

}  // namespace trimus::archive
