#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shared/tree/directory.h"

// The files of an image. They are hostile, but lie in a directory that only the worker changes. So a path is
// resolved here, name by name and as a run would see it, and the kernel is never given one with a link in it.
namespace trimus::worker {

// Where the directory `path` leads if `root` is taken for `/`, as an absolute path with no link in it.
// Nothing if that is no directory. With `make`, a missing directory is made, and `make` is told first.
std::optional<std::filesystem::path> resolve_directory(const std::filesystem::path& root,
                                                       const std::filesystem::path& path,
                                                       const std::function<void()>& make = {});

// The host's name for a path that has been resolved.
std::filesystem::path on_host(const std::filesystem::path& root, const std::filesystem::path& resolved);

// Removes whatever is there. A link is not followed.
void remove_entry(const std::filesystem::path& path);

// Makes `root` from these tar files, lowest first. All belongs to the caller, with the mode 0644 or 0755, and
// devices, pipes and sockets are left out. Throws archive::TooLarge past `max_size`, InvalidInput for a layer
// that is damaged or leads outside, and std::system_error.
void unpack_layers(const std::vector<std::filesystem::path>& layers, const std::filesystem::path& root,
                   std::uint64_t max_size, const Checkpoint& checkpoint);

}  // namespace trimus::worker
