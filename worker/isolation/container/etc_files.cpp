#include "worker/isolation/container/etc_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "shared/archive/reader.h"
#include "shared/base/invalid_input.h"
#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/isolation/container/container.h"
#include "worker/isolation/sandbox_account.h"
#include "worker/isolation/sandbox_policy.h"

namespace trimus::worker {
namespace {

constexpr const char* kPasswdPath = "/etc/passwd";
constexpr const char* kGroupPath = "/etc/group";
constexpr const char* kHostsPath = "/etc/hosts";
constexpr std::size_t kLargestAccountFile = kMiB;
constexpr std::size_t kMostImagesRemembered = 64;

// A line of either file. The last field is a user's group, or a group's members.
struct AccountLine {
  std::string name;
  std::string id;
  std::string groups_or_members;
};

std::vector<AccountLine> account_lines(const std::optional<std::string>& file) {
  std::vector<AccountLine> lines;
  for (const std::string& line : split(file.value_or(""), '\n')) {
    const std::vector<std::string> fields = split(trim(line), ':');
    if (fields.size() >= 4) lines.push_back({fields[0], fields[2], fields[3]});
  }
  return lines;
}

bool lacks_id(const std::optional<std::string>& file, unsigned id) {
  return file && std::ranges::count(account_lines(file), std::to_string(id), &AccountLine::id) == 0;
}

// The groups that the engine would give the image's USER, which is `user` or `user:group`. None for root.
std::vector<std::string> groups_of_user(const std::string& user_and_group,
                                        const std::vector<AccountLine>& users,
                                        const std::vector<AccountLine>& groups) {
  const std::vector<std::string> parts = split(user_and_group, ':');
  const auto user = std::ranges::find_if(
      users, [&](const AccountLine& line) { return line.name == parts[0] || line.id == parts[0]; });
  if (user != users.end() && user->id == "0") return {};
  if (parts.size() > 1 && !parts[1].empty()) return {parts[1]};
  if (user == users.end()) return {"0"};
  std::vector<std::string> ids{user->groups_or_members};
  for (const AccountLine& group : groups) {
    if (std::ranges::count(split_list(group.groups_or_members), user->name) > 0) ids.push_back(group.id);
  }
  return ids;
}

std::optional<std::string> read_container_file(const Engine& engine, const std::string& container,
                                               const char* path) {
  std::optional<std::string> tar =
      engine.download(fmt::format("/containers/{}/archive?path={}", container, path), kLargestAccountFile);
  if (!tar) return "";
  try {
    archive::Reader reader([&] { return std::exchange(*tar, {}); }, {.bytes = kLargestAccountFile});
    const auto header = reader.next();
    if (!header || header->type != archive::Entry::Type::file) return std::nullopt;
    std::string content(header->size, '\0');
    for (std::span rest(content); !rest.empty();) {
      const std::size_t count = reader.read(rest);
      if (count == 0) return std::nullopt;
      rest = rest.subspan(count);
    }
    return content;
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

}  // namespace

EtcFiles::EtcFiles(const Engine& engine, const HostContext& context)
    : engine_(engine),
      worker_(context.worker),
      directory_(fs::absolute(context.home) / "worker" / ("accounts-" + context.worker.str())) {}

EtcFiles::~EtcFiles() {
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
}

void EtcFiles::set_accounts(const Image& image, const std::string& home, ContainerPolicy& policy) {
  const std::string user = image.user.substr(0, image.user.find(':'));
  // A program that is the host's root can read the worker's own memory, so nothing could be kept from it.
  if (!policy.account && (user.empty() || user == "0" || user == "root")) return;
  const Files files = files_of(image);
  const char* shell = files.has_bash ? kBash : kPlainShell;
  if (policy.is_sandbox()) {
    policy.shell = shell;
    policy.image_environment = image.environment;
    if (std::ranges::count(policy.mounts, fs::path(kHostsPath), &Mount::target) == 0)
      policy.mounts.push_back(mount_of(identity_files().at(kHostsPath), kHostsPath));
  }
  const gid_t group = policy.account ? policy.account->group : unassigned_account().group;
  if (!policy.account) {
    policy.extra_groups = groups_of_user(image.user, account_lines(files.passwd), account_lines(files.group));
    if (policy.extra_groups.empty()) return;
    // The image's files need its uid, which is often that of a person or a service on the host. The kernel
    // opens a process to another only if their primary groups match as well.
    policy.image_user = fmt::format("{}:{}", user, group);
  } else if (files.passwd && (policy.is_sandbox() || home == kWorkspaceHome ||
                              lacks_id(files.passwd, policy.account->user))) {
    // If the image has a user with that id, its home is not the run's.
    policy.mounts.push_back(
        mount_of(merge_accounts(sandbox_user_line(policy.account->user, group, home, shell), *files.passwd),
                 kPasswdPath));
  }
  if (lacks_id(files.group, group)) {
    const std::string line = fmt::format("sandbox:x:{}:\n", group);
    policy.mounts.push_back(mount_of(line + files.group.value_or(""), kGroupPath));
  }
}

EtcFiles::Files EtcFiles::files_of(const Image& image) {
  const std::lock_guard lock(mutex_);
  if (const auto known = by_image_.find(image.id); known != by_image_.end()) return known->second;
  // The engine shows an image's files only by way of a container. This one never starts.
  const std::string name = "trimus-accounts-" + to_hex(random_bytes(8));
  const Container reader(engine_, name,
                         {{"Image", image.id},
                          {"Entrypoint", Json::array({kInitPath})},
                          {"Labels", {{kWorkerLabel, worker_.str()}}},
                          {"HostConfig", {{"NetworkMode", kNoNetwork}}}});
  Files files{read_container_file(engine_, name, kPasswdPath), read_container_file(engine_, name, kGroupPath),
              engine_.download(fmt::format("/containers/{}/archive?path={}", name, kBash), 0).has_value()};
  if (by_image_.size() == kMostImagesRemembered) by_image_.clear();
  by_image_.emplace(image.id, files);
  return files;
}

Mount EtcFiles::mount_of(const std::string& content, const char* target) {
  const fs::path file = directory_ / sha256_hex(content);
  const std::lock_guard lock(mutex_);
  if (!fs::exists(file)) {
    make_private_directory(directory_);
    replace_file(file, content, 0644);
  }
  return {file, target};
}

}  // namespace trimus::worker
