#pragma once

#include "shared/protocol/files.h"
#include "shared/text/encoding.h"
#include "tests/coordinator/harness.h"

// Files into and out of a coordinator, through its API.
namespace trimus::coordinator {

// Sends `length` bytes of `whole`, from `offset`. Gives how many the coordinator has, and -1 once it has all.
inline std::int64_t send_upload_part(http::Client& client, const std::string& whole, std::size_t offset,
                                     std::size_t length) {
  const Json reply = client.send(
      "POST",
      http::with_query("/v1/companies/default/uploads/" + sha256_hex(whole),
                       {{"size", std::to_string(whole.size())}, {"offset", std::to_string(offset)}}),
      whole.substr(offset, length));
  return reply.at("complete") ? -1 : reply.at("received").get<std::int64_t>();
}

inline void send_upload(http::Client& client, const std::string& whole) {
  for (std::int64_t offset = 0, parts = 0; offset >= 0; ++parts) {
    ASSERT_LT(parts, 100);
    offset = send_upload_part(client, whole, static_cast<std::size_t>(offset), protocol::kMaxPartBytes);
  }
}

// Whether a new worker gets those bytes, for a new task that names them.
inline bool upload_reaches_a_worker(TestCoordinator& coordinator, const std::string& whole) {
  const std::string tag = "t" + to_hex(random_bytes(4));
  const TestWorker worker(coordinator, tag, sandbox_host({tag}));
  coordinator.submit({{"workspace", {{"upload", sha256_hex(whole)}}}, {"tags", tag}});
  const RunId run = worker.start_next();
  std::string bytes;
  http::Client(coordinator.options({}, worker.identity))
      .download(http::with_query(protocol::kWorkspacePath,
                                 {{"company", "default"}, {"run", run.str()}, {"sha256", sha256_hex(whole)}}),
                [&](std::string_view piece) { bytes += piece; });
  worker.report(run, {}, exited(0));
  return bytes == whole;
}

}  // namespace trimus::coordinator
