#include "shared/model/container_spec.h"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "shared/text/strings.h"

namespace trimus {
namespace {

constexpr std::size_t kLongestName = 512;
constexpr std::string_view kImagePunctuation = "-_./:@";

// Letters and digits, with single marks of `punctuation` between them; only - and _ may repeat.
bool is_name(std::string_view text, std::string_view punctuation) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0; };
  const auto is_known = [&](char c) { return is_plain(c) || punctuation.find(c) != std::string_view::npos; };
  const auto clash = [&](char a, char b) {
    return !is_plain(a) && (b == '.' || b == '/' || b == ':' || b == '@');
  };
  return !text.empty() && text.size() <= kLongestName && is_plain(text.front()) &&
         std::ranges::all_of(text, is_known) && std::ranges::adjacent_find(text, clash) == text.end();
}

std::string with_tag(std::string_view name) {
  const bool has_tag = name.substr(name.rfind('/') + 1).find_first_of(":@*") != std::string_view::npos;
  return std::string(name) + (has_tag ? "" : ":latest");
}

}  // namespace

std::string parse_image(std::string_view text) {
  if (is_name(trim(text), kImagePunctuation)) return std::string(trim(text));
  throw InvalidInput(quote(text) + " is not an image; write [REGISTRY/]NAME[:TAG][@DIGEST], as in debian:12");
}

std::string parse_network(std::string_view text) {
  if (is_name(trim(text), "-_.")) return std::string(trim(text));
  throw InvalidInput(quote(text) + " is not a network's name; write none, " + kEgressNetwork +
                     ", or one of the worker's docker.networks");
}

std::string parse_image_pattern(std::string_view text) {
  std::string sample(trim(text));
  std::ranges::replace(sample, '*', 'x');
  if (is_name(sample, kImagePunctuation)) return std::string(trim(text));
  throw InvalidInput(quote(text) + " is not an image or a pattern, such as registry.example/agents/*");
}

std::string_view image_registry(std::string_view name) {
  const std::string_view first = name.substr(0, name.find('/'));
  const bool is_host =
      first.find_first_of(".:") != std::string_view::npos || first == "localhost" || to_lower(first) != first;
  return is_host && first.size() < name.size() ? first : std::string_view();
}

bool image_matches(std::string_view pattern, std::string_view image) {
  // Otherwise team-* would let a task pull from team-x.example.
  const bool same_registry = pattern == "*" || matches_glob(image_registry(pattern), image_registry(image));
  return same_registry && matches_glob(with_tag(pattern), with_tag(image));
}

ContainerSpec ContainerSpec::read(const Field& object) {
  ContainerSpec spec{.image = object.at("image").parsed(parse_image)};
  if (const auto network = object.find("network")) spec.network = network->parsed(parse_network);
  if (const auto writable = object.find("writable")) spec.writable = writable->boolean();
  return spec;
}

Json ContainerSpec::to_json() const {
  return {{"image", image}, {"network", network}, {"writable", writable}};
}

}  // namespace trimus
