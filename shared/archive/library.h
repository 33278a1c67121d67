#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <lzma.h>

namespace trimus::archive {

// libarchive's functions, without their prefix. It is loaded on first use, and not linked, because it brings
// libxml2 and ICU along: a third of the client's start, for something that most commands never need.
class Library {
 private:
  template <class Function>
  static Function find(const char* name) {
    return reinterpret_cast<Function>(address_of(name));
  }
  static void* address_of(const char* name);

 public:
// NOLINTBEGIN(bugprone-macro-parentheses): NAME is being declared.
#define TRIMUS_ARCHIVE_FUNCTION(NAME) \
  const decltype(&::archive_##NAME) NAME { find<decltype(&::archive_##NAME)>("archive_" #NAME) }
  // NOLINTEND(bugprone-macro-parentheses)
  TRIMUS_ARCHIVE_FUNCTION(entry_copy_pathname);
  TRIMUS_ARCHIVE_FUNCTION(entry_copy_symlink);
  TRIMUS_ARCHIVE_FUNCTION(entry_filetype);
  TRIMUS_ARCHIVE_FUNCTION(entry_free);
  TRIMUS_ARCHIVE_FUNCTION(entry_hardlink);
  TRIMUS_ARCHIVE_FUNCTION(entry_mtime);
  TRIMUS_ARCHIVE_FUNCTION(entry_new);
  TRIMUS_ARCHIVE_FUNCTION(entry_nlink);
  TRIMUS_ARCHIVE_FUNCTION(entry_pathname);
  TRIMUS_ARCHIVE_FUNCTION(entry_perm);
  TRIMUS_ARCHIVE_FUNCTION(entry_set_mode);
  TRIMUS_ARCHIVE_FUNCTION(entry_set_mtime);
  TRIMUS_ARCHIVE_FUNCTION(entry_set_pathname);
  TRIMUS_ARCHIVE_FUNCTION(entry_set_size);
  TRIMUS_ARCHIVE_FUNCTION(entry_size);
  TRIMUS_ARCHIVE_FUNCTION(entry_symlink);
  TRIMUS_ARCHIVE_FUNCTION(error_string);
  TRIMUS_ARCHIVE_FUNCTION(filter_bytes);
  TRIMUS_ARCHIVE_FUNCTION(format_name);
  TRIMUS_ARCHIVE_FUNCTION(read_append_filter);
  TRIMUS_ARCHIVE_FUNCTION(read_data);
  TRIMUS_ARCHIVE_FUNCTION(read_data_skip);
  TRIMUS_ARCHIVE_FUNCTION(read_free);
  TRIMUS_ARCHIVE_FUNCTION(read_new);
  TRIMUS_ARCHIVE_FUNCTION(read_next_header);
  TRIMUS_ARCHIVE_FUNCTION(read_open);
  TRIMUS_ARCHIVE_FUNCTION(read_support_format_ar);
  TRIMUS_ARCHIVE_FUNCTION(read_support_format_cpio);
  TRIMUS_ARCHIVE_FUNCTION(read_support_format_empty);
  TRIMUS_ARCHIVE_FUNCTION(read_support_format_raw);
  TRIMUS_ARCHIVE_FUNCTION(read_support_format_tar);
  TRIMUS_ARCHIVE_FUNCTION(read_support_format_zip_streamable);
  TRIMUS_ARCHIVE_FUNCTION(set_error);
  TRIMUS_ARCHIVE_FUNCTION(write_add_filter_gzip);
  TRIMUS_ARCHIVE_FUNCTION(write_add_filter_zstd);
  TRIMUS_ARCHIVE_FUNCTION(write_close);
  TRIMUS_ARCHIVE_FUNCTION(write_data);
  TRIMUS_ARCHIVE_FUNCTION(write_fail);
  TRIMUS_ARCHIVE_FUNCTION(write_free);
  TRIMUS_ARCHIVE_FUNCTION(write_header);
  TRIMUS_ARCHIVE_FUNCTION(write_new);
  TRIMUS_ARCHIVE_FUNCTION(write_open);
  TRIMUS_ARCHIVE_FUNCTION(write_open_memory);
  TRIMUS_ARCHIVE_FUNCTION(write_set_bytes_in_last_block);
  TRIMUS_ARCHIVE_FUNCTION(write_set_format_gnutar);
  TRIMUS_ARCHIVE_FUNCTION(write_set_format_ustar);
  TRIMUS_ARCHIVE_FUNCTION(write_set_options);
#undef TRIMUS_ARCHIVE_FUNCTION
  const decltype(&::archive_errno) error_number = find<decltype(&::archive_errno)>("archive_errno");
  // From liblzma, which it brings along too.
  const decltype(&::lzma_auto_decoder) lzma_auto_decoder =
      find<decltype(&::lzma_auto_decoder)>("lzma_auto_decoder");
  const decltype(&::lzma_code) lzma_code = find<decltype(&::lzma_code)>("lzma_code");
  const decltype(&::lzma_end) lzma_end = find<decltype(&::lzma_end)>("lzma_end");
};

// Throws std::runtime_error if it is not installed.
const Library& library();

}  // namespace trimus::archive
