#include "shared/model/picture.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/text/encoding.h"
#include "shared/text/units.h"

namespace trimus {
namespace {

constexpr std::size_t kMostPictures = 20;
constexpr std::size_t kLargestPicture = 5 * kMiB / 4 * 3;  // Anthropic takes 5 MiB, in base64.

const char* picture_format(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return "png";
  if (bytes.starts_with("\xff\xd8\xff")) return "jpeg";
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "gif";
  if (bytes.size() > 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP") return "webp";
  throw InvalidInput(
      "it is not a PNG, JPEG, GIF or WebP picture; give an agent other files with --workspace");
}

}  // namespace

Picture Picture::of(std::string_view bytes) {
  const char* format = picture_format(bytes);
  if (bytes.size() > kLargestPicture)
    throw InvalidInput("the picture is over the limit of " + format_size(kLargestPicture) +
                       "; scale it down");
  return {format, to_base64(bytes)};
}

std::vector<Picture> Picture::read_list(const Field& list) {
  std::vector<Picture> pictures;
  for (const Field& item : list.items()) {
    if (pictures.size() == kMostPictures)
      list.fail(fmt::format("more than the limit of {} pictures", kMostPictures));
    item.allow_only({"data"});
    pictures.push_back(item.at("data").parsed([](std::string_view text) { return of(from_base64(text)); }));
  }
  return pictures;
}

Json Picture::to_json() const { return {{"data", base64}}; }

}  // namespace trimus
