#include "coordinator/http/server/path_pattern.h"

#include <algorithm>

#include "shared/text/strings.h"

namespace trimus::http {
namespace {

// What follows the name in a segment such as ":id:cancel".
std::string_view verb_of(std::string_view segment) {
  return segment.substr(std::min(segment.find(':', 1), segment.size()));
}

}  // namespace

PathPattern::PathPattern(std::string_view pattern) : segments_(split(pattern, '/')) {}

bool PathPattern::matches(const std::vector<std::string>& path) const {
  const bool takes_rest = segments_.back().starts_with('*');
  if (takes_rest ? path.size() < segments_.size() : path.size() != segments_.size()) return false;
  const auto fits = [](const std::string& segment, const std::string& given) {
    if (!segment.starts_with(':')) return segment == given;
    return given.size() > verb_of(segment).size() && given.ends_with(verb_of(segment));
  };
  return std::equal(segments_.begin(), segments_.end() - (takes_rest ? 1 : 0), path.begin(), fits);
}

PathParameters PathPattern::parameters_in(const std::vector<std::string>& path) const {
  PathParameters parameters;
  for (std::size_t i = 0; i < segments_.size(); ++i) {
    const std::string& segment = segments_[i];
    if (segment.starts_with(':')) {
      const std::size_t verb = verb_of(segment).size();
      parameters.emplace(segment.substr(1, segment.size() - 1 - verb),
                         path[i].substr(0, path[i].size() - verb));
    } else if (segment.starts_with('*')) {
      parameters.emplace(segment.substr(1),
                         join({path.begin() + static_cast<std::ptrdiff_t>(i), path.end()}, "/"));
    }
  }
  return parameters;
}

}  // namespace trimus::http
