#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "worker/workspace/cache/checkout.h"
#include "worker/workspace/cache/source.h"

// The `.git` that a run finds. The worker writes it without git, since git would read every file again.
namespace trimus::worker {

struct GitDirectory {
  std::filesystem::path files;
  const Checkout& checkout;  // Of `files`. Its stamps make the index fresh.
  layer::Hash hash = layer::Hash::sha1;
  std::vector<std::filesystem::path> alternates;  // The directories of objects, as the run sees them.
  std::string ignore_rules;
  std::optional<Account> owner;
  std::optional<std::uint32_t> mapped_id;  // What the run sees in place of the owner's ids.
};

// With one commit, which holds `tree`. The same tree gives the same commit, which it returns.
layer::ObjectId write_git_directory(const GitDirectory& place, const layer::Tree& tree);
void write_git_directory(const GitDirectory& place, const History& history);

}  // namespace trimus::worker
