#pragma once

#include <cstddef>
#include <vector>

#include "worker/workspace/results/content_source.h"

namespace trimus::worker {

struct FileList {
  ContentSource& content;
  layer::Tree files;  // In any order. An id may be unknown.
};

// A file that is gone, and the one that it may have become. Both are indexes.
struct Origin {
  std::size_t gone = 0;
  std::size_t made = 0;
  unsigned percent_alike = 0;
};

enum class Likeness {
  rename,  // Half of their content, as git has it.
  faint,   // A hundredth of it, or their names up to the first dot.
};

// Pairs files, the most alike first, and each at most once. Only their starts are read.
std::vector<Origin> find_origins(const FileList& gone, const FileList& made, Likeness least);

}  // namespace trimus::worker
