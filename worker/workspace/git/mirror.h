#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "worker/workspace/cache/source.h"
#include "worker/workspace/git/remote.h"

// A mirror is a cache item with the objects of one repository. It has no refs: each task asks the server for
// those, with its own credential, and only the objects that the mirror lacks are fetched. Nothing is ever
// taken out of it, so runs can read it while another task adds to it. Each depth has its own.
namespace trimus::worker {

// What a clone would have, but for `index`, which is left empty. The mirror is the one item of `objects`.
// `ref` is as --ref takes it, or "HEAD". Throws Oversize if the mirror would pass `max_size`.
History clone_from_mirror(const GitContext& context, const Remote& remote, const std::string& ref,
                          std::optional<int> depth, std::uint64_t max_size);

// The commits whose parents a mirror lacks, as git's file `shallow` lists them.
std::string shallow_commits_of(const Cache::Item& mirror);

// A value or a section's name for a git settings file, in quotes. Throws InvalidInput for a control
// character.
std::string quote_setting(std::string_view text);

// A small file of the worker's in a mirror, or nothing. Write one only during the item's turn.
std::string read_note(const Cache::Item& mirror, const std::string& name);
void write_note(const Cache::Item& mirror, const std::string& name, std::string_view text);

}  // namespace trimus::worker
