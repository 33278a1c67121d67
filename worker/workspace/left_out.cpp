#include "worker/workspace/left_out.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "shared/text/strings.h"
#include "worker/run/run_log.h"

namespace trimus::worker {

void report_left_out(Omission::Part part, std::vector<LeftOut> files, RunLog& log) {
  constexpr std::size_t kMostNamed = 40;
  const char* lead = part == Omission::Part::patch ? "the patch leaves out" : "the artifacts leave out";
  std::ranges::sort(files, {}, [](const LeftOut& file) {
    return std::tuple(file.reason == nullptr, std::string_view(file.path));
  });
  const Redactor redactor = log.redactor().without_names();
  for (std::size_t index = 0; index < std::min(files.size(), kMostNamed); ++index) {
    const LeftOut& file = files[index];
    // Before quote() can cut a secret in it short.
    const std::string path = redactor.redact(file.path);
    const std::string message = fmt::format("{} {}: {}", lead, quote(path), file.why);
    log.notice(file.secret ? fmt::format("{0} ({1}); an admin can let such files out with `trimus secret set "
                                         "{1} --allow-in-files`",
                                         message, *file.secret)
                           : message);
    if (file.reason != nullptr) log.omit({part, file.reason, message, path});
  }
  if (files.size() <= kMostNamed) return;
  const std::string message = fmt::format("{} {} more", lead, files.size() - kMostNamed);
  log.notice(message);
  if (const char* reason = files[kMostNamed].reason) log.omit({part, reason, message});
}

}  // namespace trimus::worker
