#pragma once

#include <string>
#include <string_view>

#include "shared/json/field.h"

namespace trimus {

inline constexpr const char* kNoNetwork = "none";
// To a task this is always the network behind the allowlist, whatever a worker has named its own.
inline constexpr const char* kEgressNetwork = "trimus-egress-allowlist";

// These give the text without stray spaces, and throw InvalidInput for any that could be read as an option
// or a path.
std::string parse_image(std::string_view text);
std::string parse_network(std::string_view text);

// The same for a pattern of images.
std::string parse_image_pattern(std::string_view text);

// The registry that an image or a pattern names, as Docker decides it. Empty for the default one.
std::string_view image_registry(std::string_view name);

// `*` in the pattern stands for any text. On either side, a name with no tag means `:latest`.
bool image_matches(std::string_view pattern, std::string_view image);

// The keys of `adapter_config` that only the docker adapter has.
struct ContainerSpec {
  std::string image;
  std::string network = kNoNetwork;
  bool writable = false;

  // Reads these three keys of an object and ignores the rest.
  static ContainerSpec read(const Field& object);
  Json to_json() const;

  bool operator==(const ContainerSpec&) const = default;
};

}  // namespace trimus
