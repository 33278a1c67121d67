#include "coordinator/http/server/path_pattern.h"

#include <algorithm>

#include "shared/text/strings.h"

namespace trimus::http {

PathPattern::PathPattern(std::string_view pattern) : segments_(split(pattern, '/')) {}

std::optional<PathParameters> PathPattern::match(const std::vector<std::string>& path) const {
  const bool takes_rest = segments_.back().starts_with('*');
  if (takes_rest ? path.size() < segments_.size() : path.size() != segments_.size()) return std::nullopt;
  const std::size_t fixed = segments_.size() - (takes_rest ? 1 : 0);
  PathParameters parameters;
  for (std::size_t i = 0; i < fixed; ++i) {
    const std::string& segment = segments_[i];
    if (!segment.starts_with(':')) {
      if (segment != path[i]) return std::nullopt;
      continue;
    }
    const std::size_t name_end = std::min(segment.find(':', 1), segment.size());
    const std::string_view verb = std::string_view(segment).substr(name_end);
    if (path[i].size() <= verb.size() || !path[i].ends_with(verb)) return std::nullopt;
    parameters.emplace(segment.substr(1, name_end - 1), path[i].substr(0, path[i].size() - verb.size()));
  }
  if (takes_rest) {
    parameters.emplace(segments_.back().substr(1),
                       join({path.begin() + static_cast<std::ptrdiff_t>(fixed), path.end()}, "/"));
  }
  return parameters;
}

}  // namespace trimus::http
