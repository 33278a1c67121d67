#include "shared/model/distinctive_patterns.h"

namespace trimus {

SecretPatterns distinctive_patterns(const std::vector<NamedValue>& values) {
  std::vector<SecretPatterns::Secret> secrets;
  for (const auto& [name, value] : values) {
    secrets.push_back({name, spellings_of(value)});
    std::erase_if(secrets.back().spellings, [](const Spelling& spelling) { return spelling.is_ordinary; });
  }
  return SecretPatterns(secrets);
}

}  // namespace trimus
