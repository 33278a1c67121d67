#include "worker/workspace/results/secret_scanner.h"

#include <array>

#include "shared/model/distinctive_patterns.h"

namespace trimus::worker {

SecretScanner::SecretScanner(const std::vector<NamedValue>& secrets)
    : patterns_(distinctive_patterns(secrets)) {}

// Returns how much of the text is done with.
std::size_t SecretScanner::search(std::string_view text, bool more_may_come, Findings& findings) const {
  std::size_t at = patterns_.next_candidate(text, 0);
  for (; at < text.size(); at = patterns_.next_candidate(text, at + 1)) {
    const SecretPatterns::Matches matches = patterns_.at_start_of(text.substr(at));
    if (more_may_come && matches.is_undecided) break;
    for (const SecretPatterns::Match& match : matches.found) findings.insert(match.pattern);
  }
  return at;
}

SecretScanner::Findings SecretScanner::scan(std::string_view text) const {
  Findings findings;
  search(text, false, findings);
  return findings;
}

SecretScanner::Findings SecretScanner::scan_stream(const std::function<void(const Sink&)>& read) const {
  Findings findings;
  std::array<std::string, archive::kDepths> undecided;
  read([&](std::size_t depth, std::string_view bytes) {
    std::string& held = undecided.at(depth).append(bytes);
    held.erase(0, search(held, true, findings));
  });
  for (const std::string& held : undecided) search(held, false, findings);
  return findings;
}

std::optional<std::string> SecretScanner::new_secret(const Findings& now, const Findings& before) const {
  for (const SecretPatterns::Pattern* pattern : now) {
    if (!before.contains(pattern)) return patterns_.name_of(*pattern);
  }
  return std::nullopt;
}

}  // namespace trimus::worker
