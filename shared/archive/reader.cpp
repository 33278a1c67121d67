#include "shared/archive/reader.h"

#include <unistd.h>

#include <climits>

#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::archive {
namespace {

// Headers compress as well as content does, so they need bounds of their own.
constexpr std::uint64_t kHeaderBytesPerEntry = 16 * kKiB;
constexpr std::uint64_t kSpareHeaderBytes = kMiB;
constexpr std::uint64_t kMaxNameBytes = 256 * kMiB;

[[noreturn]] void refuse_headers() {
  throw TooLarge("the archive's headers are larger than any real tree's");
}

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

Components checked_names(const std::string& written, Reader::Kind kind) {
  const auto objection =
      kind == Reader::Kind::workspace ? objection_to(written) : objection_to_names(written);
  if (objection) refuse_entry(written, *objection);
  return components_of(written);
}

Reader::Header checked_header(archive_entry* entry, Reader::Kind kind) {
  const std::string written = text_or_empty(library().entry_pathname(entry));
  Reader::Header header;
  header.names = checked_names(written, kind);
  header.path = join(header.names, "/");
  header.size = static_cast<std::uint64_t>(library().entry_size(entry));
  header.executable = (library().entry_perm(entry) & S_IXUSR) != 0;
  header.mtime = library().entry_mtime(entry);
  if (const char* other = library().entry_hardlink(entry)) {
    if (kind == Reader::Kind::workspace)
      refuse_entry(written, "is a hard link; have tar store copies, with --hard-dereference");
    header.hard_link_to = checked_names(other, kind);
    if (header.names.empty() || header.hard_link_to.empty())
      refuse_entry(written, "is a hard link with no name");
    return header;
  }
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
      if (kind == Reader::Kind::workspace) refuse_entry(written, "is a device, pipe or socket");
      header.is_special = true;
  }
  if (header.names.empty() && header.type != Entry::Type::directory) refuse_entry(written, "has no name");
  return header;
}

}  // namespace

void refuse_entry(std::string_view path, std::string_view why) {
  throw InvalidInput("the archive's entry " + quote(path) + " " + std::string(why));
}

Reader::Reader(Source source, const Limits& limits, Kind kind) : limits_(limits), kind_(kind) {
  if (!compressed_.open(std::move(source)) || compressed_.next().value_or(nullptr) == nullptr) throw_damage();
  const auto expanded = [this, content = compressed_.content()] {
    std::string piece = content();
    if (compressed_.is_damaged()) throw_damage();
    if (header_bytes_) *header_bytes_ += piece.size();
    if (header_bytes_ > kSpareHeaderBytes) refuse_headers();
    return piece;
  };
  if (!input_.open(expanded)) throw_damage();
  header_bytes_.reset();
}

void Reader::throw_damage() const {
  throw InvalidInput("the archive is damaged, or is not a tar file, plain or under gzip or zstd: " +
                     printable(compressed_.damage() + input_.damage()));
}

std::optional<Reader::Header> Reader::next() {
  for (;;) {
    if (totals_.entries > 0 && !input_.skip()) throw_damage();
    header_bytes_ = 0;
    const std::optional<archive_entry*> entry = input_.next();
    header_bytes_.reset();
    if (!entry) throw_damage();
    if (*entry == nullptr) return std::nullopt;

    Header header = checked_header(*entry, kind_);
    name_bytes_ += header.path.size() + header.link_target.size();
    if (input_.expanded_bytes() >
            totals_.bytes + totals_.entries * kHeaderBytesPerEntry + kSpareHeaderBytes ||
        name_bytes_ > kMaxNameBytes) {
      refuse_headers();
    }
    count_entry(totals_, header.size, limits_);
    if (!header.names.empty()) return header;
  }
}

std::size_t Reader::read(std::span<char> buffer) {
  if (const auto count = input_.read(buffer)) return *count;
  throw_damage();
}

std::string Reader::read_content(const Header& header) {
  std::string content(header.size, '\0');
  for (std::span rest(content); !rest.empty();) {
    const std::size_t count = read(rest);
    if (count == 0) refuse_entry(header.path, "is smaller than it says");
    rest = rest.subspan(count);
  }
  return content;
}

void Reader::copy_content(const Header& header, int file,
                          const std::function<void(std::size_t)>& on_written) {
  buffer_.resize(256 * kKiB);
  std::uint64_t left = header.size;
  while (const std::size_t count = read(buffer_)) {
    if (count > left) refuse_entry(header.path, "is larger than it says");
    write_all(file, {buffer_.data(), count});
    left -= count;
    on_written(count);
  }
  // A sparse file may end in a hole.
  if (left == 0) return;
  const std::string shown = quote(header.path);
  checked(::ftruncate(file, static_cast<off_t>(header.size)), "extend", shown);
}

std::vector<Entry> list(int in, const Limits& limits) {
  Reader reader(in, limits);
  std::vector<Entry> entries;
  while (const auto header = reader.next()) entries.push_back(static_cast<const Entry&>(*header));
  return entries;
}

}  // namespace trimus::archive
