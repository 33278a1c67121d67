#include "coordinator/client/transfers.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "coordinator/client/credential_filter.h"
#include "coordinator/client/follow.h"
#include "coordinator/client/progress_bar.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "coordinator/client/working_tree.h"
#include "shared/archive/archive.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;

// For each outage in the middle of a transfer.
constexpr auto kPatience = 2min;

// Its name goes at once, so that an interrupted command leaves nothing behind.
UniqueFd nameless_file() {
  const TemporaryDirectory directory;
  return open_file(directory.path() / "transfer", O_RDWR | O_CREAT | O_EXCL);
}

[[noreturn]] void refuse_size(const WorkingTree& tree, std::string_view cause) {
  throw InvalidInput(fmt::format(
      "the workspace {} is too large: {}. The largest entries are {}. List what the task does not need in "
      ".gitignore (and `git rm --cached` it if it is tracked), or clone on the worker with --git",
      printable(tree.directory.native()), cause, tree.largest_entries()));
}

std::string over_limit(std::uint64_t limit) {
  return fmt::format("over the limit of {} (the coordinator's limits.workspace_size)", format_size(limit));
}

// The files to send, having said which others are left out.
WorkingTree choose_files(const Field& workspace, const Profile& profile, std::uint64_t limit) {
  const Environment environment = current_environment();
  const std::string directory = workspace.at("path").c_string();
  WorkingTree tree = blame("workspace", [&] { return WorkingTree::scan(directory, environment); });
  if (const std::optional<Field> included = workspace.find("include")) {
    for (const Field& path : included->json().is_array() ? included->items() : std::vector{*included}) {
      const std::string text = path.c_string();
      blame("--include", [&] { tree.include(text); });
    }
  }
  CredentialFilter filter(profile, environment);
  filter.remove_state(tree);
  if (tree.size() > limit) refuse_size(tree, format_size(tree.size()) + " is " + over_limit(limit));
  filter.remove_credentials(tree);
  for (const std::string& line : filter.report()) say(line);
  return tree;
}

UniqueFd pack(const WorkingTree& tree, std::uint64_t limit) {
  std::vector<std::string> paths;
  paths.reserve(tree.files.size());
  for (const WorkingTree::File& file : tree.files) paths.push_back(file.path);
  UniqueFd out = nameless_file();
  ProgressBar bar("packing", tree.size());
  archive::Packed packed;
  try {
    packed = archive::pack(tree.directory, std::move(paths), out.get(),
                           {.limits = {.bytes = limit},
                            .compression = archive::Compression::zstd,
                            .progress = [&](std::uint64_t bytes) { bar.show(bytes); }});
  } catch (const archive::TooLarge& error) {
    refuse_size(tree, error.what());
  }
  bar.wipe();
  if (static_cast<std::uint64_t>(::lseek(out.get(), 0, SEEK_END)) > limit)
    refuse_size(tree, "its archive is " + over_limit(limit));
  if (const std::size_t count = packed.skipped.size(); count > 0) {
    say(fmt::format("left out of the workspace, as unreadable or not a file: {}{}",
                    quote(packed.skipped.front()), count > 1 ? fmt::format(" and {} more", count - 1) : ""));
  }
  return out;
}

std::string upload(Api& api, int fd) {
  const auto identity = protocol::FileIdentity::of(fd);
  const std::string path = api.company_path("/uploads/" + identity.sha256);
  ProgressBar bar("uploading", identity.size);
  const auto send = [&](std::uint64_t offset, const std::string& part) {
    const std::string target =
        http::with_query(path, {{"size", std::to_string(identity.size)}, {"offset", std::to_string(offset)}});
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
  };
  for (protocol::PartReply reply = send(0, {}); !reply.complete;) {
    const std::uint64_t offset = reply.received;
    bar.show(offset);
    reply = send(offset, protocol::read_part(fd, offset));
    if (!reply.complete && reply.received == offset)
      throw std::runtime_error("the coordinator takes no more of the workspace; try again");
  }
  return identity.sha256;
}

}  // namespace

std::uint64_t fetch_limit(Api& api, std::string_view name) {
  const Json limits = persist([&] { return api.http().get("/v1/limits"); }, 5s);
  return Field(limits).at(name).count();
}

std::string upload_workspace(Api& api, Json& task) {
  const auto workspace = task.find("workspace");
  if (workspace == task.end() || !workspace->contains("path")) return "git apply";
  if (workspace->size() > 1 + workspace->count("include")) {
    throw InvalidInput(
        "workspace: a directory to upload takes `include`, and no other key, such as `git`, `ref` or "
        "`secret`");
  }
  const std::uint64_t limit = fetch_limit(api, "workspace_size");
  const WorkingTree tree = choose_files(Field(*workspace, "workspace"), api.profile(), limit);
  const UniqueFd archive = pack(tree, limit);
  *workspace = {{"upload", upload(api, archive.get())}};
  return tree.apply_command();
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
  const std::string path = api.task_path(text_at(task, "id"), "/" + std::string(to_string(kind)));
  UniqueFd file = nameless_file();
  ProgressBar bar("downloading", listed != nullptr ? Field(*listed).at("size").count() : 0);
  std::uint64_t offset = 0;
  // True at the end, and false if it broke off having got somewhere, which earns fresh patience.
  const auto fetch_rest = [&]() -> Json {
    const std::uint64_t start = offset;
    try {
      api.http().download(
          http::with_query(path, {{"attempt", std::to_string(number)}, {"offset", std::to_string(offset)}}),
          [&](std::string_view piece) {
            write_all(file.get(), piece);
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

  // It may have been stored since the task was read, and then there is nothing to compare with.
  if (listed != nullptr && protocol::FileIdentity::of(file.get()).sha256 != text_at(*listed, "sha256"))
    throw std::runtime_error(fmt::format("the {} arrived damaged; try again", to_string(kind)));
  checked(::lseek(file.get(), 0, SEEK_SET), "rewind a download");
  return file;
}

}  // namespace trimus::cli
