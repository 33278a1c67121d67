#include "shared/archive/reader.h"

#include <climits>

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

void refuse_entry(std::string_view path, std::string_view why) {
  throw InvalidInput("the archive's entry " + quote(path) + " " + std::string(why));
}

Reader::Reader(Source source, const Limits& limits) : limits_(limits) {
  if (!input_.open(std::move(source))) throw_damage();
}

void Reader::throw_damage() const {
  throw InvalidInput("the archive is damaged, or is not a tar file, plain or under gzip or zstd: " +
                     printable(input_.damage()));
}

std::optional<Reader::Header> Reader::next() {
  for (;;) {
    const std::optional<archive_entry*> entry = input_.next();
    if (!entry) throw_damage();
    if (*entry == nullptr) return std::nullopt;

    Header header = checked_header(*entry);
    name_bytes_ += header.path.size() + header.link_target.size();
    if (input_.expanded_bytes() >
            totals_.bytes + totals_.entries * kHeaderBytesPerEntry + kSpareHeaderBytes ||
        name_bytes_ > kMaxNameBytes) {
      throw TooLarge("the archive's headers are larger than any real tree's");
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

std::vector<Entry> list(int in, const Limits& limits) {
  Reader reader(in, limits);
  std::vector<Entry> entries;
  while (const auto header = reader.next()) entries.push_back(static_cast<const Entry&>(*header));
  return entries;
}

}  // namespace trimus::archive
