#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "shared/base/invalid_input.h"

// Compressed tar archives of trees that cannot be trusted. They hold files, directories and symbolic links,
// with their mtimes and whether they are executable. Names are bytes. Failures of the disk are
// std::system_error. The target is trimus_archive.
namespace trimus::archive {

struct Limits {
  std::uint64_t bytes = 0;  // Of the files' content, uncompressed.
  std::uint64_t entries = 1'000'000;
};

// One of the Limits was passed. The caller knows the setting's name.
class TooLarge : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

struct Totals {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
};

// Called often, with the bytes of content so far. It may throw to give up.
using Progress = std::function<void(std::uint64_t bytes)>;

enum class Compression { gzip, zstd };

struct PackOptions {
  Limits limits;
  Compression compression = Compression::gzip;
  Progress progress;
};

struct Packed : Totals {
  std::vector<std::string> skipped;  // Special or unreadable, in `.git`, gone, or beyond a link.
};

// Writes `paths`, which are relative to `root`, to the descriptor `out`. A directory brings nothing that is
// not listed. No link beneath `root` is followed, and only regular files are opened. The same tree gives the
// same bytes.
Packed pack(const std::filesystem::path& root, std::vector<std::string> paths, int out,
            const PackOptions& options);

struct Selection {
  std::filesystem::path root;
  std::vector<std::string> paths;
};

// The same for paths from several roots, which the caller keeps from clashing.
Packed pack(std::vector<Selection> selections, int out, const PackOptions& options);

struct UnpackOptions {
  Limits limits;
  Progress progress;
  // Other names for entries at the archive's top. A directory takes its content along.
  std::map<std::string, std::string> renamed;
  // If set, it is told the path of each file or link that was there and has been removed.
  std::function<void(const std::string& path)> on_replace;
};

// Extracts, from the descriptor's position, into the existing directory `target`. Everything belongs to the
// caller, with mode 0644 or 0755 less the umask. A file or link that is there is replaced, never written
// through. Throws InvalidInput, leaving what it has extracted so far, for a damaged archive and for an entry
// that is absolute, holds `..` or `.git`, lies beyond a link, or is a hard link or special file.
Totals unpack(int in, const std::filesystem::path& target, const UnpackOptions& options);

struct Entry {
  enum class Type { file, directory, link };
  std::string path;
  Type type = Type::file;
  std::uint64_t size = 0;
  std::string link_target;
};

// Refuses what unpack would refuse in an empty directory, but for an entry beyond a link.
std::vector<Entry> list(int in, const Limits& limits);

}  // namespace trimus::archive
