#pragma once

#include <future>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>

#include "coordinator/client/api.h"

namespace trimus::cli {

class WorkspaceSender;

// A task on its way to the coordinator.
class Submission {
 public:
  // Uploads the directory in the request's `workspace.path`, if it has one. No thread is left running. `api`
  // must outlive it. `path` is by default where new tasks go.
  Submission(Api& api, Json request, std::optional<std::string> path = {});
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission();

  const Json& request() const { return request_; }
  // Gives the task. Call it once.
  Json submit();

 private:
  Json post();
  Json post_directory();
  // Takes over the layers of the task that has the same key, if they hold the same files.
  bool adopt_layers_of(const std::string& task);

  Api& api_;
  std::string path_;
  Json request_;
  std::unique_ptr<WorkspaceSender> sender_;
  std::future<void> remembering_;
};

}  // namespace trimus::cli
