#pragma once

#include <string>
#include <string_view>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {

inline std::string parse_worker_name(std::string_view text) {
  std::string name(trim(text));
  if (name.empty() || name.size() > 64 || name.front() == '-' ||
      to_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") != name.npos) {
    throw InvalidInput(quote(text) + " is not a worker's name; use up to 64 letters, digits, dots, _ and -");
  }
  return name;
}

}  // namespace trimus::coordinator
