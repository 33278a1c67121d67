#include "coordinator/client/transfers.h"

#include <fmt/core.h>
#include <unistd.h>

#include <future>
#include <nlohmann/json.hpp>

#include "coordinator/client/follow.h"
#include "coordinator/client/progress_bar.h"
#include "coordinator/client/table.h"
#include "shared/base/storage_codes.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/units.h"
#include "shared/tree/nameless_file.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;

// For each outage in the middle of a transfer.
constexpr auto kPatience = 2min;

protocol::PartReply send_part(Api& api, const protocol::FileIdentity& identity, http::Query query,
                              const std::string& part, ProgressBar& bar) {
  query["size"] = std::to_string(identity.size);
  const std::string target = http::with_query(api.company_path("/uploads/" + identity.sha256), query);
  const auto attempt = [&] {
    try {
      return api.http().send("POST", target, part, protocol::kPartContentType);
    } catch (const std::exception&) {
      bar.wipe();
      throw;
    }
  };
  const Json reply = persist(attempt, kPatience);
  return protocol::PartReply::read(Field(reply));
}

UniqueFd download_copy(Api& api, const Json& task, FileKind kind, const http::Query& query,
                       const protocol::FileIdentity& expected) {
  const std::string path = api.task_path(text_at(task, "id"), "/" + std::string(to_string(kind)));
  UniqueFd file = nameless_file();
  download(api, path, query, 0, [&](std::string_view piece) { write_all(file.get(), piece); }, expected.size);
  if (!expected.sha256.empty() && protocol::FileIdentity::of(file.get()).sha256 != expected.sha256)
    throw std::runtime_error(fmt::format("the {} arrived damaged; try again", to_string(kind)));
  checked(::lseek(file.get(), 0, SEEK_SET), "rewind a download");
  return file;
}

}  // namespace

bool has_upload(Api& api, const protocol::FileIdentity& identity) {
  ProgressBar unused("uploading", 0);
  try {
    return send_part(api, identity, {{"offset", "0"}}, {}, unused).complete;
  } catch (const http::Error& error) {
    if (error.code() != kStorageFull) throw;
    return false;  // It would not fit again, but what is sent in its place may.
  }
}

protocol::FileIdentity upload(Api& api, const PackedLayer& layer, http::Query query) {
  const int fd = layer.file.get();
  const protocol::FileIdentity& identity = layer.identity;
  ProgressBar bar("uploading", identity.size);
  const auto send = [&](std::uint64_t offset, const std::string& part) {
    query["offset"] = std::to_string(offset);
    return send_part(api, identity, query, part, bar);
  };
  // Asking first whether the coordinator has it is worth a round trip only for a large one.
  const std::string first = identity.size <= 64 * kKiB ? protocol::read_part(fd, 0) : std::string();
  std::future<std::string> next;  // It is read while the coordinator stores the one before.
  std::uint64_t next_offset = 0;
  for (protocol::PartReply reply = send(0, first); !reply.complete;) {
    const std::uint64_t offset = reply.received;
    bar.show(offset);
    const std::string part =
        next.valid() && next_offset == offset ? next.get() : protocol::read_part(fd, offset);
    next_offset = offset + part.size();
    next = std::async(std::launch::async, protocol::read_part, fd, next_offset);
    reply = send(offset, part);
    if (!reply.complete && reply.received == offset)
      throw std::runtime_error("the coordinator takes no more of the workspace; try again");
  }
  return identity;
}

void download(Api& api, std::string_view path, http::Query query, std::uint64_t offset,
              const std::function<void(std::string_view)>& take, std::uint64_t shown_size) {
  ProgressBar bar("downloading", shown_size);
  // True at the end, and false if it broke off having got somewhere, which earns fresh patience.
  const auto fetch_rest = [&]() -> Json {
    const std::uint64_t start = offset;
    query["offset"] = std::to_string(offset);
    try {
      api.http().download(http::with_query(path, query), [&](std::string_view piece) {
        take(piece);
        bar.show(offset += piece.size());
      });
      return true;
    } catch (const http::Unreachable&) {
      bar.wipe();
      if (offset == start) throw;
      return false;
    }
  };
  for (bool done = false; !done;) done = persist(fetch_rest, kPatience).get<bool>();
}

std::uint64_t fetch_limit(Api& api, std::string_view name) {
  const Json limits = persist([&] { return api.http().get("/v1/limits"); }, 5s);
  return Field(limits).at(name).count();
}

const Json* find_file(const Json& owner, FileKind kind) {
  for (const Json& file : owner.at("files")) {
    if (text_at(file, "kind") == to_string(kind)) return &file;
  }
  return nullptr;
}

UniqueFd download_file(Api& api, const Json& task, FileKind kind, std::optional<std::int64_t> attempt) {
  const std::int64_t number =
      attempt.value_or(std::max<std::int64_t>(task.at("attempts").get<std::int64_t>(), 1));
  const Json* run = find_run(task, number);
  const Json* listed = run != nullptr ? find_file(*run, kind) : nullptr;
  const http::Query query{{"attempt", std::to_string(number)}};
  // It may have been stored since the task was read, and then there is nothing to compare with.
  if (listed == nullptr) return download_copy(api, task, kind, query, {});
  return download_copy(api, task, kind, query,
                       {text_at(*listed, "sha256"), Field(*listed).at("size").count()});
}

UniqueFd download_inherited_changes(Api& api, const Json& task) {
  return download_copy(api, task, FileKind::changes, {{"inherited", "true"}},
                       {text_at(task, "spec.workspace.changes"), 0});
}

}  // namespace trimus::cli
