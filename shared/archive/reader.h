#pragma once

#include <ctime>
#include <span>

#include "shared/archive/input.h"
#include "shared/archive/paths.h"

namespace trimus::archive {

// The entries of an untrusted archive, each checked and counted before it is handed on. Throws InvalidInput.
class Reader {
 public:
  // An image's layer may also hold `.git`, hard links and special files, and its paths may start with a
  // slash.
  enum class Kind { workspace, image_layer };

  struct Header : Entry {
    Components names;  // Never empty.
    bool executable = false;
    std::time_t mtime = 0;
    // Only in an image's layer, and then `type` means nothing.
    Components hard_link_to;
    bool is_special = false;
  };

  Reader(int in, const Limits& limits) : Reader(source_of(in), limits) {}
  // What the source throws reaches the reader's caller.
  Reader(Source source, const Limits& limits, Kind kind = Kind::workspace);

  std::optional<Header> next();
  // Of the current entry's content. Gives 0 at its end.
  std::size_t read(std::span<char> buffer);
  // In place of that: all of it.
  std::string read_content(const Header& header);
  // Or all of it into a new file. `on_written` is told the size of each piece.
  void copy_content(const Header& header, int file, const std::function<void(std::size_t)>& on_written);

  // Counts a directory that the archive only implies.
  void count_directory() { count_entry(totals_, 0, limits_); }
  const Totals& totals() const { return totals_; }

 private:
  [[noreturn]] void throw_damage() const;

  const Limits limits_;
  const Kind kind_;
  Totals totals_;
  std::uint64_t name_bytes_ = 0;
  std::vector<char> buffer_;
  // The library would gather a header of any size, so it gets the tar file from us, who count.
  std::optional<std::uint64_t> header_bytes_ = 0;  // Set while a header is read.
  Input compressed_{{library().read_support_format_raw}, {ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD}};
  Input input_{{library().read_support_format_tar}};
};

[[noreturn]] void refuse_entry(std::string_view path, std::string_view why);

}  // namespace trimus::archive
