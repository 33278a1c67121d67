#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/json/json.h"
#include "shared/model/redactor.h"
#include "shared/model/secret_patterns.h"

namespace trimus::worker {

// Replaces secrets with "[redacted NAME]" in the texts of a request. Unlike the log's redactor it leaves the
// ordinary spellings alone, since a model writes back what it has read, marks included.
class RequestRedactor {
 public:
  explicit RequestRedactor(const std::vector<NamedValue>& secrets = {});

  // `request` is what `body` parses as. Nothing if it holds no secret. Every other byte stays, for the
  // provider's cache. Throws http::Error if the marks take the body over its limit.
  std::optional<std::string> redact(const Json& request, std::string_view body) const;

 private:
  SecretPatterns patterns_;
};

}  // namespace trimus::worker
