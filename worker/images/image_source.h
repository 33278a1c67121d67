#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "shared/os/environment.h"
#include "shared/tree/directory.h"
#include "worker/settings/sandbox_config.h"

namespace trimus::worker {

// A registry said neither yes nor no.
class RegistryIsAway : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct DownloadedImage {
  std::vector<std::filesystem::path> layers;  // Lowest first.
  Environment environment;
};

// One name of an image, at the registry, OCI directory or engine that its rule gives. All of it throws
// std::runtime_error or InvalidInput, with the cause.
class ImageSource {
 public:
  // Borrows `rule` and `worker`, the worker's environment.
  ImageSource(const ImageRule& rule, const std::string& name, const Environment& worker);

  bool is_remote() const { return rule_.source == ImageRule::Source::registry; }
  bool is_pinned() const { return !digest_.empty(); }

  // What the name stands for now, as sha256:HEX. The source is asked even if the name has a digest, since
  // knowing one gives no right to the image.
  std::string find_digest(const Checkpoint& checkpoint) const;
  // Fills the empty directory `scratch`. `on_size` is told often how much has arrived, and may throw.
  DownloadedImage download(const std::string& digest, const std::filesystem::path& scratch,
                           const std::function<void(std::uint64_t)>& on_size) const;

 private:
  std::string name_with_version() const;
  bool is_on_loopback() const;
  std::string digest_in_registry(const Checkpoint& checkpoint) const;
  Json entry_in_directory() const;

  const ImageRule& rule_;
  const Environment& worker_;
  std::string repository_;
  std::string tag_;
  std::string digest_;
};

// The 64 digits of sha256:HEX. Throws InvalidInput for anything else.
std::string hex_of_digest(std::string_view digest);

}  // namespace trimus::worker
