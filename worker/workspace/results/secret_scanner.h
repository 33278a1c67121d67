#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "shared/archive/expand.h"
#include "shared/model/redactor.h"
#include "shared/model/secret_patterns.h"

namespace trimus::worker {

// Finds secrets in the content of files. It knows the redactor's spellings, but for the ordinary ones: a mark
// too many costs a log little, where a file that is withheld is lost to its reader.
class SecretScanner {
 public:
  using Findings = std::set<const SecretPatterns::Pattern*>;
  using Sink = archive::PieceSink;

  explicit SecretScanner(const std::vector<NamedValue>& secrets);

  bool has_secrets() const { return !patterns_.empty(); }
  Findings scan(std::string_view text) const;
  // `read` gives the content to its argument, in pieces of any size.
  Findings scan_stream(const std::function<void(const Sink&)>& read) const;
  // The name of a secret of which `now` has something that `before` has not.
  std::optional<std::string> new_secret(const Findings& now, const Findings& before) const;

 private:
  std::size_t search(std::string_view text, bool more_may_come, Findings& findings) const;

  SecretPatterns patterns_;
};

}  // namespace trimus::worker
