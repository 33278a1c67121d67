#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "shared/http/client.h"
#include "tests/faults/history.h"

namespace trimus::faults {

inline const std::string kUploadsPath = "/v1/companies/default/uploads/";

// Sends workspaces as a client does, and notes what the coordinator acknowledges.
class Uploader {
 public:
  // Returns the task's `workspace`. After an exception, another call goes on from where the coordinator is.
  Json send(http::Client& submitter, const WorkspacePlan& plan);
  std::vector<Upload> record() const;

 private:
  struct Layer {
    std::string sha256;
    const std::string* bytes;
  };

  const std::vector<Layer>& layers_for(const WorkspacePlan& plan);
  void send_layer(http::Client& client, int submitter, const Layer& layer);

  std::map<std::string, std::string> bytes_;                  // By SHA-256.
  std::map<std::pair<int, int>, std::vector<Layer>> layers_;  // By project and variation.
  std::map<std::pair<int, std::string>, Upload> uploads_;     // By submitter and SHA-256.
};

// Sets `found` to what the coordinator gives its submitter.
void read_back(http::Client& submitter, Upload& upload);

}  // namespace trimus::faults
