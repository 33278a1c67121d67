#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "coordinator/offhost/job.h"

// The bodies of a lambda call. Other people's services depend on them, so a change needs a new version.
namespace trimus::coordinator {

std::string write_lambda_request(const JobFacts& facts, std::chrono::seconds time_allowed);

// What a successful reply says.
struct LambdaReply {
  std::string output;  // For the log.
  RunResult result;
  std::optional<std::string> error;  // The service's own word that the task failed.
};

// A body that was declared as JSON: Trimus's format, or any other. Throws InvalidInput.
LambdaReply read_lambda_reply(std::string body);

}  // namespace trimus::coordinator
