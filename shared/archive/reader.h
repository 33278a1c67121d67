#pragma once

#include <ctime>
#include <span>

#include "shared/archive/input.h"
#include "shared/archive/paths.h"

namespace trimus::archive {

// The entries of an untrusted archive, each checked and counted before it is handed on. Throws InvalidInput.
class Reader {
 public:
  struct Header : Entry {
    Components names;  // Never empty.
    bool executable = false;
    std::time_t mtime = 0;
  };

  Reader(int in, const Limits& limits) : Reader(source_of(in), limits) {}
  // What the source throws reaches the reader's caller.
  Reader(Source source, const Limits& limits);

  std::optional<Header> next();
  // Of the current entry's content. Gives 0 at its end.
  std::size_t read(std::span<char> buffer);
  // In place of that: all of it.
  std::string read_content(const Header& header);

  // Counts a directory that the archive only implies.
  void count_directory() { count_entry(totals_, 0, limits_); }
  const Totals& totals() const { return totals_; }

 private:
  [[noreturn]] void throw_damage() const;

  const Limits limits_;
  Totals totals_;
  std::uint64_t name_bytes_ = 0;
  Input input_{{library().read_support_format_tar}, {ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD}};
};

[[noreturn]] void refuse_entry(std::string_view path, std::string_view why);

}  // namespace trimus::archive
