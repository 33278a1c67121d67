#include "tests/faults/uploader.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/protocol/files.h"
#include "shared/text/encoding.h"
#include "tests/faults/workspaces.h"

namespace trimus::faults {

Json Uploader::send(http::Client& submitter, const WorkspacePlan& plan) {
  Json names = Json::array();
  for (const Layer& layer : layers_for(plan)) {
    send_layer(submitter, plan.submitter, layer);
    names.push_back(layer.sha256);
  }
  return {{"layers", names}};
}

const std::vector<Uploader::Layer>& Uploader::layers_for(const WorkspacePlan& plan) {
  std::vector<Layer>& layers = layers_[{plan.project, plan.variation}];
  if (!layers.empty()) return layers;
  for (std::string& bytes : layers_of(plan)) {
    const std::string sha256 = sha256_hex(bytes);
    layers.push_back({sha256, &bytes_.try_emplace(sha256, std::move(bytes)).first->second});
  }
  return layers;
}

void Uploader::send_layer(http::Client& client, int submitter, const Layer& layer) {
  const Digest sent{layer.bytes->size(), layer.sha256};
  const auto [known, is_new] = uploads_.try_emplace({submitter, sent.sha256}, Upload{submitter, sent});
  Upload& upload = known->second;
  const auto post = [&](std::size_t offset, std::size_t length) {
    const http::Query query{{"size", std::to_string(sent.size)}, {"offset", std::to_string(offset)}};
    const Json reply = client.send("POST", http::with_query(kUploadsPath + sent.sha256, query),
                                   layer.bytes->substr(offset, length), protocol::kPartContentType);
    const std::size_t received = reply.at("received");
    upload.went_back |= received < upload.acknowledged;
    upload.acknowledged = std::max(upload.acknowledged, received);
    return received;
  };
  // An empty part just asks.
  for (std::size_t received = post(0, is_new ? protocol::kMaxPartBytes : 0); received < sent.size;)
    received = post(received, protocol::kMaxPartBytes);
}

std::vector<Upload> Uploader::record() const {
  std::vector<Upload> uploads;
  uploads.reserve(uploads_.size());
  for (const auto& [key, upload] : uploads_) uploads.push_back(upload);
  return uploads;
}

void read_back(http::Client& submitter, Upload& upload) {
  std::string bytes;
  try {
    submitter.download(kUploadsPath + upload.sent.sha256, [&](std::string_view piece) { bytes += piece; });
  } catch (const http::Error& error) {
    if (error.code() != "not_found") throw;
  }
  upload.found = {bytes.size(), sha256_hex(bytes)};
}

}  // namespace trimus::faults
