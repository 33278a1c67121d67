#pragma once

#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "shared/archive/library.h"

namespace trimus::archive {

// Gives a stream's next bytes, and nothing at its end.
using Source = std::function<std::string()>;

// libarchive's reader. A method gives false or nothing for damage, and passes on what the source throws.
class Input {
 public:
  // Takes the library's `read_support_` function of each format and filter that it should know.
  explicit Input(std::initializer_list<int (*)(struct archive*)> formats);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  bool open(int file);
  bool open(Source source);
  // Null at the end.
  std::optional<archive_entry*> next();
  // Of the current entry's content. Gives 0 at its end.
  std::optional<std::size_t> read(std::span<char> buffer);

  std::uint64_t expanded_bytes() const;
  std::string damage() const;

 private:
  static la_ssize_t pull(struct archive* reader, void* self, const void** bytes);
  bool succeeded(bool result) const;

  Source source_;
  std::string piece_;
  std::exception_ptr source_failure_;
  std::unique_ptr<struct archive, int (*)(struct archive*)> reader_{library().read_new(),
                                                                    library().read_free};
};

}  // namespace trimus::archive
