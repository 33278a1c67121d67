#pragma once

#include <optional>

#include "shared/model/ids.h"

namespace trimus::log {

// Whether TRIMUS_LOG_FORMAT asks for JSON.
bool is_json();

// What a line of the log is about. In JSON, each that is set is a field.
struct Subject {
  std::optional<CompanyId> company;
  std::optional<TaskId> task;
  std::optional<RunId> run;
};

// While it lives, all that its thread logs is about the subject. The newest one counts.
class About {
 public:
  explicit About(Subject subject) noexcept;
  ~About();
  About(const About&) = delete;
  About& operator=(const About&) = delete;

 private:
  const Subject subject_;
  const Subject* const outer_;
};

}  // namespace trimus::log
