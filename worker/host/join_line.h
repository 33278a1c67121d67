#pragma once

#include <string>
#include <string_view>

#include "shared/http/url.h"

namespace trimus::worker {

// What `trimus worker invite` prints.
struct JoinLine {
  http::Urls urls;
  std::string fingerprint;  // 64 hex digits.
  std::string secret;
  std::string name;  // Empty for the host's name.
  bool replace_enrolment = false;

  // Finds the line in text as it was pasted, mailed or saved, or reads the JSON of `invite --json`. Throws
  // InvalidInput, which never repeats the secret.
  static JoinLine parse(std::string_view text);
};

}  // namespace trimus::worker
