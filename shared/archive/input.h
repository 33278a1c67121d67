#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shared/archive/library.h"

namespace trimus::archive {

// Gives a stream's next bytes, and nothing at its end.
using Source = std::function<std::string()>;
// Its pieces are of one size but for the last, so the first shows the file's format.
Source source_of(int file);
Source in_pieces(std::function<std::optional<std::size_t>(std::span<char>)> read);

// libarchive's reader. A method gives false or nothing for damage, and passes on what the source throws.
class Input {
 public:
  // Takes the library's `read_support_format_` function of each format that it should know, and the
  // compressions of which it may take off one.
  explicit Input(const std::vector<int (*)(struct archive*)>& formats, std::vector<int> compressions = {});
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  bool open(Source source);
  // Null at the end.
  std::optional<archive_entry*> next();
  // Of the current entry's content. Gives 0 at its end.
  std::optional<std::size_t> read(std::span<char> buffer);
  // The same in pieces like those of source_of(). Damage ends it.
  Source content();
  // Passes over the rest of it.
  bool skip();

  // The library's words for the current entry's format, such as "ZIP 2.0 (deflation)".
  std::string_view format() const;
  // What the source's last two pieces hold beyond the place that the library has reached.
  std::string unread() const;
  // Whether any method has met damage.
  bool is_damaged() const { return is_damaged_; }
  std::uint64_t expanded_bytes() const;
  std::string damage() const;

 private:
  static la_ssize_t pull(struct archive* reader, void* self, const void** bytes);
  bool succeeded(bool result);
  void require_support(int result) const;

  const std::vector<int> compressions_;
  Source source_;
  std::string previous_piece_;
  std::string piece_;
  std::uint64_t pulled_ = 0;
  bool is_damaged_ = false;
  std::exception_ptr source_failure_;
  std::unique_ptr<struct archive, int (*)(struct archive*)> reader_{library().read_new(),
                                                                    library().read_free};
};

}  // namespace trimus::archive
