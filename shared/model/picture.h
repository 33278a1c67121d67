#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shared/json/field.h"

namespace trimus {

// One of a task's `attachments`, which an agent's model is shown with the prompt.
struct Picture {
  std::string format;  // png, jpeg, gif or webp.
  std::string base64;

  // Both go by the content, and throw InvalidInput unless the providers take such a picture.
  static Picture of(std::string_view bytes);
  static std::vector<Picture> read_list(const Field& list);
  Json to_json() const;

  bool operator==(const Picture&) const = default;
};

}  // namespace trimus
