#include "shared/archive/decompress.h"

#include <unistd.h>

#include <memory>
#include <string>

#include "shared/archive/library.h"
#include "shared/os/system_error.h"
#include "shared/text/units.h"

namespace trimus::archive {

bool is_compressed(std::string_view start) {
  return start.starts_with("PK\x03\x04") || start.starts_with("\x1F\x8B\x08") ||
         start.starts_with("\x28\xB5\x2F\xFD");
}

void read_decompressed(int in, const std::function<bool(std::string_view)>& take) {
  const Library& archive = library();
  const std::unique_ptr<struct archive, int (*)(struct archive*)> reader(archive.read_new(),
                                                                         archive.read_free);
  if (!reader) throw std::bad_alloc();
  // A mere warning here means that the library would run an outside program.
  if (archive.read_support_filter_gzip(reader.get()) != ARCHIVE_OK ||
      archive.read_support_filter_zstd(reader.get()) != ARCHIVE_OK ||
      archive.read_support_format_zip_streamable(reader.get()) != ARCHIVE_OK ||
      archive.read_support_format_raw(reader.get()) != ARCHIVE_OK) {
    throw std::runtime_error("this libarchive was built without gzip, zstd or zip");
  }
  checked(::lseek(in, 0, SEEK_SET), "rewind a compressed file");
  std::string buffer(64 * kKiB, '\0');
  if (archive.read_open_fd(reader.get(), in, buffer.size()) != ARCHIVE_OK) return;

  std::uint64_t expanded = 0;
  // A warning is of a name that the locale cannot spell.
  for (archive_entry* entry = nullptr;;) {
    const int result = archive.read_next_header(reader.get(), &entry);
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN) return;
    for (la_ssize_t count = 0; (count = archive.read_data(reader.get(), buffer.data(), buffer.size())) > 0;) {
      expanded += static_cast<std::uint64_t>(count);
      if (!take({buffer.data(), static_cast<std::size_t>(count)}) || expanded > kGiB) return;
    }
  }
}

}  // namespace trimus::archive
