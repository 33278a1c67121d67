#include "worker/link/transfers.h"

#include <fcntl.h>
#include <unistd.h>

#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "shared/crypto/sha256.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/protocol/recall.h"

namespace trimus::worker {
namespace {

// Turns a run's request to stop into the token that a Link takes.
class StopWatcher {
 public:
  explicit StopWatcher(const Run& run)
      : thread_([this, &run] {
          if (wait_readable({done_.fd(), run.stop_fd()}) == run.stop_fd()) source_.request_stop();
        }) {}
  ~StopWatcher() { done_.set(); }

  std::stop_token token() const { return source_.get_token(); }

 private:
  const EventFd done_;
  std::stop_source source_;
  const std::jthread thread_;
};

http::Query query_naming(const Run& run) {
  return {{"company", run.journal().company().str()}, {"run", run.id().str()}};
}

}  // namespace

bool download_upload(Link& link, const Run& run, std::string_view upload, int fd,
                     const std::function<void()>& before_writing) {
  const StopWatcher stop(run);
  Sha256 hash;
  std::uint64_t offset = 0;
  std::exception_ptr disk_failure;
  // One piece is written and hashed while the next arrives.
  constexpr std::size_t kWriteSize = std::size_t{1} << 20U;
  std::string pending;
  std::string writing;
  std::future<void> written;
  const auto write_pending = [&](std::launch how) {
    if (written.valid()) written.get();
    before_writing();
    writing.swap(pending);
    pending.clear();
    written = std::async(how, [&] {
      write_all(fd, writing);
      hash.add(writing);
    });
  };
  const auto fetch_rest = [&](http::Client& client) {
    http::Query query = query_naming(run);
    query["sha256"] = upload;
    query["offset"] = std::to_string(offset);
    try {
      client.download(http::with_query(protocol::kWorkspacePath, query), [&](std::string_view piece) {
        pending += piece;
        try {
          if (pending.size() >= kWriteSize) write_pending(std::launch::async);
        } catch (const std::exception&) {
          disk_failure = std::current_exception();
          throw;
        }
        offset += piece.size();
      });
    } catch (const std::exception&) {
      if (!disk_failure) throw;  // The link would take that for an outage, and try for ever.
    }
  };
  if (!link.call(fetch_rest, stop.token())) return false;
  if (disk_failure) std::rethrow_exception(disk_failure);
  write_pending(std::launch::deferred);
  written.get();
  if (hash.finish_hex() != upload) throw InvalidInput("the workspace that arrived has the wrong SHA-256");
  checked(::lseek(fd, 0, SEEK_SET), "rewind the workspace's archive");
  return true;
}

std::optional<protocol::Assignment> recall_task(Link& link, const Run& run, const std::stop_token& stop) {
  std::optional<protocol::Assignment> reply;
  const auto fetch = [&](http::Client& client) {
    const Json answer = client.get(http::with_query(protocol::kRecallPath, query_naming(run)));
    reply = protocol::Assignment::read(Field(answer));
  };
  link.call(fetch, stop);
  return reply;
}

std::optional<protocol::PartReply> send_next_part(Link& link, const Run& run, AttachedFile& file,
                                                  const std::stop_token& stop) {
  const UniqueFd source = open_file(file.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!file.identity) file.identity = protocol::FileIdentity::of(source.get());
  const std::string part = protocol::read_part(source.get(), file.received);
  http::Query query = query_naming(run);
  query.insert({{"kind", std::string(to_string(file.kind))},
                {"sha256", file.identity->sha256},
                {"size", std::to_string(file.identity->size)},
                {"offset", std::to_string(file.received)}});

  protocol::PartReply reply;
  const auto send = [&](http::Client& client) {
    const Json answer =
        client.send("POST", http::with_query(protocol::kFilePath, query), part, protocol::kPartContentType);
    reply = protocol::PartReply::read(Field(answer));
  };
  if (!link.call(send, stop)) return std::nullopt;
  if (!reply.complete && reply.received == file.received) throw InvalidInput("no more of it is taken");
  file.received = reply.received;
  return reply;
}

}  // namespace trimus::worker
