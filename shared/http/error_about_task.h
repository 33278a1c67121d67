#pragma once

#include "shared/http/error.h"

namespace trimus::http {

// A refusal whose cause is another task. That one's id travels as the error's `task`.
class ErrorAboutTask : public Error {
 public:
  ErrorAboutTask(const Error& error, std::string task) : Error(error), task_(std::move(task)) {}

  const std::string& task() const { return task_; }

 private:
  std::string task_;
};

}  // namespace trimus::http
